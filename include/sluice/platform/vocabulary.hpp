#pragma once

// The part of the seam that is the same for every back end.

#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>

// The queues' quick paths lose a third of their speed to a call, yet are too long for a compiler to
// inline unasked. Debug builds keep the calls.
#ifdef __OPTIMIZE__
#define SLUICE_FAST_PATH [[gnu::always_inline]]
#else
#define SLUICE_FAST_PATH
#endif

// A slow path is kept out of its callers; a cold one is also out of the way.
#define SLUICE_SLOW_PATH [[gnu::noinline]]
#define SLUICE_COLD_PATH [[gnu::cold, gnu::noinline]]

#define SLUICE_PRAGMA(text) _Pragma(#text)
#define SLUICE_UNROLL(times) SLUICE_PRAGMA(GCC unroll times)

namespace sluice::platform {

/// Words this far apart never share a cache line, nor a pair that is prefetched together.
inline constexpr std::size_t kCacheLine = 128;

using TimePoint = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
inline constexpr TimePoint kNever = TimePoint::max();

/// A count for unpark().
inline constexpr unsigned kEveryone = std::numeric_limits<int>::max();

/// Starts the cache line so many `bytes` past `base` on its way here. It need not exist.
inline void prefetch_to_read(const void* base, std::size_t bytes) noexcept {
  __builtin_prefetch(std::bit_cast<const char*>(std::bit_cast<std::uintptr_t>(base) + bytes));
}

/// Likewise, ready to be written.
inline void prefetch_to_write(const void* base, std::size_t bytes) noexcept {
  const auto* const line = std::bit_cast<const char*>(std::bit_cast<std::uintptr_t>(base) + bytes);
#if defined(__x86_64__)
  asm("prefetchw %a0" : : "p"(line));  // The builtin only reads, short of -mprfchw.
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace sluice::platform
