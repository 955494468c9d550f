#pragma once

// How every core keeps out of another thread's way. A cache line takes as long to cross between
// cores as several calls take without it, so two threads that alternate are slower than one. The
// remedy is for one to idle while the other makes a run of calls.
//
// Only a call that has already failed comes here. It idles for a stretch of time, not a number of
// pauses, and never until another thread does something, so every progress guarantee stands.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The checker's clock stands still while threads run, and nothing that it checks depends on this.
inline constexpr bool kManagesContention = platform::tuned(true, false);

/// Returns the time at which it stopped.
inline platform::TimePoint idle_until(platform::TimePoint end) noexcept {
  for (;;) {
    platform::pause();
    if (const platform::TimePoint now = platform::now(); now >= end) return now;
  }
}

/// What came of one attempt on a quick path.
enum class Quick { done, lost_a_race, complicated };

[[nodiscard]] constexpr Quick raced(bool won) noexcept {
  if (won) [[likely]]
    return Quick::done;
  return Quick::lost_a_race;
}

/// For threads that race for the same end: one call's retries.
///
/// A thread that loses once in a while idles briefly; one that keeps losing, for longer each time.
/// A call that has idled retries at once a few times, so that it is the other's turn to idle.
class Backoff {
 public:
  Backoff() noexcept = default;
  /// For the slow path that follows a quick one.
  explicit Backoff(Quick so_far) noexcept {
    if (so_far == Quick::lost_a_race) wait();
  }

  /// After a lost race.
  SLUICE_FAST_PATH void wait() noexcept {
    if (kManagesContention && losses_++ % kTriesPerIdle == 0) idle();
  }

 private:
  static constexpr unsigned kTriesPerIdle = 8;
  static constexpr platform::Duration kShortest = std::chrono::nanoseconds(250);
  static constexpr platform::Duration kLongest = std::chrono::microseconds(12);

  /// A thread's latest idling, on any queue.
  struct Latest {
    platform::Duration length;
    platform::TimePoint end;
  };

  SLUICE_SLOW_PATH static void idle() noexcept {
    Latest& latest = platform::per_thread<Latest>();
    const platform::TimePoint now = platform::now();
    const bool keeps_losing = now - latest.end < 4 * kLongest;
    latest.length = keeps_losing ? std::clamp(2 * latest.length, kShortest, kLongest) : kShortest;
    latest.end = idle_until(now + latest.length);
  }

  unsigned losses_ = 0;
};

/// For one side of a queue that has caught up with the other, in a stream. Each look would then
/// take the line that the other side is writing, for one element. It is better to drop back and
/// return to a backlog (the "temporal slip" of Giacomoni, Moseley and Vachharajani's FastForward).
///
/// The slip grows while it is repaid with a backlog in proportion. It shrinks, to nothing, when it
/// is not, or when the other side was about to run out in its turn. So a lone message is never
/// delayed, and an idle queue costs one comparison. Updates may race and get lost.
class alignas(platform::kCacheLine) Slip {
 public:
  explicit Slip(std::size_t capacity) noexcept : too_much_(capacity / 2 + 1) {}

  /// After a call has found nothing: is there a stream? `progress` changes as the queue moves.
  [[nodiscard]] SLUICE_FAST_PATH bool has_moved(std::uint64_t progress) noexcept {
    if (mark_.load(std::memory_order_relaxed) == progress) return false;
    mark_.store(progress, std::memory_order_relaxed);
    return true;
  }

  /// Returns whether some calls can now succeed, of which `backlog` says how many.
  [[nodiscard]] SLUICE_SLOW_PATH bool drop_back(std::invocable auto backlog) noexcept {
    const std::uint32_t length = length_.load(std::memory_order_relaxed);
    if (length < kShortest) {  // Until then it counts up to the next trial.
      length_.store(length + kShortest / kMovesPerTrial, std::memory_order_relaxed);
      return false;
    }
    idle_until(platform::now() + std::chrono::nanoseconds(length));
    const std::size_t found = backlog();
    const bool repaid = found > length / kSlowestStream;
    const std::uint32_t next = !repaid             ? length / 4
                               : found < too_much_ ? length + length / 2
                                                   : length - length / 4;
    length_.store(next < kShortest ? 0 : std::min(next, kLongest), std::memory_order_relaxed);
    return found != 0;
  }

 private:
  // In nanoseconds.
  static constexpr std::uint32_t kShortest = 256;
  static constexpr std::uint32_t kLongest = 8192;
  static constexpr std::uint32_t kSlowestStream = 256;  // For each element.
  static constexpr std::uint32_t kMovesPerTrial = 32;

  std::size_t too_much_;
  platform::Atomic<std::uint64_t> mark_{0};
  platform::Atomic<std::uint32_t> length_{0};
};

}  // namespace sluice::detail
