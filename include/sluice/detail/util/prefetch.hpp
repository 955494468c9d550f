#pragma once

// Hints that `count` elements, from the `first` after `base` on, will soon be used. They may lie
// past the end of their array.

#include <algorithm>
#include <cstddef>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

enum class Intent { read, write };

template <Intent kIntent, class T>
SLUICE_FAST_PATH inline void prefetch_lines(const T* base, std::size_t first,
                                            std::size_t count) noexcept {
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kMostBytes = 16 * kLine;  // The hardware follows a longer stretch itself.
  for (std::size_t done = 0; done < std::min(count * sizeof(T), kMostBytes); done += kLine) {
    const std::size_t bytes = first * sizeof(T) + done;
    kIntent == Intent::read ? platform::prefetch_to_read(base, bytes)
                            : platform::prefetch_to_write(base, bytes);
  }
}

SLUICE_FAST_PATH inline void prefetch_to_read(const auto* base, std::size_t first,
                                              std::size_t count) noexcept {
  prefetch_lines<Intent::read>(base, first, count);
}

SLUICE_FAST_PATH inline void prefetch_to_write(const auto* base, std::size_t first,
                                               std::size_t count) noexcept {
  prefetch_lines<Intent::write>(base, first, count);
}

}  // namespace sluice::detail
