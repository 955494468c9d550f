#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>

#include <sluice/detail/wait/spin_policy.hpp>
#include <sluice/input/detail/chime.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// A thread that waits on a queue is woken for every item, and on a busy machine takes a core from
/// those that do the work. So it first lingers here, until the other side says that there is enough
/// to do. That is only a hint: lingering ends by itself after half a millisecond.
class Lingering {
 public:
  /// Returns at once if `is_enough()`, or if lingering has lately held up the stream: its time ran
  /// out, and then `held_up()`.
  void await(const Wait& wait, std::predicate auto is_enough,
             std::predicate auto held_up) noexcept {
    chime_.silence();
    if (is_enough() || !policy_.should_try()) return;
    const platform::TimePoint until = std::min(wait.deadline(), platform::now() + kLongest);
    policy_.record(chime_.await({until, wait.stop_token()}) != Status::timeout || !held_up());
  }

  void end() noexcept { chime_.ring(); }
  void close() noexcept { chime_.close(); }

 private:
  static constexpr std::chrono::microseconds kLongest{500};

  Chime chime_;
  SpinPolicy policy_;
};

}  // namespace sluice::detail
