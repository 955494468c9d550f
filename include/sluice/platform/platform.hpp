#pragma once

// The seam. Every atomic, thread, sleep and clock reading in sluice comes from sluice::platform, so
// that the model checker can compile the shipped code against a back end of its own.

#if __cplusplus < 202002L
#error "sluice needs C++20: compile with -std=c++20 or later"
#endif

#ifdef SLUICE_PLATFORM_BACKEND
#include SLUICE_PLATFORM_BACKEND  // IWYU pragma: export
#else
#include <sluice/platform/native.hpp>  // IWYU pragma: export
#endif

namespace sluice::platform {

/// A wait without end never reads the clock.
[[nodiscard]] inline bool has_passed(TimePoint deadline) noexcept {
  return deadline != kNever && now() >= deadline;
}

}  // namespace sluice::platform
