#pragma once

#include <chrono>

#include <sluice/platform/platform.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// The end of a Wait that has started, on the clock that the Wait was given in.
class Deadline {
 public:
  Deadline(platform::TimePoint end = platform::kNever) noexcept
      : ticks_(end.time_since_epoch().count()) {}
  explicit Deadline(const Wait& wait) noexcept
      : ticks_(wait.time_left_ ? wait.ticks_ : wait.deadline().time_since_epoch().count()),
        time_left_(wait.time_left_) {}

  [[nodiscard]] bool has_passed() const noexcept {
    return time_left_ ? time_left_(ticks_).count() == 0 : platform::has_passed(next_check());
  }

  /// When a sleeper should wake and ask has_passed() again.
  [[nodiscard]] platform::TimePoint next_check() const noexcept {
    if (time_left_ == nullptr) return platform::TimePoint(platform::Duration(ticks_));
    constexpr platform::Duration kLongest = std::chrono::seconds(1);  // That clock may be set.
    const platform::Duration left = time_left_(ticks_);
    return platform::now() + (left < kLongest ? left : kLongest);
  }

 private:
  Wait::Ticks ticks_;
  Wait::TimeLeft time_left_ = nullptr;
};

}  // namespace sluice::detail
