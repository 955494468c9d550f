#pragma once

// The checker's child processes. None outlives its parent.

#include <sys/types.h>

#include <sluice/detail/util/function_ref.hpp>

namespace sluice::check {

/// Call it once, before the first fork.
void prepare_processes();

/// As fork().
[[nodiscard]] pid_t fork_child();

/// Runs `body`, which must not return, in a process that shares only the caller's memory, as after
/// vfork(). Returns its wait status.
[[nodiscard]] int run_in_child(detail::FunctionRef<void()> body);

}  // namespace sluice::check
