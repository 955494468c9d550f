#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/input/detail/feed.hpp>
#include <sluice/input/detail/item_by_item_source.hpp>
#include <sluice/input/detail/item_stage_queue.hpp>
#include <sluice/input/input_stage.hpp>
#include <sluice/input/sources.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice {

/// The options of parallel_map().
struct MapOptions {
  /// How many threads run the function. Each has its own copy of it, and they share the source.
  std::size_t num_threads = 1;
  /// How many results its queue holds. It is also how many items the threads may run ahead of a
  /// slow one, or one each if that is more. Default: four for each thread, and at least 64.
  std::optional<std::size_t> capacity = std::nullopt;
  /// A second limit, in bytes as item_bytes() counts them. Half is for the queue, and half for the
  /// results that wait behind a slow item.
  std::optional<std::size_t> capacity_bytes = std::nullopt;
  /// What reports and errors call the stage. Default: the name of the function that makes it.
  std::string name{};
  /// The collection that its runner is added to.
  std::string collection{kQueueRunners};
  /// What happens if a consumer waits and nobody starts the stage.
  StartWithin start_within{};
};

namespace detail {

/// The options, checked and with the defaults filled in.
struct MapPlan {
  std::string name;
  std::size_t capacity;
  std::size_t queued_bytes;
  std::size_t read_ahead;
  InOrderPlan order;
};

/// Throws std::invalid_argument.
SLUICE_API MapPlan plan_map(const MapOptions& options, bool results_are_measurable);

template <class Source, class Function>
using MappedSource = TransformedSource<ItemByItemSource<TwoPhase<Source>>, Function>;

}  // namespace detail

/// The type of the items that `Function` makes of those of `Source`.
template <class Source, class Function>
using MappedItem = typename detail::MappedSource<Source, Function>::Item;

/// Passes each item of `source` (see sources.hpp) through `function`, on several threads, and
/// yields the results in the source's order. The first error in that order ends the stage, after
/// every result before it. `function` is as for transform_source().
///
/// The source is not copied, and is called by one thread at a time. It goes on while earlier items
/// are being mapped, so they must not be views that its next step invalidates.
///
/// Exceptions: std::invalid_argument, naming the option at fault.
template <class Source, class Function>
InputStage<MappedItem<Source, Function>> parallel_map(Collections& collections, Source&& source,
                                                      Function function,
                                                      const MapOptions& options = {}) {
  using Mapped = detail::MappedSource<Source, Function>;
  using T = typename Mapped::Item;
  detail::MapPlan plan = detail::plan_map(options, Measurable<T>);
  Mapped mapped({detail::as_two_phase(std::forward<Source>(source)), plan.read_ahead},
                std::move(function));
  auto sources = detail::sources_for_threads(std::move(mapped), options.num_threads, plan.name);

  auto queue = std::make_shared<detail::ItemStageQueue<T>>(plan.name, options.num_threads,
                                                           plan.capacity, plan.queued_bytes);
  detail::Feed feed = detail::feed_in_order(
      std::move(sources), plan.order,
      [&out = *queue](std::vector<T>& items, bool /*is_final*/) { return out.put(items); });
  return detail::StageAccess::make<InputStage<T>>(collections, queue, std::move(feed), options);
}

}  // namespace sluice
