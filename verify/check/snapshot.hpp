#pragma once

// A copy of this process's memory, to which it can go back. Doing that after each schedule is
// several times faster than fork(), whose child must fault in every page and then free it.

namespace sluice::check {

/// Leaves out the stack frames below `stack_end`, which belong to the callers.
void take_snapshot(const void* stack_end);

/// False if the memory cannot be made as it was, as when one of the snapshot's mappings has
/// changed. The process must then run no other schedule.
[[nodiscard]] bool restore_snapshot();

}  // namespace sluice::check
