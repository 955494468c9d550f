#pragma once

// Moving elements into and out of adjacent cells: as one block, where that is all the same to them.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/prefetch.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

template <class T>
concept MovesAsBytes =
    std::is_trivially_copyable_v<T> && std::is_trivially_copy_constructible_v<T> &&
    sizeof(platform::Cell<T>) == sizeof(T);

/// Fills the cells from the front of an offer.
template <class T>
SLUICE_FAST_PATH inline void store_run(auto offer, platform::Cell<T>* cells,
                                       std::size_t count) noexcept {
  if constexpr (MovesAsBytes<T>) {
    if (count != 1)
      return void(std::memcpy(static_cast<void*>(cells), offer.elements, count * sizeof(T)));
  }
  for (std::size_t i = 0; i < count; ++i) offer.store(i, cells[i]);
}

/// Undoes that, from the `first` on.
template <class T>
SLUICE_COLD_PATH void take_back_run(auto offer, platform::Cell<T>* cells, std::size_t count,
                                    std::size_t first = 0) noexcept {
  for (std::size_t i = first; i < count; ++i) offer.take_back(i, cells[i]);
}

/// Empties the cells into a sink.
template <class T>
SLUICE_FAST_PATH inline void drain_run(platform::Cell<T>* cells, std::size_t count,
                                       Sink<T> auto& sink) noexcept {
  if constexpr (MovesAsBytes<T> && requires(const T* block) { sink.take_block(block, count); }) {
    if (count > 1) return sink.take_block(&cells->get(), count);
  }
  for (std::size_t i = 0; i < count; ++i) {
    sink(std::move(cells[i].get()));
    cells[i].destroy();
  }
}

/// For cells that are empty and still ours: writes to each cache line that ends in them.
template <class T>
SLUICE_FAST_PATH inline void take_lines(platform::Cell<T>* cells, std::size_t count) noexcept {
  if (sizeof(T) > kMostPrefetched) return;  // Much of such an element may never have been touched.
  auto* const bytes = static_cast<volatile unsigned char*>(static_cast<void*>(cells));
  const std::size_t first = ~std::bit_cast<std::uintptr_t>(cells) % kLineBytes;
  for (std::size_t at = first; at < count * sizeof(*cells); at += kLineBytes) bytes[at] = 0;
}

}  // namespace sluice::detail
