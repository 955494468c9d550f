#include <map>
#include <mutex>
#include <stdexcept>

#include <sluice/detail/runners/producer_lease.hpp>
#include <sluice/platform/process.hpp>

namespace sluice::detail {
namespace {

struct Ledger {
  struct Entry {
    std::size_t producers = 0;
    bool abandoned = false;
    std::optional<std::size_t> endless_cycle;
  };

  /// A forked child must not inherit the mutex from a thread that it lacks.
  Ledger() {
    const auto unlock = [] { platform::per_process<Ledger>().mutex.unlock(); };
    platform::at_fork([] { platform::per_process<Ledger>().mutex.lock(); }, unlock, unlock);
  }

  /// Returns whether they were the queue's last.
  bool withdraw(QueueIdentity queue, std::size_t count) {
    const auto entry = queues.find(queue);
    entry->second.producers -= count;
    if (entry->second.producers != 0) return false;
    queues.erase(entry);
    return true;
  }

  platform::Mutex mutex;
  std::map<QueueIdentity, Entry> queues;
};

}  // namespace

ProducerLease::ProducerLease(QueueRef& queue, std::size_t producers)
    : queue_(queue), identity_(queue.identity()), unfinished_(producers) {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  if (queue_.is_closed()) {
    throw std::logic_error(
        "sluice: a runner was made for a queue that is already closed; make all the runners of a "
        "queue before starting any");
  }
  ledger.queues[identity_].producers += producers;
}

ProducerLease::~ProducerLease() {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  if (unfinished_.read() != 0) ledger.withdraw(identity_, unfinished_.read());
}

void ProducerLease::finish_one() {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  --unfinished_.write();
  // Under the lock, so that a new runner is either counted or finds the queue closed.
  if (ledger.withdraw(identity_, 1)) queue_.close();
}

void ProducerLease::abandon() {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  if (unfinished_.read() != 0) ledger.queues.at(identity_).abandoned = true;
}

bool ProducerLease::is_abandoned() const {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  return ledger.queues.at(identity_).abandoned;
}

void ProducerLease::declare_endless_cycle(QueueIdentity queue, std::size_t elements) {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  const auto entry = ledger.queues.find(queue);
  if (entry != ledger.queues.end()) entry->second.endless_cycle = elements;
}

std::optional<std::size_t> ProducerLease::endless_cycle(QueueIdentity queue) {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  const auto entry = ledger.queues.find(queue);
  return entry != ledger.queues.end() ? entry->second.endless_cycle : std::nullopt;
}

}  // namespace sluice::detail
