#pragma once

// The rules of size that the bounded queues follow.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <sluice/platform/compiler.hpp>

namespace sluice::detail {

/// Throws std::invalid_argument unless `capacity` is from 1 to `most`.
SLUICE_API void check_capacity(std::size_t capacity, std::size_t most);

/// How many cells of this size could fit in any machine: 64 TiB, or a quarter of all addresses.
[[nodiscard]] constexpr std::size_t most_cells(std::size_t cell_size) noexcept {
  constexpr std::uint64_t kAddressable = std::numeric_limits<std::size_t>::max() / 4;
  return static_cast<std::size_t>(std::min(kAddressable, std::uint64_t{1} << 46) / cell_size);
}

/// The most spare cells that keep a queue within twice its capacity's memory, plus a constant.
[[nodiscard]] constexpr std::size_t affordable_spares(std::size_t capacity,
                                                      std::size_t cell_size) noexcept {
  constexpr std::size_t kNegligibleBytes = 1024;
  constexpr std::size_t kMostPerElement = 8;  // A queue for one reply needs few spares.
  const std::size_t negligible = kNegligibleBytes / cell_size;
  return capacity >= negligible ? capacity : std::min(negligible, kMostPerElement * capacity);
}

/// The most cells that one call may hold at a time, and so keep if its thread is suspended.
[[nodiscard]] constexpr std::size_t largest_hold(std::size_t capacity) noexcept {
  return std::clamp<std::size_t>(capacity / 8, 1, 64);
}

}  // namespace sluice::detail
