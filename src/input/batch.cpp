#include <algorithm>
#include <limits>

#include <sluice/input/batch.hpp>
#include <sluice/input/shuffle_batch.hpp>

#include "options.hpp"

namespace sluice::detail {

BatchPlan plan_batches(const BatchOptions& options, const char* function, bool items_are_measurable,
                       std::optional<std::size_t> joined, std::size_t floor) {
  constexpr std::size_t kDefaultBatches = 4;
  constexpr std::size_t kDefaultItems = 32;
  constexpr std::size_t kMostItems = std::numeric_limits<std::size_t>::max() / 8;  // No overflow.

  const std::string name = options.name.empty() ? function : options.name;
  const auto require = [&](bool condition, const char* what) { require_of(name, condition, what); };
  require(options.batch_size != 0, "batch_size must be positive");
  require(options.batch_size <= kMostItems, "batch_size is impossibly large");
  require(floor <= kMostItems, "min_after_dequeue is impossibly large");
  require_thread_count(name, options.num_threads);
  require(joined != 0, "there must be at least one source");
  require(!joined || options.num_threads == 1, "num_threads does not apply; each source has one");
  require(options.capacity != 0, "capacity must be positive");
  require(!options.capacity || *options.capacity > floor, "capacity must exceed min_after_dequeue");

  const std::size_t capacity = options.capacity.value_or(
      floor + std::max(kDefaultBatches * options.batch_size, kDefaultItems));
  return {.name = name,
          .threads = joined.value_or(options.num_threads),
          .batch_size = options.batch_size,
          .allow_smaller_final_batch = options.allow_smaller_final_batch,
          .capacity = std::max(capacity, floor + options.batch_size),
          .floor = floor,
          .bytes = checked_byte_limit(name, options.capacity_bytes, items_are_measurable)};
}

BatchPlan plan_batches(const ShuffleBatchOptions& options, const char* function,
                       std::size_t item_size, bool items_are_measurable,
                       std::optional<std::size_t> joined) {
  constexpr std::size_t kMixingItems = 1 << 14;
  constexpr std::size_t kMixingBatches = 8;
  constexpr std::size_t kMixingBytes = std::size_t{512} << 20;

  BatchPlan plan =
      plan_batches({.batch_size = options.batch_size,
                    .num_threads = options.num_threads,
                    .capacity = options.capacity,
                    .allow_smaller_final_batch = options.allow_smaller_final_batch,
                    .name = options.name,
                    .capacity_bytes = options.capacity_bytes},
                   function, items_are_measurable, joined, options.min_after_dequeue.value_or(0));
  if (options.min_after_dequeue) return plan;

  if (!options.capacity) {
    const std::size_t bytes = options.capacity_bytes.value_or(kMixingBytes);
    if (items_are_measurable) plan.bytes = bytes;
    plan.capacity =
        std::min(std::max(kMixingItems, kMixingBatches * plan.batch_size), bytes / item_size);
  }
  // Room for one batch alone would leave nothing to mix it with.
  if (plan.capacity <= plan.batch_size) plan.capacity = 2 * plan.batch_size;
  return plan;
}

}  // namespace sluice::detail
