#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <utility>

#include <sluice/input/detail/stage_queue.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/queue_runner.hpp>
#include <sluice/runner_collection.hpp>

namespace sluice::detail {

/// What fills a stage's queue.
struct Feed {
  std::shared_ptr<void> sources;  ///< Keeps alive what `ops` refer to, earlier stages included.
  EnqueueOps ops;
};

/// The sources, queue and runner that the copies of an InputStage share. Consumers pop through it,
/// so that the runner can track them.
template <class Value>
class Stage {
 public:
  using value_type = Value;

  Stage(std::shared_ptr<StageOutput<Value>> output, Feed feed, StartWithin start_within)
      : sources_(std::move(feed.sources)),
        output_(std::move(output)),
        runner_(*output_, std::move(feed.ops),
                {.queue_name = output_->name(), .start_within = start_within}) {}

  Result<Value> pop(const Wait& wait, PopKind kind = PopKind::loop) {
    note_consumer(kind);
    return throw_if_failed(output_->pop(wait));
  }
  /// Returns `result`, unless an error cancelled its pop: then it throws that error.
  template <class T>
  Result<T> throw_if_failed(Result<T>&& result) {
    if (result.status() == Status::cancelled) {
      if (const std::exception_ptr error = cause()) std::rethrow_exception(error);
    }
    return std::move(result);
  }
  /// The caller must throw it, as the error now counts as reported.
  [[nodiscard]] std::exception_ptr cause() noexcept {
    std::exception_ptr error = output_->cause();
    if (error) runner_.runner().note_error_thrown();
    return error;
  }
  void note_consumer(PopKind kind) noexcept { runner_.runner().note_consumer(kind); }

  // The rest of what a PopIterator asks of a queue.
  [[nodiscard]] std::size_t size() const noexcept { return output_->size(); }
  [[nodiscard]] bool is_closed() const noexcept { return output_->is_closed(); }
  [[nodiscard]] bool is_cancelled() const noexcept { return output_->is_cancelled(); }
  void close() noexcept { output_->close(); }
  void cancel(const std::exception_ptr& cause) noexcept { output_->cancel(cause); }

  [[nodiscard]] StageOutput<Value>& output() const noexcept { return *output_; }
  [[nodiscard]] QueueRunnerBase& runner() noexcept { return runner_; }

 private:
  struct StageRunner : QueueRunner<StageQueueBase> {
    using QueueRunner::QueueRunner;
    using QueueRunner::runner;
  };

  // Each may refer to those above it.
  std::shared_ptr<void> sources_;
  std::shared_ptr<StageOutput<Value>> output_;
  StageRunner runner_;
};

/// The library's way into an InputStage or an InputProducer, each a `Handle` to a Stage.
struct StageAccess {
  /// Makes a stage, and adds it to the runners and the report of the collection in `options`.
  template <class Handle, class Value = typename Handle::value_type>
  static Handle make(Collections& collections,
                     const std::type_identity_t<std::shared_ptr<StageOutput<Value>>>& output,
                     Feed feed, const auto& options) {
    auto stage = std::make_shared<Stage<Value>>(output, std::move(feed), options.start_within);
    add_queue_runner(collections, stage->runner(), options.collection);
    add_to_report(collections, options.collection, output);
    return Handle(std::move(stage));
  }

  static const auto& stage_of(const auto& handle) noexcept { return handle.stage_; }
};

}  // namespace sluice::detail
