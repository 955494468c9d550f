#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include <sluice/coordinator.hpp>
#include <sluice/detail/runners/producer_lease.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_runner.hpp>

namespace sluice::detail {

/// What a QueueRunner owns and a collection points at.
//
// Q1. An error goes to the coordinator first, and queues are cancelled with the coordinator's
//     error. So no stage of a pipeline can cancel without the cause because an earlier one did.
// Q2. Whoever sets `aborted_` goes on to cancel the queue. Those who see it set need do nothing.
// Q3. `coordinator_` is used only by the workers and the stop callback, which it outlives.
// Q4. Errors are kept until the workers are joined, so an exception object is never freed by a
//     worker. ThreadSanitizer cannot see exception_ptr's count, and would call that a race.
// Q5. Ending never needs memory: the lists have their room from the start, and an error that cannot
//     be made is replaced by the std::bad_alloc.
class Runner {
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
  [[nodiscard]] std::vector<std::exception_ptr> errors() const;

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
    void operator()() const noexcept { runner->abort(runner->coordinator_->requested_exception()); }
  };

  void start(Coordinator* coordinator);
  /// For a runner that could not be started, in part or at all.
  void give_up(const std::exception_ptr& reason);
  void give_up(Progress& progress, const std::exception_ptr& reason);
  void work(ErasedOp op);
  [[nodiscard]] Status repeat(ErasedOp& op);
  [[nodiscard]] Ending ending_of(Status status, const std::exception_ptr& thrown) const;
  [[nodiscard]] bool stopping() const noexcept { return coordinator_->should_stop() || aborted(); }
  void fail(const std::exception_ptr& error);
  void abort(const std::exception_ptr& cause) noexcept;
  [[nodiscard]] bool aborted() const noexcept { return aborted_.load(std::memory_order_relaxed); }
  void watch_for_forgotten_start(const std::string& message);
  void end_watch();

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

  mutable platform::Mutex mutex_;
  platform::Plain<Progress> progress_;
  std::optional<Coordinator> watch_;  // Its thread lives until the runner is started.
};

}  // namespace sluice::detail
