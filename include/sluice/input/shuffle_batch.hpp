#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/input/batch.hpp>
#include <sluice/shuffle_queue.hpp>

namespace sluice {

/// As BatchOptions, except where noted.
struct ShuffleBatchOptions {
  std::size_t batch_size = 0;
  std::size_t num_threads = 1;
  /// Above the floor, and raised to a batch above it. Default: four batches above it.
  std::optional<std::size_t> capacity = std::nullopt;
  /// The floor: until the input ends, each item is drawn from among more than this many.
  std::size_t min_after_dequeue = 0;
  bool allow_smaller_final_batch = false;
  /// A seed makes the stage repeatable: the same batches on every run, whatever the timing.
  std::optional<std::uint64_t> seed = std::nullopt;
  std::string name{};
  std::string collection{kQueueRunners};
  std::optional<std::chrono::milliseconds> start_within = kDefaultStartWithin;
};

namespace detail {

BatchPlan plan_batches(const ShuffleBatchOptions& options, const char* function,
                       std::optional<std::size_t> joined);

/// A shuffle that timing cannot touch. What a draw from a shared buffer gives depends on how full
/// it happens to be; this one draws on the producers' side, always from a pool of the same size.
template <class T>
class SteadyShuffle {
 public:
  SteadyShuffle(std::size_t held, std::uint64_t seed)
      : pool_(std::make_unique<ShuffleQueue<T>>(ShuffleOptions{
            .capacity = held + 1, .min_after_dequeue = held, .seed = seed, .shards = 1})) {}

  /// What comes out as `items` go in; after the final ones, everything. Valid until the next call.
  std::vector<T>& exchange(std::vector<T>& items, bool is_final) {
    drawn_.clear();
    drawn_.reserve(items.size() + (is_final ? pool_->size() : 0));
    for (auto&& item : items) {
      static_cast<void>(pool_->try_push(static_cast<T&&>(item)));  // The last draw left room.
      if (Result<T> drawn = pool_->try_pop()) drawn_.push_back(*std::move(drawn));
    }
    if (is_final) {
      pool_->close();
      static_cast<void>(pool_->try_pop_many(std::back_inserter(drawn_), pool_->size()));
    }
    return drawn_;
  }

 private:
  std::unique_ptr<ShuffleQueue<T>> pool_;
  std::vector<T> drawn_;
};

template <class T>
Batches<T> make_shuffled_batches(Collections& collections, Sources<T> sources,
                                 const BatchPlan& plan, const ShuffleBatchOptions& options) {
  if (!options.seed) {
    auto conduit = std::make_shared<BatchConduit<ShuffleQueue<T>>>(
        plan, ShuffleOptions{.capacity = plan.capacity, .min_after_dequeue = plan.floor});
    EnqueueOps ops = feed_freely(std::move(sources), *conduit);
    return {collections, std::move(conduit), std::move(ops), options};
  }

  // The capacity is split between the pool and a queue of items that have been drawn from it.
  const std::size_t queued =
      std::clamp(plan.capacity / 4, plan.batch_size, plan.capacity - plan.floor);
  const std::size_t held = std::max(plan.capacity - queued, plan.batch_size - 1);
  auto conduit = std::make_shared<BatchConduit<FifoQueue<T>>>(plan, queued);
  EnqueueOps ops = feed_in_turn(std::move(sources),
                                [&out = *conduit, shuffle = SteadyShuffle<T>(held, *options.seed)](
                                    std::vector<T>& items, bool is_final) mutable {
                                  return out.put(shuffle.exchange(items, is_final));
                                });
  return {collections, std::move(conduit), std::move(ops), options};
}

}  // namespace detail

/// As batch(), through a shuffle buffer. When the input ends, all that is in the buffer comes out.
template <class Source>
Batches<detail::ItemOf<Source>> shuffle_batch(Collections& collections, Source&& source,
                                              const ShuffleBatchOptions& options) {
  const detail::BatchPlan plan = detail::plan_batches(options, "shuffle_batch", std::nullopt);
  return detail::make_shuffled_batches(
      collections, detail::copies_of(std::forward<Source>(source), plan), plan, options);
}

/// As shuffle_batch(), with a thread for each source. It ends when they all have.
template <class T>
Batches<T> shuffle_batch_join(Collections& collections, Sources<T> sources,
                              const ShuffleBatchOptions& options) {
  const detail::BatchPlan plan =
      detail::plan_batches(options, "shuffle_batch_join", sources.size());
  return detail::make_shuffled_batches(collections, std::move(sources), plan, options);
}

}  // namespace sluice
