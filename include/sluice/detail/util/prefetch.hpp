#pragma once

// Hints that `count` elements, from the `first` after `base` on, will soon be used. They may lie
// past the end of their array.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

inline constexpr std::size_t kLineBytes = 64;
/// In bytes. The hardware prefetcher takes over on a longer stretch.
inline constexpr std::size_t kMostPrefetched = 32 * kLineBytes;

/// Whether a consumer should dirty the cache lines that it has read, so that the producer's core
/// loses its copy before the next lap. On some processors a shared copy stalls the next write. The
/// checker's memory has no lines.
[[nodiscard]] inline bool dirtying_lines_pays() noexcept {
  return platform::tuned(platform::shared_lines_stall_writes(), false);
}

/// For cells that are empty and still ours: writes to each cache line that ends in them.
template <class Cell>
SLUICE_FAST_PATH inline void dirty_lines(Cell* cells, std::size_t count) noexcept {
  if (sizeof(Cell) > 16 * kLineBytes) return;  // Much of it may never have been touched.
  auto* const bytes = static_cast<volatile unsigned char*>(static_cast<void*>(cells));
  const std::size_t end_of_first_line = ~std::bit_cast<std::uintptr_t>(cells) % kLineBytes;
  for (std::size_t at = end_of_first_line; at < count * sizeof(Cell); at += kLineBytes)
    bytes[at] = 0;
}

/// For one cell that is longer than a line, and may have been read only in part.
SLUICE_FAST_PATH inline void dirty_first_line(void* cell) noexcept {
  *static_cast<volatile unsigned char*>(cell) = 0;
}

enum class Intent { read, write };

template <Intent kIntent>
SLUICE_FAST_PATH inline void prefetch_lines(const void* base, std::size_t offset,
                                            std::size_t bytes) noexcept {
  const std::size_t end = offset + std::min(bytes, kMostPrefetched);
  for (; offset < end; offset += kLineBytes) {
    kIntent == Intent::read ? platform::prefetch_to_read(base, offset)
                            : platform::prefetch_to_write(base, offset);
  }
}

template <class T>
SLUICE_FAST_PATH inline void prefetch_to_read(const T* base, std::size_t first,
                                              std::size_t count) noexcept {
  prefetch_lines<Intent::read>(base, first * sizeof(T), count * sizeof(T));
}

template <class T>
SLUICE_FAST_PATH inline void prefetch_to_write(const T* base, std::size_t first,
                                               std::size_t count) noexcept {
  prefetch_lines<Intent::write>(base, first * sizeof(T), count * sizeof(T));
}

}  // namespace sluice::detail
