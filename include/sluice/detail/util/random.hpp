#pragma once

// Random numbers that depend on the seed alone. The standard distributions and std::shuffle differ
// from one standard library to the next.

#include <cstdint>
#include <iterator>
#include <ranges>

#include <sluice/platform/wide_multiply.hpp>

namespace sluice::detail {

/// SplitMix64 (Steele, Lea and Flood, 2014): one word of state, and every seed is a good one.
class Random {
 public:
  explicit constexpr Random(std::uint64_t seed) noexcept : state_(seed) {}

  constexpr std::uint64_t next() noexcept {
    std::uint64_t bits = state_ += kStep;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// As `count` calls of next().
  constexpr void skip(std::uint64_t count) noexcept { state_ += count * kStep; }

  /// Exactly uniform in [0, bound), for a positive bound, and nearly always without a division
  /// (Lemire, 2019).
  constexpr std::uint64_t below(std::uint64_t bound) noexcept {
    platform::WideProduct scaled = platform::multiply_wide(next(), bound);
    if (scaled.low < bound) [[unlikely]] {
      const std::uint64_t surplus = (0 - bound) % bound;
      while (scaled.low < surplus) scaled = platform::multiply_wide(next(), bound);
    }
    return scaled.high;
  }

  /// Puts `items` in an order chosen uniformly (Fisher and Yates).
  template <std::ranges::random_access_range Range>
    requires std::ranges::sized_range<Range>
  constexpr void shuffle(Range& items) {
    using Offset = std::ranges::range_difference_t<Range>;
    const auto first = std::ranges::begin(items);
    for (std::uint64_t left = std::ranges::size(items); left > 1; --left) {
      const std::uint64_t chosen = below(left);
      if (chosen == left - 1) continue;
      std::ranges::iter_swap(first + static_cast<Offset>(chosen),
                             first + static_cast<Offset>(left - 1));
    }
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;

  std::uint64_t state_;
};

}  // namespace sluice::detail
