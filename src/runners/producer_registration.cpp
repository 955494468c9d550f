#include <map>
#include <stdexcept>

#include <sluice/detail/runners/locked_table.hpp>
#include <sluice/detail/runners/producer_registration.hpp>

namespace sluice::detail {
namespace {

struct ProducerTable {
  struct Entry {
    std::size_t producers = 0;
    bool abandoned = false;
    std::optional<std::size_t> endless_cycle;
  };

  /// Returns whether they were the queue's last producers.
  bool withdraw(QueueIdentity queue, std::size_t producers) {
    const auto entry = queues.find(queue);
    entry->second.producers -= producers;
    if (entry->second.producers != 0) return false;
    queues.erase(entry);
    return true;
  }

  std::map<QueueIdentity, Entry> queues;
};

}  // namespace

ProducerRegistration::ProducerRegistration(QueueRef& queue, std::size_t producers)
    : queue_(queue), identity_(queue.identity()), unfinished_(producers) {
  const LockedTable<ProducerTable> table;
  if (queue_.is_closed()) {
    throw std::logic_error(
        "sluice: a runner was made for a queue that is already closed; make all the runners of a "
        "queue before starting any");
  }
  table->queues[identity_].producers += producers;
}

ProducerRegistration::~ProducerRegistration() {
  const LockedTable<ProducerTable> table;
  if (unfinished_.read() != 0) table->withdraw(identity_, unfinished_.read());
}

void ProducerRegistration::finish_one() {
  const LockedTable<ProducerTable> table;
  --unfinished_.write();
  // Under the lock, so that a new runner is either counted or finds the queue closed.
  if (table->withdraw(identity_, 1)) queue_.close();
}

void ProducerRegistration::abandon() {
  const LockedTable<ProducerTable> table;
  if (unfinished_.read() != 0) table->queues.at(identity_).abandoned = true;
}

bool ProducerRegistration::is_abandoned() const {
  const LockedTable<ProducerTable> table;
  return table->queues.at(identity_).abandoned;
}

void ProducerRegistration::declare_endless_cycle(QueueIdentity queue, std::size_t elements) {
  const LockedTable<ProducerTable> table;
  const auto entry = table->queues.find(queue);
  if (entry != table->queues.end()) entry->second.endless_cycle = elements;
}

std::optional<std::size_t> ProducerRegistration::endless_cycle(QueueIdentity queue) {
  const LockedTable<ProducerTable> table;
  const auto entry = table->queues.find(queue);
  return entry != table->queues.end() ? entry->second.endless_cycle : std::nullopt;
}

}  // namespace sluice::detail
