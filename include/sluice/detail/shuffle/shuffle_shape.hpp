#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include <sluice/detail/queue/capacity.hpp>
#include <sluice/detail/shuffle/draw_plan.hpp>
#include <sluice/detail/shuffle/shuffle_words.hpp>
#include <sluice/detail/shuffle/slot_shards.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice::detail {

struct ShuffleShape {
  static constexpr std::size_t kMostCapacity = 25'000'000;

  /// Throws std::invalid_argument, naming the option at fault.
  [[nodiscard]] static ShuffleShape checked(std::size_t capacity, std::size_t floor,
                                            std::size_t shards, std::size_t element_size);

  std::uint32_t capacity;
  std::uint32_t floor;
  std::uint32_t most_filled;  ///< The capacity, and spares for calls in flight.
  std::uint32_t slots;        ///< Those, and slack that keeps a free one easy to find (S7).
  std::uint32_t length;  ///< Of the ring. It affects the draws, so the element's size must not.
  std::size_t shards;
};

inline ShuffleShape ShuffleShape::checked(std::size_t capacity, std::size_t floor,
                                          std::size_t shards, std::size_t element_size) {
  constexpr std::size_t kUsualSpare = SlotShards::kSlotsPerWord;  // What one batch may hold.
  constexpr std::size_t kQuickToSearch = 4096;
  static_assert(kLargestDraw <= kUsualSpare);
  static_assert(kMostCapacity + kMostCapacity / 8 + kMostCapacity / 64 < std::size_t{1}
                                                                             << kSlotBits);

  const auto refuse = [](const std::string& reason) {
    platform::throw_error(std::invalid_argument("sluice: a shuffle queue's " + reason));
  };
  check_capacity(capacity, kMostCapacity);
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
          .slots = static_cast<std::uint32_t>(most_filled + slack),
          .length = static_cast<std::uint32_t>(capacity + spare + slack),
          .shards = shards};
}

}  // namespace sluice::detail
