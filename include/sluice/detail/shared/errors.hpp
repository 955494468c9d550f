#pragma once

// The exceptions of a SharedQueue's inline calls, which are thrown out of line.

#include <cstddef>

#include <sluice/platform/compiler.hpp>

namespace sluice::detail::shared {

[[noreturn]] SLUICE_API void refuse_another_peer();
[[noreturn]] SLUICE_API void refuse_inherited_commit();
[[noreturn]] SLUICE_API void refuse_length(std::size_t size, std::size_t limit, const char* of);

inline void check_length(std::size_t size, std::size_t limit, const char* of) {
  if (size > limit) [[unlikely]]
    refuse_length(size, limit, of);
}

}  // namespace sluice::detail::shared
