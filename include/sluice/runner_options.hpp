#pragma once

// What a QueueRunner is given, and what it says of itself.

#include <chrono>
#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/exception_types.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice {

inline constexpr std::chrono::milliseconds kDefaultStartWithin{2000};

struct RunnerOptions {
  std::string name{};  ///< The queue's name, if empty.
  std::string queue_name = "queue";
  /// What an operation throws to say that it has no more input.
  ExceptionTypes end_of_input = ExceptionTypes::end_of_input();
  /// How long a consumer may wait for a runner that nobody has started, before the queue is
  /// cancelled with an error that says so. Empty: for ever.
  std::optional<std::chrono::milliseconds> start_within = kDefaultStartWithin;
};

enum class RunnerState {
  not_started,
  running,
  finished,  ///< Every operation ran out of input.
  stopped,
  failed,  ///< See exceptions_raised().
};

struct RunnerDescription {
  std::string name;
  std::string queue_name;
  std::size_t operations = 0;
  RunnerState state = RunnerState::not_started;

  friend bool operator==(const RunnerDescription&, const RunnerDescription&) = default;
};

[[nodiscard]] SLUICE_API std::string_view to_string(RunnerState state) noexcept;
SLUICE_API std::ostream& operator<<(std::ostream& out, RunnerState state);
SLUICE_API std::ostream& operator<<(std::ostream& out, const RunnerDescription& description);

}  // namespace sluice
