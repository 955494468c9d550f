#pragma once

#include <concepts>
#include <cstddef>
#include <limits>

#include <sluice/detail/wait/event_core.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice {

/// Holds the threads, coroutines and event loops that wait for one side of a queue.
///
/// A queue of your own keeps one for its elements and one for its room: see PopQueue and PushQueue.
/// It changes its state first, and then notifies. That change must be a `seq_cst` write, or be made
/// under a lock that its `try_` calls take too. While nobody waits, a notification is one load.
class Event : public detail::EventCore {
 public:
  Event() noexcept = default;
  /// Not for users: for a queue that notifies after plain stores.
  explicit Event(Fencing fencing) noexcept : EventCore(fencing) {}

  /// Wakes waiters for `count` elements, or places, that have become available.
  SLUICE_FAST_PATH void notify(std::size_t count, platform::Caller = {}) noexcept {
    if (state_.load(std::memory_order_seq_cst) != 0) [[unlikely]]  // [sleep-or-see]
      wake(count);
  }
  /// Not for users: it leaves asleep those who wait for more than `available()`. That is called
  /// only if there are such waiters, must read by seq_cst loads, and must never say too little.
  template <std::invocable Available>
  SLUICE_FAST_PATH void notify(std::size_t count, Available available,
                               platform::Caller = {}) noexcept {
    if (state_.load(std::memory_order_seq_cst) != 0) [[unlikely]]  // [sleep-or-see]
      wake(count, Available(available));  // A copy, so that only this branch stores one.
  }
  /// Wakes every waiter. Call it when the queue is closed or cancelled.
  SLUICE_FAST_PATH void notify_all() noexcept { notify(std::numeric_limits<std::size_t>::max()); }
};

}  // namespace sluice
