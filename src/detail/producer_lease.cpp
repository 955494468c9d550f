#include <map>
#include <mutex>
#include <stdexcept>

#include <sluice/detail/producer_lease.hpp>

namespace sluice::detail {
namespace {

struct Ledger {
  /// Returns whether they were the queue's last.
  bool withdraw(const QueueRef& queue, std::size_t count) {
    const auto entry = producers.find(queue.address());
    entry->second -= count;
    if (entry->second != 0) return false;
    producers.erase(entry);
    return true;
  }

  platform::Mutex mutex;
  std::map<const void*, std::size_t> producers;
};

}  // namespace

ProducerLease::ProducerLease(QueueRef& queue, std::size_t producers)
    : queue_(queue), unfinished_(producers) {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  if (queue_.is_closed()) {
    throw std::logic_error(
        "sluice: a runner was made for a queue that is already closed; make all the runners of a "
        "queue before starting any");
  }
  ledger.producers[queue_.address()] += producers;
}

ProducerLease::~ProducerLease() {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  if (unfinished_.read() != 0) ledger.withdraw(queue_, unfinished_.read());
}

void ProducerLease::finish_one() {
  auto& ledger = platform::per_process<Ledger>();
  const std::scoped_lock lock(ledger.mutex);
  --unfinished_.write();
  // Under the lock, so that a new runner is either counted or finds the queue closed.
  if (ledger.withdraw(queue_, 1)) queue_.close();
}

}  // namespace sluice::detail
