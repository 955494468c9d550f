#pragma once

#include <cstddef>
#include <cstdint>

#include <sluice/platform/compiler.hpp>

namespace sluice::detail {

/// A shuffle queue's options, and the sizes that follow from them.
struct ShuffleShape {
  static constexpr std::size_t kMostCapacity = 25'000'000;

  /// Throws std::invalid_argument, naming the option at fault.
  [[nodiscard]] SLUICE_API static ShuffleShape checked(std::size_t capacity, std::size_t floor,
                                                       std::size_t shards, std::uint64_t seed,
                                                       std::size_t element_size);

  std::uint32_t capacity;
  std::uint32_t floor;
  std::uint32_t most_filled;  ///< The capacity, and spares for calls in flight.
  std::uint32_t slot_count;   ///< Those, and slack that keeps a free slot easy to find (SHUFFLE7).
  std::uint32_t
      length;  ///< Of the ring. It affects seeded orders, so it ignores the element's size.
  std::size_t shards;
  std::uint64_t seed;
};

}  // namespace sluice::detail
