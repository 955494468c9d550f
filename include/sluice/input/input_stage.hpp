#pragma once

#include <chrono>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include <sluice/input/detail/conduit.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/pop_iterator.hpp>
#include <sluice/queue_runner.hpp>
#include <sluice/runner_collection.hpp>

namespace sluice {

namespace detail {

/// What fills a stage's queue.
struct Feed {
  std::shared_ptr<void> sources;  ///< What `ops` refer to, earlier stages included.
  EnqueueOps ops;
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
  using value_type = Value;

  /// Not for users: see string_input_producer() and batch().
  template <class Options>
  InputStage(Collections& collections, std::shared_ptr<detail::Outlet<Value>> outlet,
             detail::Feed feed, const Options& options)
      : parts_(std::make_shared<Parts>(std::move(outlet), std::move(feed), options.start_within)) {
    add_queue_runner(collections, parts_->runner, options.collection);
    detail::add_to_report(collections, options.collection, parts_->outlet);
  }

  /// The next value, waiting for it.
  ///
  /// Returns:    the value; `closed` at the end; `cancelled` after a plain stop; or `timeout` or
  ///             `stopped`, with nothing lost.
  /// Exceptions: the error that broke this stage or any other, once what is stored has been taken.
  Result<Value> pop(const Wait& wait = {}) const { return parts_->outlet->pop(wait); }

  /// `for (auto value : stage)` pops until the end. A plain stop is thrown as a StatusError.
  [[nodiscard]] auto begin() const {
    return detail::PopIterator<detail::Outlet<Value>>(*parts_->outlet);
  }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

  /// As a queue's items(): gives each pop `wait`, and throws a StatusError when that ends.
  [[nodiscard]] auto items(const Wait& wait) const {
    return std::ranges::subrange(detail::PopIterator<detail::Outlet<Value>>(*parts_->outlet, wait),
                                 end());
  }

  [[nodiscard]] StageStats stats() const { return parts_->outlet->stats(); }
  [[nodiscard]] QueueRunnerBase& runner() const noexcept { return parts_->runner; }

 private:
  template <class T>
  friend class InputProducer;

  struct Parts {
    Parts(std::shared_ptr<detail::Outlet<Value>> queue, detail::Feed feed,
          std::optional<std::chrono::milliseconds> start_within)
        : sources(std::move(feed.sources)),
          outlet(std::move(queue)),
          runner(*outlet, std::move(feed.ops),
                 {.queue_name = outlet->name(), .start_within = start_within}) {}

    // Each may refer to those above it.
    std::shared_ptr<void> sources;
    std::shared_ptr<detail::Outlet<Value>> outlet;
    QueueRunner<detail::Conduit> runner;
  };

  std::shared_ptr<Parts> parts_;
};

}  // namespace sluice
