#pragma once

#include <array>
#include <cstddef>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Keeps the members before it and after it on different cache lines. Unlike `alignas`, it asks
/// for no special alignment of the object that holds it.
using CacheLineGap = std::array<std::byte, platform::tuned(platform::kCacheLine, 1)>;

}  // namespace sluice::detail
