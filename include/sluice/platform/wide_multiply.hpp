#pragma once

#include <cstdint>

namespace sluice::platform {

struct WideProduct {
  std::uint64_t high;
  std::uint64_t low;
};

/// Long multiplication with 32-bit digits.
[[nodiscard]] constexpr WideProduct multiply_by_halves(std::uint64_t a, std::uint64_t b) noexcept {
  constexpr std::uint64_t kHalf = 0xffff'ffff;
  const std::uint64_t first = (a >> 32) * (b & kHalf) + ((a & kHalf) * (b & kHalf) >> 32);
  const std::uint64_t second = (a & kHalf) * (b >> 32) + (first & kHalf);
  return {.high = (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), .low = a * b};
}

[[nodiscard]] constexpr WideProduct multiply_wide(std::uint64_t a, std::uint64_t b) noexcept {
#ifdef __SIZEOF_INT128__
  const auto product = __uint128_t{a} * b;
  return {static_cast<std::uint64_t>(product >> 64), static_cast<std::uint64_t>(product)};
#else
  return multiply_by_halves(a, b);
#endif
}

}  // namespace sluice::platform
