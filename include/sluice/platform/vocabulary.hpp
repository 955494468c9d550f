#pragma once

// The types and constants that are the same for every back end.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <sluice/platform/compiler.hpp>  // IWYU pragma: export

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

}  // namespace sluice::platform
