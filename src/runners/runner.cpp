#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <string>

#include <sluice/detail/runners/named_thread.hpp>
#include <sluice/detail/runners/runner.hpp>

namespace sluice::detail {
namespace {

RunnerOptions with_name(RunnerOptions options) {
  if (options.name.empty()) options.name = options.queue_name;
  return options;
}

std::string not_started_message(const RunnerOptions& options) {
  return "sluice: runner '" + options.name + "' of queue '" + options.queue_name +
         "' has not been started; call start() or start_queue_runners(), or set start_within to "
         "allow more time";
}

bool ends_operation(Status status) {
  return status == Status::closed || status == Status::cancelled || status == Status::stopped;
}

}  // namespace

Runner::Runner(std::unique_ptr<QueueRef> queue, EnqueueOps ops, RunnerOptions options)
    : queue_(std::move(queue)),
      options_(with_name(std::move(options))),
      operations_(ops.size()),
      ops_(std::move(ops)) {
  if (operations_ == 0) {
    throw std::invalid_argument("sluice: runner '" + name() + "' has no enqueue operation");
  }
  if (options_.start_within && options_.start_within->count() <= 0) {
    throw std::invalid_argument("sluice: runner '" + name() + "' needs a positive start_within");
  }
  progress_.write().threads.reserve(operations_);     // Q5
  progress_.write().errors.reserve(operations_ + 1);  // One from each, and one from give_up().
  lease_.emplace(*queue_, operations_);
  if (options_.start_within) {
    watch_.emplace().spawn(name(), [this, message = not_started_message(options_)] {
      watch_for_forgotten_start(message);
    });
  }
}

// Starting.

void Runner::start_all(std::span<const std::shared_ptr<Runner>> runners, Coordinator* coordinator) {
  const std::exception_ptr failure = exception_from([&] {
    for (const auto& runner : runners) runner->start(coordinator);
  });
  if (!failure) return;
  if (coordinator != nullptr) coordinator->stop_with(failure);  // Q1
  // All before any is joined: a worker may be waiting for a runner that now will never start.
  for (const auto& runner : runners) runner->give_up(failure);
  for (const auto& runner : runners) runner->join();
  std::rethrow_exception(failure);
}

void Runner::start(Coordinator* coordinator) {
  const std::scoped_lock lock(mutex_);
  Progress& progress = progress_.write();
  if (progress.phase == Phase::given_up) std::rethrow_exception(progress.errors.front());
  if (progress.phase != Phase::waiting) return;

  coordinator_ =
      coordinator != nullptr ? coordinator : &own_coordinator_.emplace(ExceptionTypes::of<>());
  on_stop_.emplace(coordinator_->stop_token(), AbortOnStop{this});
  progress.phase = Phase::started;
  for (ErasedOp& op : ops_.ops_) {
    progress.threads.push_back(
        coordinator_->start_thread(name() + '/' + std::to_string(progress.threads.size()),
                                   [this, op = std::move(op)]() mutable { work(std::move(op)); }));
    ++progress.running;
  }
  end_watch();
}

void Runner::give_up(const std::exception_ptr& reason) {
  const std::scoped_lock lock(mutex_);
  give_up(progress_.write(), reason);
}

void Runner::give_up(Progress& progress, const std::exception_ptr& reason) {
  if (progress.phase == Phase::retired || progress.phase == Phase::given_up) return;
  if (progress.finished == operations_) return;
  progress.errors.push_back(reason);
  progress.phase = Phase::given_up;
  abort(reason);
  end_watch();
}

void Runner::watch_for_forgotten_start(const std::string& message) {
  // A consumer must be seen waiting twice running: it may have come just ahead of the start.
  for (bool waited = false; !watch_->wait_for_stop(*options_.start_within);) {
    const std::optional<bool> waiting = queue_->has_waiting_consumers();
    if (!waiting) {  // For all we know nobody is held up, so nothing may be broken off.
      std::fprintf(stderr, "%s\n", message.c_str());
      return;
    }
    if (!std::exchange(waited, *waiting) || !*waiting) continue;

    const std::scoped_lock lock(mutex_);
    if (progress_.read().phase == Phase::waiting) {
      give_up(progress_.write(), exception_from([&] { throw std::logic_error(message); }));
    }
    return;
  }
}

void Runner::end_watch() {
  if (watch_) watch_->request_stop();
}

// Working.

void Runner::work(ErasedOp op) {
  Status status = Status::cancelled;
  const std::exception_ptr thrown = exception_from([&] { status = repeat(op); });
  op = {};

  const Ending ending = ending_of(status, thrown);
  switch (ending) {
    case Ending::finished: break;
    case Ending::stopped:
      if (!aborted()) abort(coordinator_->requested_exception());
      break;
    case Ending::broken: {
      const std::exception_ptr cause = queue_->cause();
      fail(cause ? cause : exception_from([] { throw StatusError(Status::cancelled); }));  // Q5
      break;
    }
    case Ending::threw: fail(thrown); break;
  }
  {
    const std::scoped_lock lock(mutex_);
    --progress_.write().running;
    if (ending == Ending::finished) ++progress_.write().finished;
  }
  if (ending == Ending::finished) lease_->finish_one();
}

Status Runner::repeat(ErasedOp& op) {
  const std::stop_token token = stop_source_.get_token();
  while (!stopping()) {
    if (queue_->is_closed()) return Status::closed;  // Even if `op` ignores what its pushes say.
    if (const Status status = op(token); ends_operation(status)) return status;
  }
  return Status::stopped;
}

Runner::Ending Runner::ending_of(Status status, const std::exception_ptr& thrown) const {
  const bool ran_out = thrown ? options_.end_of_input.match(thrown) : status == Status::closed;
  if (thrown && !ran_out && !is_interruption(thrown)) return Ending::threw;

  // "No more input" may only mean that a push or a pop was cancelled. The queue is looked at first:
  // a stop is flagged before it cancels anything, so it cannot be taken for somebody else's doing.
  const bool intact = ran_out && !queue_->is_cancelled();
  if (stopping() || lease_->is_abandoned()) return Ending::stopped;
  return intact ? Ending::finished : Ending::broken;
}

void Runner::fail(const std::exception_ptr& error) {
  if (coordinator_->stop_with(error)) {  // Q1
    const std::scoped_lock lock(mutex_);
    progress_.write().errors.push_back(error);
  }
  abort(coordinator_->requested_exception());
}

// Stopping.

void Runner::abort(const std::exception_ptr& cause) noexcept {
  aborted_.store(true, std::memory_order_relaxed);
  queue_->cancel(cause);
  platform::request_stop(stop_source_);
}

void Runner::join() {
  std::unique_lock lock(mutex_);
  const std::span threads = progress_.read().threads;  // They never move (Q5).
  lock.unlock();
  for (const Coordinator::ThreadHandle& thread : threads) thread->join();
}

void Runner::retire() noexcept {
  std::unique_lock lock(mutex_);
  progress_.write().phase = Phase::retired;
  const bool finished = progress_.read().finished == operations_;
  lock.unlock();

  if (!finished) {
    lease_->abandon();
    abort(nullptr);
  }
  join();
  on_stop_.reset();
  end_watch();
  if (watch_) watch_->thread_at(0)->join();
  lease_.reset();
}

// Reporting.

RunnerDescription Runner::describe() const {
  const std::scoped_lock lock(mutex_);
  const Progress& progress = progress_.read();
  const auto state = [&] {
    if (!progress.errors.empty()) return RunnerState::failed;
    if (progress.phase == Phase::waiting) return RunnerState::not_started;
    if (progress.running != 0) return RunnerState::running;
    return progress.finished == operations_ ? RunnerState::finished : RunnerState::stopped;
  };
  return {name(), options_.queue_name, operations_, state()};
}

std::vector<std::exception_ptr> Runner::errors() const {
  const std::scoped_lock lock(mutex_);
  return progress_.read().errors;
}

}  // namespace sluice::detail
