#pragma once

// The seam. Every atomic, thread, sleep and clock reading in sluice comes from sluice::platform, so
// that the model checker can compile the shipped code against a back end of its own.

#include <cstddef>
#include <cstdint>
#include <version>

#include <sluice/platform/cache_hints.hpp>  // IWYU pragma: export
#include <sluice/platform/compiler.hpp>     // IWYU pragma: export

#if defined(_LIBCPP_VERSION) && !defined(__cpp_lib_jthread)
// A missing file ends the compilation at once, where an #error would be buried under others.
#include "sluice needs std::stop_token: with this libc++, compile with -fexperimental-library"
#endif

#ifdef SLUICE_PLATFORM_BACKEND
#include SLUICE_PLATFORM_BACKEND  // IWYU pragma: export
#else
#include <sluice/platform/native.hpp>  // IWYU pragma: export
#endif

namespace sluice::platform {

/// It does not read the clock for kNever.
[[nodiscard]] inline bool has_passed(TimePoint deadline) noexcept {
  return deadline != kNever && now() >= deadline;
}

/// A word in which the calling thread keeps a hint, one for each `Tag`. It starts as zero. Now and
/// then threads share one, so only speed may depend on it. Unlike a thread_local it never
/// allocates.
template <class Tag>
[[nodiscard]] Atomic<std::uint64_t>& thread_hint() noexcept {
  constexpr std::size_t kHints = tuned(64U, 8U);
  struct Hints {
    struct alignas(64) {
      Atomic<std::uint64_t> word{0};
    } of_thread[kHints];
  };
  return immortal<Hints>().of_thread[thread_number() % kHints].word;
}

}  // namespace sluice::platform
