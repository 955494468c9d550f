#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/fifo_queue.hpp>
#include <sluice/input/detail/batch_stage_queue.hpp>
#include <sluice/input/detail/feed.hpp>
#include <sluice/input/input_stage.hpp>
#include <sluice/input/sources.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice {

/// A stage whose values are batches of `T`. None is empty.
template <class T>
using Batches = InputStage<std::vector<T>>;

/// The options of batch() and batch_join().
struct BatchOptions {
  /// Items in a batch. It must be given, and positive.
  std::size_t batch_size = 0;
  /// How many threads call the source. Each item still comes once. Leave it at 1 for the `_join`
  /// functions, which have a thread for each source.
  std::size_t num_threads = 1;
  /// How many items its queue holds, raised to one batch if it is less. Default: four batches, and
  /// at least 32 items.
  std::optional<std::size_t> capacity = std::nullopt;
  /// False drops the items that are left over at the end.
  bool allow_smaller_final_batch = true;
  /// Gives the same batches on every run, by making the threads call their sources in turn.
  bool repeatable = false;
  /// What reports and errors call the stage. Default: the name of the function that makes it.
  std::string name{};
  /// The collection that its runner is added to.
  std::string collection{kQueueRunners};
  /// What happens if a consumer waits and nobody starts the stage.
  StartWithin start_within{};
  /// A second limit on its queue, in bytes as item_bytes() counts them. One batch always fits.
  std::optional<std::size_t> capacity_bytes = std::nullopt;
};

namespace detail {

/// `joined` is the number of sources of a `_join` form. Throws std::invalid_argument.
SLUICE_API BatchPlan plan_batches(const BatchOptions& options, const char* function,
                                  bool items_are_measurable,
                                  std::optional<std::size_t> joined = std::nullopt,
                                  std::size_t floor = 0);

template <class T>
Batches<T> make_batches(Collections& collections, SourceList<T> sources, const BatchPlan& plan,
                        const BatchOptions& options) {
  auto queue = std::make_shared<BatchStageQueue<FifoQueue<T>>>(plan, plan.capacity);
  const auto deliver = [&out = *queue](std::vector<T>& items, bool /*is_final*/) {
    return out.put(items);
  };
  Feed feed = options.repeatable && plan.threads > 1 ? feed_round_robin(std::move(sources), deliver)
                                                     : feed_directly(std::move(sources), *queue);
  return StageAccess::make<Batches<T>>(collections, queue, std::move(feed), options);
}

}  // namespace detail

/// Gathers the items of `source` (see sources.hpp) into batches. One thread keeps their order;
/// several deliver each item once. Its runner is added to the collection, to be started from there.
///
/// Exceptions: std::invalid_argument, naming the option at fault.
template <class Source>
Batches<ItemOf<Source>> batch(Collections& collections, Source&& source,
                              const BatchOptions& options) {
  const detail::BatchPlan plan = detail::plan_batches(options, "batch", Measurable<ItemOf<Source>>);
  auto sources = detail::sources_for_threads(std::forward<Source>(source), plan.threads, plan.name);
  return detail::make_batches(collections, std::move(sources), plan, options);
}

/// As batch(), with a thread for each source. It ends when they all have.
template <class T>
Batches<T> batch_join(Collections& collections, Sources<T> sources, const BatchOptions& options) {
  const detail::BatchPlan plan =
      detail::plan_batches(options, "batch_join", Measurable<T>, sources.size());
  return detail::make_batches(collections, detail::release(sources), plan, options);
}

}  // namespace sluice
