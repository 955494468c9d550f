#pragma once

// Hints that `count` elements, from the `first` after `base` on, will soon be used. They may lie
// past the end of their array.

#include <algorithm>
#include <cstddef>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

inline constexpr std::size_t kLineBytes = 64;
/// In bytes. The hardware follows a longer stretch itself.
inline constexpr std::size_t kMostPrefetched = 16 * kLineBytes;

/// Whether a consumer should write to the lines that it has read, so that the producer's core
/// loses its copy before the next lap. The checker's memory has no lines.
[[nodiscard]] inline bool takes_used_lines() noexcept {
  return platform::tuned(platform::shared_lines_stall_writes(), false);
}

enum class Intent { read, write };

template <Intent kIntent, class T>
SLUICE_FAST_PATH inline void prefetch_lines(const T* base, std::size_t first,
                                            std::size_t count) noexcept {
  const std::size_t length = std::min(count * sizeof(T), kMostPrefetched);
  for (std::size_t done = 0; done < length; done += kLineBytes) {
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
