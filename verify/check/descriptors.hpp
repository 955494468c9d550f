#pragma once

// Each is a step that comes just before a real call on a descriptor.

namespace sluice::check {

/// Waits until a read from `fd`, or a write to it, would not block.
void before_input(int fd);
void before_output(int fd);

/// For a call that may make any descriptor ready.
void before_change();

}  // namespace sluice::check
