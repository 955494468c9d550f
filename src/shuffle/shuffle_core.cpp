#include <algorithm>
#include <stdexcept>
#include <string>

#include <sluice/detail/queue/capacity.hpp>
#include <sluice/detail/shuffle/shuffle_core.hpp>

namespace sluice::detail {

constexpr std::size_t kCacheBytes = std::size_t{256} << 10;  // A small second-level cache.

ShuffleShape ShuffleShape::checked(std::size_t capacity, std::size_t floor, std::size_t shards,
                                   std::uint64_t seed, std::size_t element_size) {
  constexpr std::size_t kUsualSpare = SlotShards::kSlotsPerWord;  // What one batch may hold.
  constexpr std::size_t kQuickToSearch = 4096;
  static_assert(kLargestDraw <= kUsualSpare);
  static_assert(kMostCapacity + kMostCapacity / 8 + kMostCapacity / 64 <=
                ShuffleTail::SlotField::kMax);

  const auto refuse = [](const std::string& reason) {
    platform::throw_error(std::invalid_argument("sluice: a shuffle queue's " + reason));
  };
  check_capacity(capacity, std::min(kMostCapacity, most_cells(element_size)));
  if (floor >= capacity) {
    refuse("min_after_dequeue (" + std::to_string(floor) + ") must be below its capacity (" +
           std::to_string(capacity) + ")");
  }
  if (shards == 0) refuse("shards must be at least 1");

  const std::size_t spare = std::max(capacity / 8, kUsualSpare);
  const std::size_t most_filled =
      capacity + std::min(spare, affordable_spares(capacity, element_size));
  const std::size_t slack = capacity < kQuickToSearch ? 0 : capacity / 64;
  return {.capacity = static_cast<std::uint32_t>(capacity),
          .floor = static_cast<std::uint32_t>(floor),
          .most_filled = static_cast<std::uint32_t>(most_filled),
          .slot_count = static_cast<std::uint32_t>(most_filled + slack),
          .length = static_cast<std::uint32_t>(capacity + spare + slack),
          .shards = shards,
          .seed = seed};
}

std::size_t ShuffleCore::footprint(const Shape& shape, const StoragePlan& plan) noexcept {
  return plan.bytes_for_cells(shape.slot_count) +
         SlotShards::footprint(shape.slot_count, shape.shards, plan) +
         ShuffleRing::footprint(shape, plan);
}

ShuffleCore::ShuffleCore(const Shape& shape, Arena& arena) noexcept
    : cells_(arena, shape.slot_count),
      outgrows_cache_(shape.slot_count * (arena.plan().cell.size + sizeof(StampedWord)) >
                      kCacheBytes),
      shards_(shape.slot_count, shape.shards, arena),
      ring_(shape, arena) {}

}  // namespace sluice::detail
