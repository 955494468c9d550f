#pragma once

#include <algorithm>
#include <cstddef>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// What the waiters on one side of a queue have learnt about spinning. Only speed depends on it, so
/// its updates may race and get lost.
///
/// Every look at the queue takes a cache line from the other side. In a stream it is best to stay
/// away and then find a backlog; for a lone message, to look all the time. So the interval between
/// looks grows while it is repaid with a backlog in proportion. It shrinks when it is not, or when
/// the backlog is so large that the other side was about to wait in its turn.
class Pace {
 public:
  explicit Pace(std::size_t capacity) noexcept : too_much_(capacity / 2 + 1) {}

  /// In pauses.
  [[nodiscard]] unsigned interval() const noexcept {
    return interval_.load(std::memory_order_relaxed);
  }

  /// After a look that succeeded. `backlog` is how many more could have.
  void adapt(unsigned interval, std::size_t backlog) noexcept {
    const bool repaid = backlog > interval / kPausesPerElement && backlog < too_much_;
    const unsigned next = std::clamp(repaid ? interval * 2 : interval / 2, 1U, kLongestInterval);
    if (next != interval_.load(std::memory_order_relaxed)) {
      interval_.store(next, std::memory_order_relaxed);
    }
  }

 private:
  static constexpr unsigned kLongestInterval = 128;
  static constexpr unsigned kPausesPerElement = 16;  // A slower stream is not worth delaying.

  std::size_t too_much_;
  platform::Atomic<unsigned> interval_{1};
};

}  // namespace sluice::detail
