#pragma once

#include <chrono>
#include <cstdint>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The checker's clock stands still while threads run, and nothing that it checks depends on
/// spinning or idling.
inline constexpr bool kManagesContention = platform::tuned(true, false);

/// How often a spinner polls. Each poll takes a cache line from the thread that it waits for, so
/// polls thin out: the next comes after `least`, or the time so far over `divisor` if that is more.
struct PollRate {
  platform::Duration least{};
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
  /// A spin must outlast the wake-up of the other side, or two sleepers would never start spinning.
  static constexpr platform::Duration kLongestSpin = std::chrono::microseconds(20);

  /// If it says yes, record() how that went.
  [[nodiscard]] SLUICE_API bool should_try() noexcept;
  SLUICE_API void record(bool paid) noexcept;

  /// Spins if it should, and not past `deadline`. Returns whether `poll` came true.
  [[nodiscard]] SLUICE_API bool spin(platform::TimePoint deadline, FunctionRef<bool()> poll,
                                     PollRate rate = {}) noexcept;

 private:
  platform::Atomic<std::int32_t> balance_{0};
};

/// Returns the time at which it stopped.
inline platform::TimePoint idle_until(platform::TimePoint end) noexcept {
  for (;;) {
    platform::pause();
    if (const platform::TimePoint now = platform::now(); now >= end) return now;
  }
}

}  // namespace sluice::detail
