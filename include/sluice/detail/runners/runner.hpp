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
#include <sluice/detail/runners/operation_token.hpp>
#include <sluice/detail/runners/producer_lease.hpp>
#include <sluice/detail/runners/readership.hpp>
#include <sluice/detail/runners/start_watch.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/enqueue_ops.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/runner_options.hpp>

namespace sluice::detail {

/// What a QueueRunner owns and a collection points at.
//
// RUNNER1. An error goes to the coordinator first, and queues are cancelled with the coordinator's
//     error. So no stage of a pipeline can cancel without the cause because an earlier one did.
// RUNNER2. Whoever sets `aborted_` goes on to cancel the queue. Those who see it set need do
//     nothing.
// RUNNER3. `coordinator_` is used only by the workers and the stop callback, which it outlives.
// RUNNER4. Errors are kept until the workers are joined, so an exception object is never freed by a
//     worker. ThreadSanitizer cannot see exception_ptr's count, and would call that a race.
// RUNNER5. Ending never needs memory: the lists have their room from the start, and an error that
//     cannot be made is replaced by the std::bad_alloc.
// RUNNER6. Whoever else changes the phase ends the watch first, so a look finds the runner waiting.
class SLUICE_API Runner {  // Whole, so that shared objects agree on the collection of runners.
 public:
  Runner(std::unique_ptr<QueueRef> queue, EnqueueOps ops, RunnerOptions options);

  /// Starts them all, or else stops and joins them all and throws. With a null `coordinator`, each
  /// makes its own.
  static void start_all(std::span<const std::shared_ptr<Runner>> runners, Coordinator* coordinator);
  void join();
  /// Stops the runner for good. After it returns, nothing touches the queue.
  void retire() noexcept;

  [[nodiscard]] const std::string& name() const noexcept { return options_.name; }
  [[nodiscard]] RunnerDescription describe() const;
  /// For the user, who so has been given them.
  [[nodiscard]] std::vector<std::exception_ptr> errors() const;

  // What a stage says of the calling thread.

  enum class Reading { by_call, by_loop };
  /// It reads the queue. After the first time, this is two loads.
  void note_reader(Reading reading) noexcept;
  /// It is being thrown the error that cancelled the queue.
  void note_error_thrown() noexcept;

 private:
  enum class Phase { waiting, started, given_up, retired };

  /// Why an operation is not called again.
  enum class Ending {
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
    void operator()() const noexcept { runner->abort(runner->coordinators_error()); }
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
  void give_up(const std::exception_ptr& reason);
  void work(ErasedOp op);
  [[nodiscard]] Status repeat(ErasedOp& op);
  void conclude(Status status, const std::exception_ptr& thrown);
  [[nodiscard]] Ending ending_of(Status status, const std::exception_ptr& thrown) const;
  [[nodiscard]] bool stopping() const noexcept { return coordinator_->should_stop() || aborted(); }
  [[nodiscard]] std::exception_ptr coordinators_error() const noexcept {
    return coordinator_->error_.get();
  }
  void fail(const std::exception_ptr& error);
  void abort(const std::exception_ptr& cause) noexcept;
  void abort_if_unfinished() noexcept;
  [[nodiscard]] bool aborted() const noexcept { return aborted_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::span<const Coordinator::ThreadHandle> threads() const;
  /// Returns whether to look again.
  [[nodiscard]] bool look_for_forgotten_start(const std::string& message, bool& waited);
  void end_watch() noexcept;

  const std::unique_ptr<QueueRef> queue_;
  const RunnerOptions options_;
  const std::size_t operations_;
  EnqueueOps ops_;  // Until the workers take them.
  std::optional<ProducerLease> lease_;

  platform::Atomic<bool> aborted_{false};
  std::stop_source stop_source_;
  Coordinator* coordinator_ = nullptr;
  std::optional<Coordinator> own_coordinator_;
  std::optional<platform::StopCallback<AbortOnStop>> on_stop_;
  const std::shared_ptr<Readership> readership_ = std::make_shared<Readership>();
  std::optional<platform::StopCallback<AbortIfUnfinished>> on_dismissal_;

  mutable platform::Mutex mutex_;
  platform::Plain<Progress> progress_;
  std::optional<StartWatch> watch_;
};

inline Runner::Runner(std::unique_ptr<QueueRef> queue, EnqueueOps ops, RunnerOptions options)
    : queue_(std::move(queue)),
      options_(checked(std::move(options), ops.size())),
      operations_(ops.size()),
      ops_(std::move(ops)) {
  progress_.write().threads.reserve(operations_);     // RUNNER5
  progress_.write().errors.reserve(operations_ + 1);  // One from each, and one from give_up().
  lease_.emplace(*queue_, operations_);
  on_dismissal_.emplace(readership_->dismissal().get_token(), AbortIfUnfinished{this});
  if (const auto period = options_.start_within.period()) {
    watch_.emplace(*period,
                   [this, message = not_started_message(options_), waited = false]() mutable {
                     return look_for_forgotten_start(message, waited);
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
    if (coordinator->error_.get() == failure) static_cast<void>(coordinator->requested_exception());
  }
  // All before any is joined: a worker may be waiting for a runner that now will never start.
  for (const auto& runner : runners) {
    runner->end_watch();
    runner->give_up(failure);
  }
  for (const auto& runner : runners) runner->join();
  std::rethrow_exception(failure);
}

inline void Runner::start(Coordinator* coordinator) {
  end_watch();
  const std::scoped_lock lock(mutex_);
  Progress& progress = progress_.write();
  if (progress.phase == Phase::given_up) std::rethrow_exception(progress.errors.front());
  if (progress.phase != Phase::waiting) return;

  coordinator_ =
      coordinator != nullptr ? coordinator : &own_coordinator_.emplace(ExceptionTypes::of<>());
  on_stop_.emplace(coordinator_->stop_token(), AbortOnStop{this});
  progress.phase = Phase::started;
  for (ErasedOp& op : ops_.ops_) {
    progress.threads.push_back(coordinator_->start_thread(
        name() + '/' + std::to_string(progress.threads.size()),
        [this, op = std::move(op)]() mutable { work(std::move(op)); }, readership_));
    ++progress.running;
  }
}

inline void Runner::give_up(const std::exception_ptr& reason) {
  const std::scoped_lock lock(mutex_);
  Progress& progress = progress_.write();
  if (progress.phase == Phase::retired || progress.phase == Phase::given_up) return;
  if (progress.finished == operations_) return;
  progress.errors.push_back(reason);
  progress.phase = Phase::given_up;
  abort(reason);
}

inline bool Runner::look_for_forgotten_start(const std::string& message, bool& waited) {
  const std::optional<bool> waiting = queue_->has_waiting_consumers();
  // A consumer must be seen waiting twice running: it may have come just ahead of the start.
  if (waiting && (!std::exchange(waited, *waiting) || !*waiting)) return true;
  // If the queue cannot tell, nobody may be held up, so nothing may be broken off.
  if (!waiting || !options_.start_within.cancels()) {
    std::fprintf(stderr, "%s\n", message.c_str());
    return false;
  }
  give_up(exception_from([&] { throw std::logic_error(message); }));  // RUNNER5, RUNNER6
  return false;
}

inline void Runner::end_watch() noexcept {
  if (watch_) watch_->end();
}

// Working.

inline void Runner::work(ErasedOp op) {
  Status status = Status::cancelled;  // It stays so if the thread exits or is cancelled.
  std::exception_ptr thrown;
  const Finally end([&] {
    op = {};
    NamedThread::require_owners();
    conclude(status, thrown);
  });
  thrown = exception_from([&] { status = repeat(op); });
}

inline void Runner::conclude(Status status, const std::exception_ptr& thrown) {
  const Ending ending = ending_of(status, thrown);
  switch (ending) {
    case Ending::finished: break;
    case Ending::stopped:
      if (!aborted()) abort(coordinators_error());
      break;
    case Ending::broken: {
      const std::exception_ptr cause = queue_->cause();
      fail(cause ? cause
                 : exception_from([] { throw StatusError(Status::cancelled); }));  // RUNNER5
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

inline Status Runner::repeat(ErasedOp& op) {
  const std::stop_token token = stop_source_.get_token();
  const OperationToken for_its_waits(token);
  while (!stopping()) {
    if (queue_->is_closed()) return Status::closed;  // Even if `op` ignores what its pushes say.
    if (const Status status = op(token); ends_operation(status)) return status;
    NamedThread::require_owners();
  }
  return Status::stopped;
}

inline Runner::Ending Runner::ending_of(Status status, const std::exception_ptr& thrown) const {
  const bool ran_out = thrown ? options_.end_of_input.match(thrown) : status == Status::closed;
  if (thrown && !ran_out && !is_interruption(thrown)) return Ending::threw;

  // "No more input" may only mean that a push or a pop was cancelled. The queue is looked at first:
  // a stop is flagged before it cancels anything, so it cannot be taken for somebody else's doing.
  const bool intact = ran_out && !queue_->is_cancelled();
  if (stopping() || lease_->is_abandoned()) return Ending::stopped;
  if (intact) return Ending::finished;
  // The mark alone stops nothing, or this runner's cancel could reach one that is not yet marked.
  return readership_->is_gone() ? Ending::stopped : Ending::broken;
}

inline void Runner::fail(const std::exception_ptr& error) {
  if (coordinator_->stop_with(error)) {  // RUNNER1
    const std::scoped_lock lock(mutex_);
    progress_.write().errors.push_back(error);
  }
  abort(coordinators_error());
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

inline void Runner::retire() noexcept {
  end_watch();
  std::unique_lock lock(mutex_);
  progress_.write().phase = Phase::retired;
  const bool finished = progress_.read().finished == operations_;
  lock.unlock();

  if (!finished) {
    lease_->abandon();
    abort(nullptr);
  }
  for (const Coordinator::ThreadHandle& thread : threads()) thread->join_or_orphan();
  on_stop_.reset();
  on_dismissal_.reset();
  lease_.reset();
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
  if (!progress_.read().errors.empty()) readership_->note_error_given();
  return progress_.read().errors;
}

inline void Runner::note_reader(Reading reading) noexcept {
  if (const NamedThread* const thread = NamedThread::current()) {
    Coordinator& coordinator = thread->coordinator();
    if (readership_->note_thread_of(&coordinator)) coordinator.note_new_reader();
  } else if (reading == Reading::by_loop) {
    readership_->note_loop_on(platform::thread_identity());
  } else {
    readership_->note_outsider();
  }
}

inline void Runner::note_error_thrown() noexcept {
  // A later stage only throws it back to the same coordinator, or hands it to its own.
  const NamedThread* const thread = NamedThread::current();
  if (thread != nullptr && thread->readership() != nullptr) {
    const std::scoped_lock lock(mutex_);
    if (&thread->coordinator() == coordinator_) return;
  }
  readership_->note_error_given();
}

}  // namespace sluice::detail
