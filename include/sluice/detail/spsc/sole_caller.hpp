#pragma once

#include <cstdio>
#include <cstdlib>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Marks a call that only one thread may be making. Unless NDEBUG is defined, a call that finds the
/// mark there already aborts. It uses no read-modify-write, so an overlap of a few instructions may
/// go unnoticed.
class SoleCaller {
 public:
  SLUICE_FAST_PATH SoleCaller(platform::Atomic<bool>& mark, const char* role) noexcept
      : mark_(mark) {
    if constexpr (kChecks) {
      if (mark_.load(std::memory_order_relaxed)) report(role);
      mark_.store(true, std::memory_order_relaxed);
    }
  }
  SLUICE_FAST_PATH ~SoleCaller() {
    if constexpr (kChecks) mark_.store(false, std::memory_order_relaxed);
  }
  SoleCaller(const SoleCaller&) = delete;
  SoleCaller& operator=(const SoleCaller&) = delete;

 private:
#ifdef NDEBUG
  static constexpr bool kChecks = false;
#else
  static constexpr bool kChecks = platform::tuned(true, false);
#endif

  [[noreturn]] SLUICE_COLD_PATH static void report(const char* role) noexcept {
    std::fprintf(stderr, "sluice: an SpscQueue has a second %s; use a FifoQueue\n", role);
    std::abort();
  }

  platform::Atomic<bool>& mark_;
};

}  // namespace sluice::detail
