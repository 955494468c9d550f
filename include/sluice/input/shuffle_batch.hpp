#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/input/batch.hpp>
#include <sluice/input/detail/shuffle_buffer.hpp>
#include <sluice/platform/compiler.hpp>
#include <sluice/shuffle_queue.hpp>

namespace sluice {

/// The options of shuffle_batch() and shuffle_batch_join().
struct ShuffleBatchOptions {
  /// Items in a batch. It must be given, and positive.
  std::size_t batch_size = 0;
  /// As BatchOptions::num_threads.
  std::size_t num_threads = 1;
  /// How many items the buffer holds. It must exceed `min_after_dequeue`, and is raised to one
  /// batch above that. Default: four batches above it or, if it is not given, 16,384 items and at
  /// least eight batches.
  std::optional<std::size_t> capacity = std::nullopt;
  /// The floor: until the input ends, each item is drawn from among more than this many.
  /// Default: three quarters of what `capacity` and `capacity_bytes` allow.
  std::optional<std::size_t> min_after_dequeue = std::nullopt;
  /// False drops the items that are left over at the end.
  bool allow_smaller_final_batch = true;
  /// A seed makes the stage repeatable: the same batches on every run, whatever the timing.
  std::optional<std::uint64_t> seed = std::nullopt;
  /// What reports and errors call the stage. Default: the name of the function that makes it.
  std::string name{};
  /// The collection that its runner is added to.
  std::string collection{kQueueRunners};
  /// What happens if a consumer waits and nobody starts the stage.
  StartWithin start_within{};
  /// A second limit on the buffer, by item_bytes(). The floor and one batch always fit.
  /// Default: 512 MiB if neither a floor nor a capacity is given; otherwise none.
  std::optional<std::size_t> capacity_bytes = std::nullopt;
};

namespace detail {

SLUICE_API BatchPlan plan_batches(const ShuffleBatchOptions& options, const char* function,
                                  std::size_t item_size, bool items_are_measurable,
                                  std::optional<std::size_t> joined = std::nullopt);

template <class T>
Batches<T> make_shuffled_batches(Collections& collections, SourceList<T> sources,
                                 const BatchPlan& plan, const ShuffleBatchOptions& options) {
  if (options.min_after_dequeue && !options.seed) {
    auto queue = std::make_shared<BatchStageQueue<ShuffleQueue<T>>>(
        plan, ShuffleOptions{.capacity = plan.capacity, .min_after_dequeue = plan.floor});
    Feed feed = feed_directly(std::move(sources), *queue);
    return StageAccess::make<Batches<T>>(collections, queue, std::move(feed), options);
  }

  // The capacity is split between a shuffle buffer and a queue of the items drawn from it. The
  // buffer stays as full as it may, so it mixes even without a floor.
  const std::size_t queued =
      std::clamp(plan.capacity / 4, plan.batch_size, plan.capacity - plan.floor);
  const std::size_t held =
      std::max(plan.capacity - queued, options.min_after_dequeue ? plan.batch_size - 1 : 0);
  const bool counts_bytes = plan.bytes != kNoByteLimit;
  BatchPlan drawn = plan;
  drawn.capacity = queued;
  drawn.floor = 0;
  if (counts_bytes) drawn.bytes = plan.bytes / 4;
  ShuffleBuffer<T> buffer(plan.floor, held, plan.bytes - (counts_bytes ? drawn.bytes : 0),
                          options.seed ? *options.seed : platform::fresh_seed());

  auto queue = std::make_shared<BatchStageQueue<FifoQueue<T>>>(drawn, queued);
  auto deliver = [&out = *queue, buffer = std::move(buffer)](std::vector<T>& items,
                                                             bool is_final) mutable {
    return out.put(buffer.exchange(items, is_final));
  };
  Feed feed = options.seed ? feed_round_robin(std::move(sources), std::move(deliver))
                           : feed_serially(std::move(sources), std::move(deliver));
  return StageAccess::make<Batches<T>>(collections, queue, std::move(feed), options);
}

}  // namespace detail

/// As batch(), through a shuffle buffer. When the input ends, all that is in the buffer comes out.
///
/// Exceptions: std::invalid_argument, naming the option at fault.
template <class Source>
Batches<ItemOf<Source>> shuffle_batch(Collections& collections, Source&& source,
                                      const ShuffleBatchOptions& options) {
  using T = ItemOf<Source>;
  const detail::BatchPlan plan =
      detail::plan_batches(options, "shuffle_batch", sizeof(T), Measurable<T>);
  auto sources = detail::sources_for_threads(std::forward<Source>(source), plan.threads, plan.name);
  return detail::make_shuffled_batches(collections, std::move(sources), plan, options);
}

/// As shuffle_batch(), with a thread for each source. It ends when they all have.
template <class T>
Batches<T> shuffle_batch_join(Collections& collections, Sources<T> sources,
                              const ShuffleBatchOptions& options) {
  const detail::BatchPlan plan =
      detail::plan_batches(options, "shuffle_batch_join", sizeof(T), Measurable<T>, sources.size());
  return detail::make_shuffled_batches(collections, detail::release(sources), plan, options);
}

}  // namespace sluice
