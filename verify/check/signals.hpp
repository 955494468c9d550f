#pragma once

// Crashes, and the signals with which the watchdog asks a schedule that is stuck for its report.

#include <csignal>

namespace sluice::check {

[[nodiscard]] inline int blocked_signal() { return SIGRTMAX - 1; }
[[nodiscard]] inline int runaway_signal() { return SIGRTMAX - 2; }

void handle_signals();
/// For a process that the program forks.
void stop_handling_signals();

/// Lets the calling thread take them, even if it was started with all blocked, or overflows its
/// stack.
void receive_signals();

}  // namespace sluice::check
