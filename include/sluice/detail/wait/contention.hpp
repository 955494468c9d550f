#pragma once

// How every core keeps out of another thread's way. A cache line takes as long to cross between
// cores as several calls take without it, so two threads that alternate are slower than one. The
// remedy is for one to idle while the other makes a run of calls.
//
// Only a call that has already failed comes here. It idles for a stretch of time, not a number of
// pauses, and never until another thread does something, so every progress guarantee stands.

#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/spin_policy.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A real-time queue's calls never idle, nor read the clock.
enum class Idling : std::uint8_t { allowed, never };

/// What came of one attempt on a fast path.
enum class FastPath {
  done,
  lost_a_race,
  declined,  ///< It is not the common case, so the slow path must try.
  blocked,   ///< The queue is full, and the slow path need not check that again.
};

[[nodiscard]] constexpr FastPath raced(bool won) noexcept {
  if (won) [[likely]]
    return FastPath::done;
  return FastPath::lost_a_race;
}

/// For threads that race for the same end: one call's retries.
///
/// A thread that loses once in a while idles briefly; one that keeps losing, for longer each time.
/// A call that has idled retries at once a few times, so that it is the other's turn to idle.
class Backoff {
 public:
  Backoff() noexcept = default;
  explicit Backoff(Idling idling) noexcept : idling_(idling) {}
  /// For the slow path that follows a fast one.
  explicit Backoff(FastPath so_far, Idling idling = Idling::allowed) noexcept : idling_(idling) {
    if (so_far == FastPath::lost_a_race) wait();
  }

  /// After a lost race.
  SLUICE_FAST_PATH void wait() noexcept {
    if (kManagesContention && idling_ == Idling::allowed && losses_++ % kTriesPerIdle == 0) idle();
  }

 private:
  static constexpr unsigned kTriesPerIdle = 8;

  SLUICE_API static void idle() noexcept;

  unsigned losses_ = 0;
  Idling idling_ = Idling::allowed;
};

/// For one side of a queue that has caught up with the other, in a stream. Each look would then
/// take the line that the other side is writing, for one element. It is better to pause, and
/// return to a backlog (the "temporal slip" of Giacomoni, Moseley and Vachharajani's FastForward).
///
/// The delay grows while each pause finds a longer backlog. It shrinks, to nothing, when it does
/// not, or when the backlog passes half the capacity. So a lone message is hardly delayed, and an
/// idle queue costs one comparison. Updates may race and get lost.
///
/// Only its own side writes it, so keep it off the lines that the other side uses.
class BatchingDelay {
 public:
  explicit BatchingDelay(std::size_t capacity, Idling idling = Idling::allowed) noexcept
      : too_much_(idling == Idling::never ? 0 : half_of(capacity)) {}

  /// After a call has found nothing: is there a stream? `progress` changes as the queue moves.
  [[nodiscard]] SLUICE_FAST_PATH bool has_moved(std::uint64_t progress) noexcept {
    const auto mark = static_cast<std::uint32_t>(progress ^ progress >> 32);  // Both halves count.
    if (mark_.load(std::memory_order_relaxed) == mark) return false;
    mark_.store(mark, std::memory_order_relaxed);
    return true;
  }

  /// Pauses for the current delay. `backlog` says how many calls could then succeed, and this
  /// returns whether any could.
  [[nodiscard]] SLUICE_API bool pause(FunctionRef<std::size_t()> backlog) noexcept;

 private:
  /// It saturates, since an unbounded queue's capacity has no half that would fit.
  [[nodiscard]] static std::uint32_t half_of(std::size_t capacity) noexcept {
    constexpr std::size_t kMost = std::size_t{1} << 31;
    return static_cast<std::uint32_t>(capacity < kMost ? capacity / 2 + 1 : kMost);
  }

  std::uint32_t too_much_;  // Zero if it never idles.
  platform::Atomic<std::uint32_t> mark_{0};
  platform::Atomic<std::uint32_t> length_{0};
};

}  // namespace sluice::detail
