#include <ostream>

#include <sluice/runner_options.hpp>

namespace sluice {

std::string_view to_string(RunnerState state) noexcept {
  switch (state) {
    case RunnerState::not_started: return "not started";
    case RunnerState::running: return "running";
    case RunnerState::finished: return "finished";
    case RunnerState::stopped: return "stopped";
    case RunnerState::failed: return "failed";
  }
  return "invalid";
}

std::ostream& operator<<(std::ostream& out, RunnerState state) { return out << to_string(state); }

std::ostream& operator<<(std::ostream& out, const RunnerDescription& description) {
  return out << "runner '" << description.name << "' of queue '" << description.queue_name
             << "': " << description.operations
             << (description.operations == 1 ? " operation, " : " operations, ")
             << description.state;
}

}  // namespace sluice
