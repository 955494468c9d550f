#pragma once

// Hints that move cache lines between cores. They change no value, and order nothing.

#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/platform/compiler.hpp>

namespace sluice::platform {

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
/// that the write stalls. AMD's Zen 4 does that. dirty_line() is the remedy.
[[nodiscard]] SLUICE_API bool shared_lines_stall_writes() noexcept;
/// Overrides that for the queues that are made from now on, so that any machine can test both ways.
SLUICE_API void assume_shared_lines_stall_writes(bool stall) noexcept;

/// Takes a writable byte's cache line out of every other core.
SLUICE_FAST_PATH inline void dirty_line([[maybe_unused]] const void* byte) noexcept {
#if defined(__GNUC__) && defined(__x86_64__)
  // Not fetch_or(0), which clang turns into a load.
  __asm__("lock or{b $0, (%0)| byte ptr [%0], 0}" : : "r"(byte) : "cc");
#endif
}

}  // namespace sluice::platform
