#pragma once

#include <chrono>
#include <cstdint>

#include "check/scheduler.hpp"

namespace sluice::check {

/// Asks a schedule that takes no step for its report, and kills it if it does not begin one. A
/// loaded machine cannot cause that: the schedule must be asleep, or use CPU time.
class Watchdog {
 public:
  static constexpr std::chrono::milliseconds kPeriod{500};

  /// Call it once a period, with one worker's schedules.
  void inspect(Progress& progress);

 private:
  pid_t process_ = 0;
  std::uint64_t steps_ = 0;
  std::chrono::nanoseconds cpu_time_{};  // When `steps_` last changed.
  std::chrono::nanoseconds blocked_{};   // Since then.
};

}  // namespace sluice::check
