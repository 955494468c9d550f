#pragma once

// Crashes, and the signals with which the watchdog asks a schedule that is stuck for its report.

#include <csignal>

namespace sluice::check {

/// The schedule sleeps in a call that is not modelled.
[[nodiscard]] inline int blocked_signal() { return SIGRTMAX - 1; }
/// The schedule uses CPU time, but takes no step.
[[nodiscard]] inline int runaway_signal() { return SIGRTMAX - 2; }

void handle_signals();
/// For a process that the program forks.
void stop_handling_signals();

/// Lets the calling thread handle these signals, even if it was started with them blocked, or
/// overflows its stack.
void receive_signals();

}  // namespace sluice::check
