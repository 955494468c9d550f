#include <algorithm>

#include <sluice/input/parallel_map.hpp>

#include "options.hpp"

namespace sluice::detail {

MapPlan plan_map(const MapOptions& options, bool results_are_measurable) {
  constexpr std::size_t kDefaultItems = 64;
  constexpr std::size_t kDefaultItemsAThread = 4;
  constexpr std::size_t kMostReadAhead = 32;

  const std::string name = options.name.empty() ? "parallel_map" : options.name;
  require_thread_count(name, options.num_threads);
  require_of(name, options.capacity != 0, "capacity must be positive");
  const std::size_t capacity = options.capacity.value_or(
      std::max(kDefaultItems, kDefaultItemsAThread * options.num_threads));
  const std::size_t bytes =
      checked_byte_limit(name, options.capacity_bytes, results_are_measurable);
  const std::size_t half = bytes == kNoByteLimit ? bytes : bytes - bytes / 2;
  return {.name = name,
          .capacity = capacity,
          .queued_bytes = half,
          .read_ahead = options.capacity_bytes ? 1 : std::min(capacity, kMostReadAhead),
          .order = {.choice = SourceChoice::own,
                    .window = std::max(capacity, options.num_threads),
                    .buffered_bytes = half}};
}

}  // namespace sluice::detail
