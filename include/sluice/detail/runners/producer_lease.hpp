#pragma once

#include <cstddef>
#include <optional>

#include <sluice/detail/runners/queue_ref.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Counts a runner's operations among the producers of its queue, so that the last producer of all
/// runners closes it. The counts are kept by QueueIdentity, which asks nothing of its type.
//
// LEASE1. Producers count from the runner's construction, not its start: a runner that finishes
//     early cannot close the queue under one that has yet to begin.
// LEASE2. Only a producer whose input ended calls finish_one(). So after an error or a stop the
//     count never reaches zero, and no close can overtake the cancel and pass for a finished
//     stream.
class SLUICE_API ProducerLease {
 public:
  /// Throws std::logic_error if the queue is closed.
  ProducerLease(QueueRef& queue, std::size_t producers);
  /// Withdraws the unfinished producers, and closes nothing.
  ~ProducerLease();
  ProducerLease(const ProducerLease&) = delete;
  ProducerLease& operator=(const ProducerLease&) = delete;

  void finish_one();

  /// Says that a runner of this queue is about to cancel it on purpose, as it is being destroyed.
  void abandon();
  /// For a producer that has not finished.
  [[nodiscard]] bool is_abandoned() const;

  /// Says that the producers of `queue` go round so many different elements without end.
  static void declare_endless_cycle(QueueIdentity queue, std::size_t elements);
  /// That number, for as long as they are its producers.
  [[nodiscard]] static std::optional<std::size_t> endless_cycle(QueueIdentity queue);

 private:
  QueueRef& queue_;
  const QueueIdentity identity_;
  platform::Plain<std::size_t> unfinished_;  // Under the ledger's mutex.
};

}  // namespace sluice::detail
