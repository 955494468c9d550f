#pragma once

#include <cstddef>
#include <cstdint>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Lets threads sleep until a condition on other atomics may hold (Reed and Kanodia's event count).
///
///     waiter                                  notifier
///     EventCount::Arrival arrival(event);     make the condition true, by a seq_cst write
///     check, by seq_cst loads                 event.notify(1);
///     if not, arrival.sleep(deadline);
///
/// Both sides write and then read in the one seq_cst order, so either the check sees the write or
/// notify() sees the arrival. While nobody waits, notify() is one load of a line nobody writes.
//
//   63            32 31         2       1         0
//  [ arrivals, wraps |  waiters  | broadcast | armed ]
//
// E1. `armed` is set while a waiter may be asleep, or about to sleep, on the current epoch.
// E2. A notifier disarms only after its wake-up call came back short, and only if nobody has
//     arrived since it looked. One that is suspended midway thus leaves the next to finish the job.
// E3. A waiter woken by notify(n) must use up one of the n, or find none left. One that may not
//     sets `broadcast` and sleeps on an epoch of its own kind, where it cannot swallow a wake-up
//     meant for another, however late it arrives.
class EventCount {
 public:
  enum class Wake { in_turn, always };

  /// A waiter's registration. It is good for one sleep.
  class Arrival {
   public:
    explicit Arrival(EventCount& event, Wake wake = Wake::in_turn) noexcept;
    ~Arrival();
    Arrival(const Arrival&) = delete;
    Arrival& operator=(const Arrival&) = delete;

    /// Returns at once if a notification came since the arrival.
    void sleep(platform::TimePoint deadline = platform::kNever) const noexcept;

   private:
    EventCount& event_;
    platform::Atomic<std::uint32_t>& epoch_;
    std::uint32_t seen_;
  };

  /// Wakes at least `count` waiters, or all there are.
  void notify(std::size_t count) noexcept {
    // [sleep-or-see] seq_cst: after the caller's write; pairs with the CAS in Arrival().
    const std::uint64_t state = state_.load(std::memory_order_seq_cst);
    if ((state & kArmed) != 0) [[unlikely]]
      wake(state, count);
  }
  void notify_all() noexcept { notify(platform::kEveryone); }

  /// A glimpse, for diagnosis: it orders nothing.
  [[nodiscard]] bool has_waiters() const noexcept {
    return (state_.load(std::memory_order_relaxed) & kWaiters) != 0;
  }

  /// Wakes everyone for a condition that was not written with seq_cst, such as a stop token.
  void interrupt() noexcept;

 private:
  static constexpr std::uint64_t kArmed = 1U << 0;
  static constexpr std::uint64_t kBroadcast = 1U << 1;
  static constexpr std::uint64_t kOneWaiter = 1U << 2;
  static constexpr std::uint64_t kOneArrival = std::uint64_t{1} << 32;
  static constexpr std::uint64_t kWaiters = kOneArrival - kOneWaiter;

  void wake(std::uint64_t seen, std::size_t count) noexcept;

  platform::Atomic<std::uint64_t> state_{0};
  platform::Atomic<std::uint32_t> in_turn_epoch_{0};
  platform::Atomic<std::uint32_t> broadcast_epoch_{0};
};

}  // namespace sluice::detail
