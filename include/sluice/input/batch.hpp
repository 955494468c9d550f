#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <sluice/fifo_queue.hpp>
#include <sluice/input/detail/batch_conduit.hpp>
#include <sluice/input/detail/feeders.hpp>
#include <sluice/input/input_stage.hpp>
#include <sluice/input/sources.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice {

/// A stage whose values are batches of `T`. None is empty.
template <class T>
using Batches = InputStage<std::vector<T>>;

struct BatchOptions {
  std::size_t batch_size = 0;
  /// Each thread has its own copy of the source. The `_join` forms have a thread for each instead.
  std::size_t num_threads = 1;
  /// In items, and raised to a batch if below. Default: four batches, and at least 32 items.
  std::optional<std::size_t> capacity = std::nullopt;
  /// Otherwise the items that are left over at the end are dropped.
  bool allow_smaller_final_batch = false;
  /// The same batches on every run: the threads call their sources in turn.
  bool repeatable = false;
  std::string name{};  ///< In reports and errors. Default: the function's.
  std::string collection{kQueueRunners};
  std::optional<std::chrono::milliseconds> start_within = kDefaultStartWithin;  ///< As a runner's.
};

namespace detail {

/// `joined` is the number of sources of a `_join` form. Throws std::invalid_argument.
SLUICE_API BatchPlan plan_batches(const BatchOptions& options, const char* function,
                                  std::optional<std::size_t> joined, std::size_t floor = 0);

template <class Source>
Sources<ItemOf<Source>> copies_of(Source&& source, const BatchPlan& plan) {
  auto original = two_part(std::forward<Source>(source));
  Sources<ItemOf<Source>> sources;
  if constexpr (std::copy_constructible<decltype(original)>) {
    while (sources.size() + 1 < plan.threads) sources.add(original);
  } else if (plan.threads > 1) {
    throw std::invalid_argument("sluice: " + plan.name +
                                ": a source that cannot be copied needs num_threads = 1");
  }
  sources.add(std::move(original));
  return sources;
}

template <class T>
Batches<T> make_batches(Collections& collections, Sources<T> sources, const BatchPlan& plan,
                        const BatchOptions& options) {
  auto conduit = std::make_shared<BatchConduit<FifoQueue<T>>>(plan, plan.capacity);
  const auto deliver = [&out = *conduit](std::vector<T>& items, bool /*is_final*/) {
    return out.put(items);
  };
  Feed feed = options.repeatable && plan.threads > 1 ? feed_in_turn(std::move(sources), deliver)
                                                     : feed_freely(std::move(sources), *conduit);
  return {collections, std::move(conduit), std::move(feed), options};
}

}  // namespace detail

/// Gathers the items of `source` (see sources.hpp) into batches. One thread keeps their order;
/// several deliver each item once. Its runner is added to the collection, to be started from there.
///
/// Exceptions: std::invalid_argument, naming the option at fault.
template <class Source>
Batches<detail::ItemOf<Source>> batch(Collections& collections, Source&& source,
                                      const BatchOptions& options) {
  const detail::BatchPlan plan = detail::plan_batches(options, "batch", std::nullopt);
  return detail::make_batches(collections, detail::copies_of(std::forward<Source>(source), plan),
                              plan, options);
}

/// As batch(), with a thread for each source. It ends when they all have.
template <class T>
Batches<T> batch_join(Collections& collections, Sources<T> sources, const BatchOptions& options) {
  const detail::BatchPlan plan = detail::plan_batches(options, "batch_join", sources.size());
  return detail::make_batches(collections, std::move(sources), plan, options);
}

}  // namespace sluice
