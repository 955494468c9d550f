#pragma once

#include <cstddef>
#include <exception>
#include <iterator>
#include <memory>
#include <ranges>
#include <utility>

#include <sluice/detail/range/pop_iterator.hpp>
#include <sluice/input/detail/conduit.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/queue_runner.hpp>
#include <sluice/runner_collection.hpp>

namespace sluice {

namespace detail {

/// What fills a stage's queue.
struct Feed {
  std::shared_ptr<void> sources;  ///< What `ops` refer to, earlier stages included.
  EnqueueOps ops;
};

/// A stage's sources, queue and runner. Its readers come through here, so that the runner knows
/// them.
template <class Value>
class Stage {
 public:
  using value_type = Value;

  Stage(std::shared_ptr<Outlet<Value>> outlet, Feed feed, StartWithin start_within)
      : sources_(std::move(feed.sources)),
        outlet_(std::move(outlet)),
        runner_(*outlet_, std::move(feed.ops),
                {.queue_name = outlet_->name(), .start_within = start_within}) {}

  Result<Value> pop(const Wait& wait, Runner::Reading reading = Runner::Reading::by_loop) {
    note_reader(reading);
    return checked(outlet_->pop(wait));
  }
  /// Throws the error behind a pop that was cancelled.
  template <class T>
  Result<T> checked(Result<T>&& result) {
    if (result.status() == Status::cancelled) {
      if (const std::exception_ptr error = cause()) std::rethrow_exception(error);
    }
    return std::move(result);
  }
  /// For throwing.
  [[nodiscard]] std::exception_ptr cause() noexcept {
    std::exception_ptr error = outlet_->cause();
    if (error) runner_.runner().note_error_thrown();
    return error;
  }
  void note_reader(Runner::Reading reading) noexcept { runner_.runner().note_reader(reading); }

  // The rest of what a loop asks of a queue.
  [[nodiscard]] std::size_t size() const noexcept { return outlet_->size(); }
  [[nodiscard]] bool is_closed() const noexcept { return outlet_->is_closed(); }
  [[nodiscard]] bool is_cancelled() const noexcept { return outlet_->is_cancelled(); }
  void close() noexcept { outlet_->close(); }
  void cancel(const std::exception_ptr& cause) noexcept { outlet_->cancel(cause); }

  [[nodiscard]] const std::shared_ptr<Outlet<Value>>& outlet() const noexcept { return outlet_; }
  [[nodiscard]] QueueRunnerBase& runner() noexcept { return runner_; }

 private:
  struct StageRunner : QueueRunner<Conduit> {
    using QueueRunner::QueueRunner;
    using QueueRunner::runner;
  };

  // Each may refer to those above it.
  std::shared_ptr<void> sources_;
  std::shared_ptr<Outlet<Value>> outlet_;
  StageRunner runner_;
};

}  // namespace detail

/// A queue and the runner that feeds it, as the producers, parallel_map() and the batching
/// functions return them. Any number of threads may pop.
///
/// Copies share one stage, and a stage keeps its sources, so the last stage of a pipeline keeps all
/// of it. Destroying the last copy stops and joins its threads, and then destroys its sources.
template <class Value>
class [[nodiscard]] InputStage {
 public:
  /// What a pop yields.
  using value_type = Value;

  /// Not for users: see string_input_producer() and batch().
  template <class Options>
  InputStage(Collections& collections, std::shared_ptr<detail::Outlet<Value>> outlet,
             detail::Feed feed, const Options& options)
      : stage_(std::make_shared<detail::Stage<Value>>(std::move(outlet), std::move(feed),
                                                      options.start_within)) {
    add_queue_runner(collections, stage_->runner(), options.collection);
    detail::add_to_report(collections, options.collection, stage_->outlet());
  }

  /// The next value, waiting for it.
  ///
  /// Returns:    the value; `closed` at the end; `cancelled` after a plain stop; or `timeout` or
  ///             `stopped`, with nothing lost.
  /// Exceptions: the error that broke this stage or any other, once what is stored has been taken.
  Result<Value> pop(const Wait& wait = {}) const {
    return stage_->pop(wait, detail::Runner::Reading::by_call);
  }

  /// `for (auto value : stage)` pops until the end. A plain stop is thrown as a StatusError.
  [[nodiscard]] auto begin() const { return begin_loop({}); }
  /// The sentinel for begin().
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

  /// As a queue's items(): gives each pop `wait`, and throws a StatusError when that ends.
  [[nodiscard]] auto items(const Wait& wait) const {
    return std::ranges::subrange(begin_loop(wait), end());
  }

  /// How the stage has fared so far.
  [[nodiscard]] StageStats stats() const { return stage_->outlet()->stats(); }
  /// Its runner, to describe it or to start it by hand.
  [[nodiscard]] QueueRunnerBase& runner() const noexcept { return stage_->runner(); }
  /// That of its queue, which all copies share.
  [[nodiscard]] QueueIdentity identity() const noexcept { return stage_->outlet()->identity(); }

 private:
  template <class T>
  friend class InputProducer;
  template <class T, class... Projections>
  friend class StackedBatches;

  [[nodiscard]] detail::PopIterator<detail::Stage<Value>> begin_loop(const Wait& wait) const {
    return detail::PopIterator<detail::Stage<Value>>(*stage_, wait);
  }

  std::shared_ptr<detail::Stage<Value>> stage_;
};

}  // namespace sluice
