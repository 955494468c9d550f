#pragma once

// The options and the description of a QueueRunner.

#include <chrono>
#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/exception_types.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice {

/// How long a consumer waits for a runner that nobody has started before that is reported.
inline constexpr std::chrono::milliseconds kDefaultStartWithin{2000};

/// What a runner does about a consumer that waits for it when nobody has started it.
class StartWithin {
 public:
  /// Prints a warning on standard error after kDefaultStartWithin. The consumer goes on waiting.
  StartWithin() = default;
  /// Cancels the queue after `limit`, with a std::logic_error that names the runner.
  template <class Rep, class Period>
  StartWithin(std::chrono::duration<Rep, Period> limit) noexcept : period_(limit), cancels_(true) {}
  /// Does nothing.
  StartWithin(std::nullopt_t /*never*/) noexcept : period_(std::nullopt) {}
  /// Cancels the queue after `limit` if there is one, and otherwise does nothing.
  StartWithin(std::optional<std::chrono::milliseconds> limit) noexcept
      : period_(limit), cancels_(limit.has_value()) {}

  /// How long the consumer waits before anything is done.
  [[nodiscard]] std::optional<std::chrono::milliseconds> period() const noexcept { return period_; }
  /// Whether the queue is then cancelled.
  [[nodiscard]] bool cancels() const noexcept { return cancels_; }

 private:
  std::optional<std::chrono::milliseconds> period_ = kDefaultStartWithin;
  bool cancels_ = false;
};

/// The options of a QueueRunner.
struct RunnerOptions {
  std::string name{};  ///< What messages and threads call the runner. Default: `queue_name`.
  /// What messages and descriptions call the queue.
  std::string queue_name = "queue";
  /// What an operation throws to say that it has no more input.
  ExceptionTypes end_of_input = ExceptionTypes::end_of_input();
  /// What happens if a consumer waits and nobody starts the runner.
  StartWithin start_within{};
};

/// How far a runner has got.
enum class RunnerState {
  not_started,  ///< Nobody has started it.
  running,      ///< An operation's thread is still at work.
  finished,     ///< Every operation ran out of input.
  stopped,      ///< It ended early, without an error.
  failed,       ///< An error ended it: see exceptions_raised().
};

/// What QueueRunnerBase::describe() returns.
struct RunnerDescription {
  std::string name;                              ///< The runner's name.
  std::string queue_name;                        ///< As in RunnerOptions.
  std::size_t operations = 0;                    ///< How many it has, each with a thread.
  RunnerState state = RunnerState::not_started;  ///< At the time of the call.

  friend bool operator==(const RunnerDescription&, const RunnerDescription&) = default;
};

/// The state in words, such as "not started".
[[nodiscard]] SLUICE_API std::string_view to_string(RunnerState state) noexcept;
/// Prints to_string() of the state.
SLUICE_API std::ostream& operator<<(std::ostream& out, RunnerState state);
/// Prints the description as one line.
SLUICE_API std::ostream& operator<<(std::ostream& out, const RunnerDescription& description);

}  // namespace sluice
