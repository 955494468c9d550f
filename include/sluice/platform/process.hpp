#pragma once

// The part of the seam that concerns the whole process. Where there are no signals and no fork(),
// these calls have nothing to do.

#include <functional>

#include <sluice/platform/compiler.hpp>

namespace sluice::platform {

/// Calls `body` with every signal blocked. Threads that it starts keep them blocked.
SLUICE_API void without_signals(const std::function<void()>& body);

/// From now on, every fork() calls `before`, and afterwards one of the others in each process.
SLUICE_API void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Differs in a child from what it was before the fork(). It makes no system call.
[[nodiscard]] SLUICE_API unsigned fork_depth();

}  // namespace sluice::platform
