#pragma once

// The system's ways of saying a time. Every clock reads the same, so none needs converting.

#include <algorithm>
#include <chrono>
#include <ctime>

#include "check/scheduler.hpp"

namespace sluice::check {

/// Centuries from now is never.
[[nodiscard]] inline TimePoint add_time(TimePoint start, const timespec* time) {
  using std::chrono::seconds;
  if (time == nullptr || seconds(time->tv_sec) >=
                             std::chrono::floor<seconds>(kNever - start) - std::chrono::years(1)) {
    return kNever;
  }
  return start + seconds(std::max<std::time_t>(time->tv_sec, 0)) + Duration(time->tv_nsec);
}

/// Null is never.
[[nodiscard]] inline TimePoint deadline_at(const timespec* time) { return add_time({}, time); }
[[nodiscard]] inline TimePoint deadline_in(const timespec* time) { return add_time(now(), time); }

}  // namespace sluice::check
