#pragma once

// The part of the seam that is the same for every back end.

#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <sluice/platform/compiler.hpp>  // IWYU pragma: export

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#endif

namespace sluice::platform {

/// Words this far apart never share a cache line, nor a pair that is prefetched together.
inline constexpr std::size_t kCacheLine = 128;

using TimePoint = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
inline constexpr TimePoint kNever = TimePoint::max();

/// A count for unpark().
inline constexpr unsigned kEveryone = std::numeric_limits<int>::max();

/// What current_processor() says where the system does not tell.
inline constexpr std::uint32_t kUnknownProcessor = 0;

/// The high bits of a product with this depend on all the bits of the other factor.
inline constexpr std::uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;

/// Prefetches the cache line that lies `bytes` past `base`. The address need not be valid.
/// Inlined by force, or g++ finds that the function has no effect, and drops the call.
SLUICE_FAST_PATH inline void prefetch_to_read(const void* base, std::size_t bytes) noexcept {
  [[maybe_unused]] const auto* const line =
      std::bit_cast<const char*>(std::bit_cast<std::uintptr_t>(base) + bytes);
#if defined(__GNUC__) || defined(__clang__)
  __builtin_prefetch(line);
#elif defined(_M_X64) || defined(_M_IX86)
  _mm_prefetch(line, _MM_HINT_T0);
#endif
}

/// As prefetch_to_read(), for a line that is about to be written.
SLUICE_FAST_PATH inline void prefetch_to_write(const void* base, std::size_t bytes) noexcept {
  [[maybe_unused]] const auto* const line =
      std::bit_cast<const char*>(std::bit_cast<std::uintptr_t>(base) + bytes);
#if defined(__GNUC__) && defined(__x86_64__)
  // The builtin only reads, short of -mprfchw. The braces hold AT&T's syntax and Intel's.
  __asm__("prefetchw {(%0)|[%0]}" : : "r"(line));
#elif defined(__GNUC__) || defined(__clang__)
  __builtin_prefetch(line, 1);
#elif defined(_M_X64) || defined(_M_IX86)
  _m_prefetchw(line);
#endif
}

/// Whether prefetch_to_write() fails to help with a line that this core shares with another, so
/// that the write stalls. AMD's Zen 4 does that. take_line() is the remedy.
[[nodiscard]] SLUICE_API bool shared_lines_stall_writes() noexcept;
/// Overrides that for the queues that are made from now on, so that any machine can test both ways.
SLUICE_API void assume_shared_lines_stall_writes(bool stall) noexcept;

/// Takes a writable byte's cache line out of every other core. It is a hint: no value changes, and
/// nothing may count on it for order.
SLUICE_FAST_PATH inline void take_line([[maybe_unused]] const void* byte) noexcept {
#if defined(__GNUC__) && defined(__x86_64__)
  // Not fetch_or(0), which clang turns into a load.
  __asm__("lock or{b $0, (%0)| byte ptr [%0], 0}" : : "r"(byte) : "cc");
#endif
}

struct WideProduct {
  std::uint64_t high;
  std::uint64_t low;
};

/// Long multiplication with 32-bit digits.
[[nodiscard]] constexpr WideProduct multiply_by_halves(std::uint64_t a, std::uint64_t b) noexcept {
  constexpr std::uint64_t kHalf = 0xffff'ffff;
  const std::uint64_t first = (a >> 32) * (b & kHalf) + ((a & kHalf) * (b & kHalf) >> 32);
  const std::uint64_t second = (a & kHalf) * (b >> 32) + (first & kHalf);
  return {.high = (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), .low = a * b};
}

[[nodiscard]] constexpr WideProduct multiply_wide(std::uint64_t a, std::uint64_t b) noexcept {
#ifdef __SIZEOF_INT128__
  const auto product = __uint128_t{a} * b;
  return {static_cast<std::uint64_t>(product >> 64), static_cast<std::uint64_t>(product)};
#else
  return multiply_by_halves(a, b);
#endif
}

}  // namespace sluice::platform
