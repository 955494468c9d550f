#pragma once

#include <chrono>
#include <cstdint>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The checker's clock stands still while threads run, and nothing that it checks depends on
/// spinning or idling.
inline constexpr bool kManagesContention = platform::tuned(true, false);

/// How long a spin lasts, and how often it polls. Each poll takes a cache line from the thread that
/// it waits for, so after the eager ones they thin out: the gap is the time so far over `divisor`,
/// and at least `least_gap`.
struct SpinPlan {
  platform::Duration longest = std::chrono::microseconds(20);
  unsigned eager_polls = 16;  ///< Made before the clock is read, which takes longer than a poll.
  platform::Duration least_gap{};
  unsigned divisor = 8;
};

/// Decides whether to try a short wait, such as a spin, before sleeping: only while that has lately
/// paid.
///
/// It keeps a balance, and says yes unless that is negative. A try that fails costs as much as four
/// that succeed earn, and a wait that is not tried earns a little. So tries go on while four in
/// five succeed, and otherwise one wait in 257 finds out whether things have changed.
///
/// It starts as all zeros. Threads may share one, and may then overwrite each other's updates.
class SpinPolicy {
 public:
  /// After a yes, the caller must record() how the try went.
  [[nodiscard]] SLUICE_API bool should_try() noexcept;
  SLUICE_API void record(bool paid) noexcept;
  /// Clears a negative balance, so that the next wait is tried.
  SLUICE_API void forgive() noexcept;

  /// Spins if it should, and not past `deadline`. Returns whether `poll` came true.
  [[nodiscard]] SLUICE_API bool spin(platform::TimePoint deadline, FunctionRef<bool()> poll,
                                     SpinPlan plan = {}) noexcept;

 private:
  platform::Atomic<std::int32_t> balance_{0};
};

/// Spins before a sleep. Short spins and long ones have a policy each.
class Spinner {
 public:
  /// Returns whether `poll` came true.
  [[nodiscard]] bool spin(platform::TimePoint deadline, FunctionRef<bool()> poll,
                          SpinPlan plan = {}) noexcept {
    return short_spins_.spin(deadline, poll, plan);
  }
  /// As spin(), but for long enough that the other side can wake up and answer. In a virtual
  /// machine, waking a thread on an idle processor can take 50 microseconds.
  [[nodiscard]] bool spin_through_a_wake_up(platform::TimePoint deadline, FunctionRef<bool()> poll,
                                            SpinPlan plan = {}) noexcept {
    plan.longest = std::chrono::microseconds(200);
    const bool paid = long_spins_.spin(deadline, poll, plan);
    if (paid) short_spins_.forgive();  // Both sides are awake again.
    return paid;
  }

 private:
  SpinPolicy short_spins_;
  SpinPolicy long_spins_;
};

/// Busy-waits until `end`, and returns the time at which it stopped.
inline platform::TimePoint idle_until(platform::TimePoint end) noexcept {
  for (;;) {
    platform::pause();
    if (const platform::TimePoint now = platform::now(); now >= end) return now;
  }
}

}  // namespace sluice::detail
