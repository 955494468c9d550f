#pragma once

#include <array>
#include <cstddef>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A member that only takes up room. It has an initialiser so that clang does not call it unused.
template <std::size_t kBytes>
struct Gap {
  std::array<std::byte, kBytes> bytes{};
};

/// Keeps the members before it and after it on different cache lines. Unlike `alignas`, it asks
/// for no special alignment of the object that holds it.
using CacheLineGap = Gap<platform::tuned(platform::kCacheLine, 1)>;

}  // namespace sluice::detail
