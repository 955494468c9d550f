#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/coordinator.hpp>
#include <sluice/detail/runners/queue_ref.hpp>
#include <sluice/detail/runners/runner.hpp>
#include <sluice/enqueue_ops.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/queue_identity.hpp>  // IWYU pragma: export
#include <sluice/runner_options.hpp>  // IWYU pragma: export

namespace sluice {

class Collections;

/// The part of a QueueRunner that does not depend on its queue's type. Any thread may call it.
class QueueRunnerBase {
 public:
  QueueRunnerBase(QueueRunnerBase&&) noexcept = default;
  QueueRunnerBase& operator=(QueueRunnerBase&&) = delete;

  /// Starts a thread for each operation; a second call does nothing. The coordinator's stop cancels
  /// the queue, and its join() covers the threads. Either may be destroyed before the other.
  ///
  /// Exceptions: std::system_error if a thread cannot be started. The coordinator is then stopped
  ///             with that error, and the runner's other threads have been joined.
  void start(Coordinator& coordinator) { detail::Runner::start_all({&runner_, 1}, &coordinator); }
  /// Starts the threads without a coordinator. An error then stops this runner alone.
  void start() { detail::Runner::start_all({&runner_, 1}, nullptr); }

  /// Waits for this runner's threads, and throws the first of exceptions_raised(), if any.
  void join() {
    runner_->join();
    if (const auto errors = runner_->errors(); !errors.empty()) {
      std::rethrow_exception(errors.front());
    }
  }

  /// RunnerOptions::name, or else the queue's name.
  [[nodiscard]] const std::string& name() const noexcept { return runner_->name(); }
  /// Its names, how many operations it has, and its state just now.
  [[nodiscard]] RunnerDescription describe() const { return runner_->describe(); }
  /// The errors that ended operations, oldest first.
  [[nodiscard]] std::vector<std::exception_ptr> exceptions_raised() const {
    return runner_->errors();
  }

 protected:
  QueueRunnerBase(std::unique_ptr<detail::QueueRef> queue, EnqueueOps ops, RunnerOptions options)
      : runner_(std::make_shared<detail::Runner>(std::move(queue), std::move(ops),
                                                 std::move(options))) {}
  /// Unless the runner has finished, cancels the queue, which also stops its other runners. Then
  /// joins the threads, so an operation should pass its token to waits on other queues. The
  /// coordinator goes on.
  ~QueueRunnerBase() {
    if (runner_) runner_->shut_down();
  }

  [[nodiscard]] detail::Runner& runner() const noexcept { return *runner_; }

 private:
  friend void add_queue_runner(Collections&, QueueRunnerBase&, std::string_view);

  std::shared_ptr<detail::Runner> runner_;
};

/// Keeps a queue fed, with one thread for each enqueue operation.
///
///     QueueRunner runner(queue, {read_left, read_right}, {.queue_name = "lines"});
///     runner.start(coordinator);
///
/// The last operation to run out of input, across all runners of the queue, closes it. An error
/// stops the coordinator, and every queue that its runners feed is cancelled with that cause.
template <ClosableQueue Queue>
class QueueRunner : public QueueRunnerBase {
 public:
  /// `queue` must outlive the runner. Make all the runners of a queue before starting any.
  ///
  /// Exceptions: std::invalid_argument without an operation; std::logic_error if `queue` is closed.
  QueueRunner(Queue& queue, EnqueueOps ops, RunnerOptions options = {})
      : QueueRunnerBase(std::make_unique<detail::QueueRefTo<Queue>>(queue), std::move(ops),
                        std::move(options)),
        queue_(queue) {}

  /// The queue that it feeds.
  [[nodiscard]] Queue& queue() const noexcept { return queue_; }

 private:
  Queue& queue_;
};

}  // namespace sluice
