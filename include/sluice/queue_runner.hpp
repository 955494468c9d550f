#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/coordinator.hpp>
#include <sluice/detail/runners/queue_ref.hpp>
#include <sluice/enqueue_ops.hpp>
#include <sluice/exception_types.hpp>

namespace sluice {

class Collections;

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

[[nodiscard]] std::string_view to_string(RunnerState state) noexcept;
std::ostream& operator<<(std::ostream& out, RunnerState state);
std::ostream& operator<<(std::ostream& out, const RunnerDescription& description);

/// The part of a QueueRunner that does not depend on its queue's type. Any thread may make any
/// call.
class QueueRunnerBase {
 public:
  QueueRunnerBase(QueueRunnerBase&&) noexcept = default;
  QueueRunnerBase& operator=(QueueRunnerBase&&) = delete;

  /// Starts a thread for each operation; a second call does nothing. The coordinator's stop cancels
  /// the queue, and its join() covers the threads. Either may be destroyed before the other.
  ///
  /// Exceptions: std::system_error if a thread cannot be started. The coordinator is then stopped
  ///             with that error, and the runner's other threads have been joined.
  void start(Coordinator& coordinator);
  /// Without a coordinator, an error stops this runner alone.
  void start();

  /// Waits for this runner's threads, and throws the first of exceptions_raised(), if any.
  void join();

  [[nodiscard]] const std::string& name() const noexcept;
  [[nodiscard]] RunnerDescription describe() const;
  /// The errors that ended operations, oldest first.
  [[nodiscard]] std::vector<std::exception_ptr> exceptions_raised() const;

 protected:
  QueueRunnerBase(std::unique_ptr<detail::QueueRef> queue, EnqueueOps ops, RunnerOptions options);
  /// Unless the runner has finished, cancels the queue, which also stops its other runners. Then
  /// joins the threads, so an operation should pass its token to waits on other queues. The
  /// coordinator goes on.
  ~QueueRunnerBase();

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

  [[nodiscard]] Queue& queue() const noexcept { return queue_; }

 private:
  Queue& queue_;
};

}  // namespace sluice
