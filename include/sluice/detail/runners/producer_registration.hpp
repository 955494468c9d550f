#pragma once

#include <cstddef>
#include <optional>

#include <sluice/detail/runners/queue_ref.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Counts a runner's operations among the producers of its queue, so that the last producer of all
/// runners closes it. A process-wide table keeps the counts by QueueIdentity, so a queue of any
/// type will do.
//
// PRODUCER1. Producers count from the runner's construction, not its start: a runner that finishes
//     early cannot close the queue under one that has yet to begin.
// PRODUCER2. Only a producer whose input ended calls finish_one(). So after an error or a stop the
//     count never reaches zero, and no close can overtake the cancel and make a broken stream look
//     complete.
class SLUICE_API ProducerRegistration {
 public:
  /// Throws std::logic_error if the queue is closed.
  ProducerRegistration(QueueRef& queue, std::size_t producers);
  /// Withdraws the unfinished producers, and closes nothing.
  ~ProducerRegistration();
  ProducerRegistration(const ProducerRegistration&) = delete;
  ProducerRegistration& operator=(const ProducerRegistration&) = delete;

  /// Closes the queue if this was its last producer.
  void finish_one();

  /// Tells the queue's other runners that this one is being destroyed, and will cancel the queue.
  /// They then treat that cancel as a stop, not as an error.
  void abandon();
  /// Only a producer that has not finished may ask.
  [[nodiscard]] bool is_abandoned() const;

  /// Records that the producers of `queue` repeat this many distinct elements for ever.
  static void declare_endless_cycle(QueueIdentity queue, std::size_t elements);
  /// Returns that number, for as long as those producers are registered.
  [[nodiscard]] static std::optional<std::size_t> endless_cycle(QueueIdentity queue);

 private:
  QueueRef& queue_;
  const QueueIdentity identity_;
  platform::Plain<std::size_t> unfinished_;  // Under the table's mutex.
};

}  // namespace sluice::detail
