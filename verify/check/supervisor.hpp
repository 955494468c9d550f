#pragma once

namespace sluice::check {

/// Runs the program under `schedule`, and does not return.
using StartSchedule = void();

/// Calls `start_schedule` in a new process for each schedule, and exits with the verdict. A replay
/// calls it in this process. The program's arguments and environment lie above `stack_end`.
[[noreturn]] void run_schedules(StartSchedule* start_schedule, const void* stack_end);

}  // namespace sluice::check
