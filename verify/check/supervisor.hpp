#pragma once

#include "check/scheduler.hpp"

namespace sluice::check {

/// Forks a process for each schedule, and returns in that process. The original one ends with the
/// verdict. For a replay, it is the original process that returns.
[[nodiscard]] Schedule fork_schedules();

}  // namespace sluice::check
