#pragma once

// How a schedule ends when it does not pass.

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <span>

#include <unistd.h>

#include "check/scheduler.hpp"
#include "check/settings.hpp"
#include "engine/history.hpp"

namespace sluice::check {

// Exit statuses.
inline constexpr int kFaultFound = 1;
inline constexpr int kCannotCheck = 2;

struct Event {
  const Thread* thread;
  const char* what;
  std::uint64_t value;
  Place place;
  bool is_deviation;
};
using History = verify::History<Event, Settings::kLongestHistory>;
inline constinit History* history = nullptr;

inline constinit std::span<char* const> command_line;

/// Where the report goes.
inline constinit int report_fd = STDERR_FILENO;

[[nodiscard, gnu::format(printf, 1, 2)]] String format(const char* pattern, ...);

/// The program has a fault. Prints the verdict, each thread's stack and the last steps, and exits.
[[noreturn, gnu::format(printf, 2, 3)]] void fail(const char* verdict, const char* pattern, ...);

/// As fail(), with the stack of an earlier event after the explanation.
[[noreturn, gnu::format(printf, 3, 4)]] void fail_after(Place earlier, const char* verdict,
                                                        const char* pattern, ...);

/// The program cannot be checked. Says why, and where if a schedule is running, and exits.
[[noreturn, gnu::format(printf, 1, 2)]] void refuse(const char* pattern, ...);

/// Refuses if a system call has failed.
template <class T>
T checked(T result, const char* call) {
  if (result < 0) refuse("%s failed: %s", call, strerrordesc_np(errno));
  return result;
}

/// Prints the command that repeats a schedule.
void print_replay(std::uint64_t number);

/// Ends the process at once.
[[noreturn]] void end_process(int status);

}  // namespace sluice::check
