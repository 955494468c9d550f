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
#include <sluice/input/detail/steady_shuffle.hpp>
#include <sluice/platform/compiler.hpp>
#include <sluice/shuffle_queue.hpp>

namespace sluice {

/// As BatchOptions, except where noted.
struct ShuffleBatchOptions {
  /// Items in a batch. It must be given, and positive.
  std::size_t batch_size = 0;
  /// As BatchOptions::num_threads.
  std::size_t num_threads = 1;
  /// Above the floor, and raised to a batch above it. Default: four batches above it or,
  /// without a floor, 16,384 items and at least eight batches.
  std::optional<std::size_t> capacity = std::nullopt;
  /// The floor: until the input ends, each item is drawn from among more than this many.
  /// Default: three quarters of what `capacity` and `capacity_bytes` allow.
  std::optional<std::size_t> min_after_dequeue = std::nullopt;
  /// False drops the items that are left over at the end.
  bool allow_smaller_final_batch = true;
  /// A seed makes the stage repeatable: the same batches on every run, whatever the timing.
  std::optional<std::uint64_t> seed = std::nullopt;
  /// In reports and errors. Default: the function's.
  std::string name{};
  /// The collection that its runner is added to.
  std::string collection{kQueueRunners};
  /// What is done if a consumer waits and nobody starts the stage.
  StartWithin start_within{};
  /// A second limit on its buffer, by item_bytes(). The floor and a batch fit whatever their size.
  /// Default: 512 MiB if neither a floor nor a capacity is given; otherwise none.
  std::optional<std::size_t> capacity_bytes = std::nullopt;
};

namespace detail {

SLUICE_API BatchPlan plan_batches(const ShuffleBatchOptions& options, const char* function,
                                  std::size_t item_size, bool items_are_measurable,
                                  std::optional<std::size_t> joined = std::nullopt);

template <class T>
Batches<T> make_shuffled_batches(Collections& collections, Sources<T> sources,
                                 const BatchPlan& plan, const ShuffleBatchOptions& options) {
  if (options.min_after_dequeue && !options.seed) {
    auto conduit = std::make_shared<BatchConduit<ShuffleQueue<T>>>(
        plan, ShuffleOptions{.capacity = plan.capacity, .min_after_dequeue = plan.floor});
    Feed feed = feed_freely(std::move(sources), *conduit);
    return {collections, std::move(conduit), std::move(feed), options};
  }

  // The capacity is split between the pool and a queue of items that have been drawn from it.
  // The pool stays as full as it may, so it mixes without a floor.
  const std::size_t queued =
      std::clamp(plan.capacity / 4, plan.batch_size, plan.capacity - plan.floor);
  const std::size_t held =
      std::max(plan.capacity - queued, options.min_after_dequeue ? plan.batch_size - 1 : 0);
  const bool counts_bytes = plan.bytes != kNoByteLimit;
  BatchPlan drawn = plan;
  drawn.capacity = queued;
  drawn.floor = 0;
  if (counts_bytes) drawn.bytes = plan.bytes / 4;
  SteadyShuffle<T> pool(plan.floor, held, plan.bytes - (counts_bytes ? drawn.bytes : 0),
                        options.seed ? *options.seed : platform::fresh_seed());

  auto conduit = std::make_shared<BatchConduit<FifoQueue<T>>>(drawn, queued);
  auto deliver = [&out = *conduit, pool = std::move(pool)](std::vector<T>& items,
                                                           bool is_final) mutable {
    return out.put(pool.exchange(items, is_final));
  };
  Feed feed = options.seed ? feed_in_turn(std::move(sources), std::move(deliver))
                           : feed_through(std::move(sources), std::move(deliver));
  return {collections, std::move(conduit), std::move(feed), options};
}

}  // namespace detail

/// As batch(), through a shuffle buffer. When the input ends, all that is in the buffer comes out.
template <class Source>
Batches<detail::ItemOf<Source>> shuffle_batch(Collections& collections, Source&& source,
                                              const ShuffleBatchOptions& options) {
  using T = detail::ItemOf<Source>;
  const detail::BatchPlan plan =
      detail::plan_batches(options, "shuffle_batch", sizeof(T), Measurable<T>);
  auto sources = detail::copies_of(std::forward<Source>(source), plan.threads, plan.name);
  return detail::make_shuffled_batches(collections, std::move(sources), plan, options);
}

/// As shuffle_batch(), with a thread for each source. It ends when they all have.
template <class T>
Batches<T> shuffle_batch_join(Collections& collections, Sources<T> sources,
                              const ShuffleBatchOptions& options) {
  const detail::BatchPlan plan =
      detail::plan_batches(options, "shuffle_batch_join", sizeof(T), Measurable<T>, sources.size());
  return detail::make_shuffled_batches(collections, std::move(sources), plan, options);
}

}  // namespace sluice
