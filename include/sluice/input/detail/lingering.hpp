#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>

#include <sluice/input/detail/chime.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// A thread that waits on a queue is woken for every item, and on a busy machine takes a core from
/// those that do the work. So it first lingers here, until the other side says that there is enough
/// to do. That is only a hint: lingering ends by itself after half a millisecond.
class Lingering {
 public:
  /// Returns at once if `is_enough()`. False if its time ran out.
  bool await(const Wait& wait, std::predicate auto is_enough) noexcept {
    if (const unsigned left = to_skip_.load(std::memory_order_relaxed); left != 0) {
      to_skip_.store(left - 1, std::memory_order_relaxed);
      return true;
    }
    chime_.silence();
    if (is_enough()) return true;
    const platform::TimePoint until = std::min(wait.deadline(), platform::now() + kLongest);
    return chime_.await({until, wait.stop_token()}) != Status::timeout;
  }

  /// Says that the last await() held up the stream, so that the next ones return at once.
  void back_off() noexcept { to_skip_.store(kSkipped, std::memory_order_relaxed); }

  void end() noexcept { chime_.ring(); }
  void close() noexcept { chime_.close(); }

 private:
  static constexpr std::chrono::microseconds kLongest{500};
  static constexpr unsigned kSkipped = 128;

  Chime chime_;
  platform::Atomic<unsigned> to_skip_{0};  // Threads may overwrite each other's counts.
};

}  // namespace sluice::detail
