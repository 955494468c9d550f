#pragma once

// The part of the seam that is the same for every back end.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <limits>

namespace sluice::platform {

/// Words this far apart never share a cache line, nor a pair that is prefetched together.
inline constexpr std::size_t kCacheLine = 128;

using TimePoint = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
inline constexpr TimePoint kNever = TimePoint::max();

/// A count for unpark().
inline constexpr unsigned kEveryone = std::numeric_limits<int>::max();

}  // namespace sluice::platform
