#pragma once

// From a timespec to a deadline. All clocks show the same virtual time, so the clock's id is
// ignored.

#include <algorithm>
#include <chrono>
#include <ctime>

#include "check/scheduler.hpp"

namespace sluice::check {

/// kNever if `time` is null, or so large that the sum would overflow.
[[nodiscard]] inline TimePoint add_time(TimePoint start, const timespec* time) {
  using std::chrono::seconds;
  if (time == nullptr || seconds(time->tv_sec) >=
                             std::chrono::floor<seconds>(kNever - start) - std::chrono::years(1)) {
    return kNever;
  }
  return start + seconds(std::max<std::time_t>(time->tv_sec, 0)) + Duration(time->tv_nsec);
}

[[nodiscard]] inline TimePoint deadline_at(const timespec* time) { return add_time({}, time); }
[[nodiscard]] inline TimePoint deadline_in(const timespec* time) { return add_time(now(), time); }

}  // namespace sluice::check
