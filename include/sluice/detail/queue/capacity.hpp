#pragma once

// The rules of size that both queues follow.

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>

namespace sluice::detail {

inline void check_capacity(std::size_t capacity, std::size_t most) {
  if (capacity >= 1 && capacity <= most) return;
  throw std::invalid_argument("sluice: this queue's capacity must be from 1 to " +
                              std::to_string(most) + ", not " + std::to_string(capacity));
}

/// The most spare cells that keep a queue within twice its capacity's memory, plus a constant.
[[nodiscard]] inline std::size_t affordable_spares(std::size_t capacity,
                                                   std::size_t cell_size) noexcept {
  constexpr std::size_t kNegligibleBytes = 1024;
  return std::max(capacity, kNegligibleBytes / cell_size);
}

}  // namespace sluice::detail
