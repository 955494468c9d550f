#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>

#include <sluice/detail/lock/binary_semaphore.hpp>
#include <sluice/detail/wait/spin_policy.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Coalesces wake-ups. A thread that waits on a queue is woken for every item, and on a busy
/// machine takes a core from the threads that do the work. So it first waits here, until the other
/// side says that the queue has reached a watermark, or for half a millisecond at most. Only speed
/// depends on it.
class WatermarkWait {
 public:
  /// Returns at once if `is_reached()`, or if recent waits did harm: they timed out, and
  /// `has_stalled_stream()` was then true.
  void wait(const Wait& limit, std::predicate auto is_reached,
            std::predicate auto has_stalled_stream) noexcept {
    reached_.try_acquire();  // Drops a notification that came while nobody waited.
    if (is_reached() || !policy_.should_try()) return;
    const platform::TimePoint until = std::min(limit.deadline(), platform::now() + kLongest);
    const bool timed_out = reached_.acquire({until, limit.stop_token()}) == Status::timeout;
    policy_.record(!timed_out || !has_stalled_stream());
  }

  /// Ends one wait. It may be called for every item, so it mostly only reads.
  void notify() noexcept {
    if (!reached_.has_permit()) reached_.release();
  }
  void close() noexcept { reached_.close(); }

 private:
  static constexpr std::chrono::microseconds kLongest{500};

  BinarySemaphore reached_;
  SpinPolicy policy_;
};

}  // namespace sluice::detail
