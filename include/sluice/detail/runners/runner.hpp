#pragma once

#include <cstddef>
#include <cstdio>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <sluice/coordinator.hpp>
#include <sluice/detail/runners/consumer_tracker.hpp>
#include <sluice/detail/runners/operation_token.hpp>
#include <sluice/detail/runners/producer_registration.hpp>
#include <sluice/detail/runners/start_watchdog.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/enqueue_ops.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/runner_options.hpp>

namespace sluice::detail {

/// The implementation of a QueueRunner. A collection holds weak pointers to it.
//
// RUNNER1. An error goes to the coordinator first, and queues are cancelled with the coordinator's
//     error. So no stage of a pipeline can cancel without the cause because an earlier one did.
// RUNNER2. The thread that sets `aborted_` then cancels the queue, so others need not.
// RUNNER3. `coordinator_` is used only by the workers and the stop callback, which it outlives.
// RUNNER4. Errors are kept until the workers are joined, so an exception object is never freed by a
//     worker. ThreadSanitizer cannot see exception_ptr's count, and would call that a race.
// RUNNER5. A runner can end without allocating: the vectors are reserved from the start, and
//     std::bad_alloc stands in for an error that cannot be made.
// RUNNER6. Other threads disarm the watchdog before they change the phase, so its check always
//     finds the runner waiting.
class SLUICE_API Runner {  // Exported whole, so that all shared objects agree on its typeid.
 public:
  Runner(std::unique_ptr<QueueRef> queue, EnqueueOps ops, RunnerOptions options);

  /// Starts them all, or else stops and joins them all and throws. With a null `coordinator`, each
  /// makes its own.
  static void start_all(std::span<const std::shared_ptr<Runner>> runners, Coordinator* coordinator);
  void join();
  /// Stops the runner for good. After it returns, nothing touches the queue.
  void shut_down() noexcept;

  [[nodiscard]] const std::string& name() const noexcept { return options_.name; }
  [[nodiscard]] RunnerDescription describe() const;
  /// The errors count as reported from then on.
  [[nodiscard]] std::vector<std::exception_ptr> errors() const;

  /// A stage calls this when the calling thread pops it. After the first time, it costs two loads.
  void note_consumer(PopKind kind) noexcept;
  /// A stage calls this before its pop throws the error that cancelled the queue.
  void note_error_thrown() noexcept;

 private:
  enum class Phase { waiting, started, start_failed, shut_down };

  /// Why an operation is not called again.
  enum class ExitReason {
    finished,  ///< Its input ran out.
    stopped,   ///< By the coordinator, or by the destruction of a runner of its queue.
    broken,    ///< Its queue, or one that it reads, was cancelled by somebody else.
    threw,
  };

  struct Progress {
    Phase phase = Phase::waiting;
    std::size_t running = 0;
    std::size_t finished = 0;
    std::vector<Coordinator::ThreadHandle> threads;
    std::vector<std::exception_ptr> errors;
  };

  struct AbortOnStop {
    Runner* runner;
    void operator()() const noexcept { runner->abort(runner->coordinator_error()); }
  };
  struct AbortIfUnfinished {
    Runner* runner;
    void operator()() const noexcept { runner->abort_if_unfinished(); }
  };

  [[nodiscard]] static RunnerOptions checked(RunnerOptions options, std::size_t operations);
  [[nodiscard]] static std::string not_started_message(const RunnerOptions& options);
  [[nodiscard]] static bool ends_operation(Status status) noexcept {
    return status == Status::closed || status == Status::cancelled || status == Status::stopped;
  }

  void start(Coordinator* coordinator);
  /// For a runner that could not be started, in part or at all.
  void fail_to_start(const std::exception_ptr& reason);
  /// The body of a worker thread: repeat(), and then conclude().
  void work(ErasedOp op);
  [[nodiscard]] Status repeat(ErasedOp& op);
  void conclude(Status status, const std::exception_ptr& thrown);
  [[nodiscard]] ExitReason exit_reason(Status status, const std::exception_ptr& thrown) const;
  [[nodiscard]] bool stopping() const noexcept { return coordinator_->should_stop() || aborted(); }
  [[nodiscard]] std::exception_ptr coordinator_error() const noexcept {
    return coordinator_->error_.get();
  }
  /// Stops the coordinator with `error`, and then aborts.
  void fail(const std::exception_ptr& error);
  /// Cancels the queue, and fires the operations' token.
  void abort(const std::exception_ptr& cause) noexcept;
  void abort_if_unfinished() noexcept;
  [[nodiscard]] bool aborted() const noexcept { return aborted_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::span<const Coordinator::ThreadHandle> threads() const;
  /// Returns whether to check again.
  [[nodiscard]] bool check_for_forgotten_start(const std::string& message, bool& waited);
  void disarm_watchdog() noexcept;

  const std::unique_ptr<QueueRef> queue_;
  const RunnerOptions options_;
  const std::size_t operations_;
  EnqueueOps ops_;  // Until the workers take them.
  std::optional<ProducerRegistration> producers_;

  platform::Atomic<bool> aborted_{false};
  std::stop_source stop_source_;
  Coordinator* coordinator_ = nullptr;
  std::optional<Coordinator> own_coordinator_;
  std::optional<platform::StopCallback<AbortOnStop>> on_stop_;
  const std::shared_ptr<ConsumerTracker> consumers_ = std::make_shared<ConsumerTracker>();
  std::optional<platform::StopCallback<AbortIfUnfinished>> on_consumers_gone_;

  mutable platform::Mutex mutex_;
  platform::Plain<Progress> progress_;
  std::optional<StartWatchdog> watchdog_;
};

inline Runner::Runner(std::unique_ptr<QueueRef> queue, EnqueueOps ops, RunnerOptions options)
    : queue_(std::move(queue)),
      options_(checked(std::move(options), ops.size())),
      operations_(ops.size()),
      ops_(std::move(ops)) {
  progress_.write().threads.reserve(operations_);  // RUNNER5
  progress_.write().errors.reserve(operations_ +
                                   1);  // One from each, and one from fail_to_start().
  producers_.emplace(*queue_, operations_);
  on_consumers_gone_.emplace(consumers_->stop_source().get_token(), AbortIfUnfinished{this});
  if (const auto period = options_.start_within.period()) {
    watchdog_.emplace(*period,
                      [this, message = not_started_message(options_), waited = false]() mutable {
                        return check_for_forgotten_start(message, waited);
                      });
  }
}

// Starting.

inline void Runner::start_all(std::span<const std::shared_ptr<Runner>> runners,
                              Coordinator* coordinator) {
  const std::exception_ptr failure = exception_from([&] {
    for (const auto& runner : runners) runner->start(coordinator);
  });
  if (!failure) return;
  if (coordinator != nullptr) {
    coordinator->stop_with(failure);  // RUNNER1
                                      // The caller is thrown `failure`, so it counts as reported.
    if (coordinator->error_.get() == failure) static_cast<void>(coordinator->requested_exception());
  }
  // Stop all before joining any: a worker may be waiting for a runner that now will never start.
  for (const auto& runner : runners) {
    runner->disarm_watchdog();
    runner->fail_to_start(failure);
  }
  for (const auto& runner : runners) runner->join();
  std::rethrow_exception(failure);
}

inline void Runner::start(Coordinator* coordinator) {
  disarm_watchdog();
  const std::scoped_lock lock(mutex_);
  Progress& progress = progress_.write();
  if (progress.phase == Phase::start_failed) std::rethrow_exception(progress.errors.front());
  if (progress.phase != Phase::waiting) return;

  coordinator_ =
      coordinator != nullptr ? coordinator : &own_coordinator_.emplace(ExceptionTypes::of<>());
  on_stop_.emplace(coordinator_->stop_token(), AbortOnStop{this});
  progress.phase = Phase::started;
  for (ErasedOp& op : ops_.ops_) {
    progress.threads.push_back(coordinator_->start_thread(
        name() + '/' + std::to_string(progress.threads.size()),
        [this, op = std::move(op)]() mutable { work(std::move(op)); }, consumers_));
    ++progress.running;
  }
}

inline void Runner::fail_to_start(const std::exception_ptr& reason) {
  const std::scoped_lock lock(mutex_);
  Progress& progress = progress_.write();
  if (progress.phase == Phase::shut_down || progress.phase == Phase::start_failed) return;
  if (progress.finished == operations_) return;
  progress.errors.push_back(reason);
  progress.phase = Phase::start_failed;
  abort(reason);
}

inline bool Runner::check_for_forgotten_start(const std::string& message, bool& waited) {
  const std::optional<bool> waiting = queue_->has_waiting_consumers();
  // Two checks in a row must find a consumer waiting, as one may come just before the start.
  if (waiting && (!std::exchange(waited, *waiting) || !*waiting)) return true;
  // If the queue cannot tell, there may be no consumer at all, so only warn.
  if (!waiting || !options_.start_within.cancels()) {
    std::fprintf(stderr, "%s\n", message.c_str());
    return false;
  }
  fail_to_start(exception_from([&] { throw std::logic_error(message); }));  // RUNNER5, RUNNER6
  return false;
}

inline void Runner::disarm_watchdog() noexcept {
  if (watchdog_) watchdog_->disarm();
}

// Working.

inline void Runner::work(ErasedOp op) {
  Status status = Status::cancelled;  // It stays so if the thread exits or is cancelled.
  std::exception_ptr thrown;
  const Finally end([&] {
    op = {};
    NamedThread::abort_if_orphaned();
    conclude(status, thrown);
  });
  thrown = exception_from([&] { status = repeat(op); });
}

inline void Runner::conclude(Status status, const std::exception_ptr& thrown) {
  const ExitReason reason = exit_reason(status, thrown);
  switch (reason) {
    case ExitReason::finished: break;
    case ExitReason::stopped:
      if (!aborted()) abort(coordinator_error());
      break;
    case ExitReason::broken: {
      const std::exception_ptr cause = queue_->cause();
      fail(cause ? cause
                 : exception_from([] { throw StatusError(Status::cancelled); }));  // RUNNER5
      break;
    }
    case ExitReason::threw: fail(thrown); break;
  }
  {
    const std::scoped_lock lock(mutex_);
    --progress_.write().running;
    if (reason == ExitReason::finished) ++progress_.write().finished;
  }
  if (reason == ExitReason::finished) producers_->finish_one();
}

inline Status Runner::repeat(ErasedOp& op) {
  const std::stop_token token = stop_source_.get_token();
  const OperationToken for_its_waits(token);
  while (!stopping()) {
    if (queue_->is_closed()) return Status::closed;  // Even if `op` ignores what its pushes say.
    if (const Status status = op(token); ends_operation(status)) return status;
    NamedThread::abort_if_orphaned();
  }
  return Status::stopped;
}

inline Runner::ExitReason Runner::exit_reason(Status status,
                                              const std::exception_ptr& thrown) const {
  const bool ran_out = thrown ? options_.end_of_input.match(thrown) : status == Status::closed;
  if (thrown && !ran_out && !is_interruption(thrown)) return ExitReason::threw;

  // An operation may say "no more input" only because its push or pop was cancelled. Read the queue
  // before stopping(): a stop sets its flag before it cancels, so its cancel never counts as
  // `broken`.
  const bool intact = ran_out && !queue_->is_cancelled();
  if (stopping() || producers_->is_abandoned()) return ExitReason::stopped;
  if (intact) return ExitReason::finished;
  // The mark is not part of stopping(), or this runner could cancel one that is not yet marked.
  return consumers_->are_all_gone() ? ExitReason::stopped : ExitReason::broken;
}

inline void Runner::fail(const std::exception_ptr& error) {
  if (coordinator_->stop_with(error)) {  // RUNNER1
    const std::scoped_lock lock(mutex_);
    progress_.write().errors.push_back(error);
  }
  abort(coordinator_error());
}

// Stopping.

inline void Runner::abort(const std::exception_ptr& cause) noexcept {
  aborted_.store(true, std::memory_order_relaxed);
  queue_->cancel(cause);
  platform::request_stop(stop_source_);
}

inline void Runner::abort_if_unfinished() noexcept {
  std::unique_lock lock(mutex_);
  const bool finished = progress_.read().finished == operations_;
  lock.unlock();
  if (!finished) abort(nullptr);
}

inline std::span<const Coordinator::ThreadHandle> Runner::threads() const {
  const std::scoped_lock lock(mutex_);
  return progress_.read().threads;  // They never move (RUNNER5).
}

inline void Runner::join() {
  for (const Coordinator::ThreadHandle& thread : threads()) thread->join();
}

inline void Runner::shut_down() noexcept {
  disarm_watchdog();
  std::unique_lock lock(mutex_);
  progress_.write().phase = Phase::shut_down;
  const bool finished = progress_.read().finished == operations_;
  lock.unlock();

  if (!finished) {
    producers_->abandon();
    abort(nullptr);
  }
  for (const Coordinator::ThreadHandle& thread : threads()) thread->join_or_orphan();
  on_stop_.reset();
  on_consumers_gone_.reset();
  producers_.reset();
}

// Reporting.

inline RunnerDescription Runner::describe() const {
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

inline std::vector<std::exception_ptr> Runner::errors() const {
  const std::scoped_lock lock(mutex_);
  if (!progress_.read().errors.empty()) consumers_->note_error_reported();
  return progress_.read().errors;
}

inline void Runner::note_consumer(PopKind kind) noexcept {
  if (const NamedThread* const thread = NamedThread::current()) {
    Coordinator& coordinator = thread->coordinator();
    if (consumers_->note_thread_of(&coordinator)) coordinator.note_new_consumer();
  } else if (kind == PopKind::loop) {
    consumers_->note_loop_on(platform::thread_identity());
  } else {
    consumers_->note_outsider();
  }
}

inline void Runner::note_error_thrown() noexcept {
  // A later stage of the same coordinator only hands the error back, which is no report.
  const NamedThread* const thread = NamedThread::current();
  if (thread != nullptr && thread->consumers() != nullptr) {
    const std::scoped_lock lock(mutex_);
    if (&thread->coordinator() == coordinator_) return;
  }
  consumers_->note_error_reported();
}

}  // namespace sluice::detail
