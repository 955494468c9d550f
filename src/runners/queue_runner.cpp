#include <ostream>

#include <sluice/detail/runners/runner.hpp>
#include <sluice/queue_runner.hpp>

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

QueueRunnerBase::QueueRunnerBase(std::unique_ptr<detail::QueueRef> queue, EnqueueOps ops,
                                 RunnerOptions options)
    : runner_(
          std::make_shared<detail::Runner>(std::move(queue), std::move(ops), std::move(options))) {}

QueueRunnerBase::~QueueRunnerBase() {
  if (runner_) runner_->retire();
}

void QueueRunnerBase::start(Coordinator& coordinator) {
  detail::Runner::start_all({&runner_, 1}, &coordinator);
}

void QueueRunnerBase::start() { detail::Runner::start_all({&runner_, 1}, nullptr); }

void QueueRunnerBase::join() {
  runner_->join();
  if (const auto errors = runner_->errors(); !errors.empty()) {
    std::rethrow_exception(errors.front());
  }
}

const std::string& QueueRunnerBase::name() const noexcept { return runner_->name(); }

RunnerDescription QueueRunnerBase::describe() const { return runner_->describe(); }

std::vector<std::exception_ptr> QueueRunnerBase::exceptions_raised() const {
  return runner_->errors();
}

}  // namespace sluice
