#pragma once

#include <cstdint>

namespace sluice::detail {

/// `kWidth` bits of a 64-bit word, from bit `kShift` up, which hold a `T`. C++'s own bit-fields
/// have no fixed layout, and cannot be added to as part of an atomic word.
template <class T, unsigned kShift, unsigned kWidth>
struct BitField {
  static_assert(kWidth < 64 && kShift + kWidth <= 64);

  static constexpr std::uint64_t kMax = (std::uint64_t{1} << kWidth) - 1;
  static constexpr std::uint64_t kMask = kMax << kShift;
  /// What to add to the word to add one to the field.
  static constexpr std::uint64_t kOne = std::uint64_t{1} << kShift;

  [[nodiscard]] static constexpr T unpack(std::uint64_t word) noexcept {
    return static_cast<T>(word >> kShift & kMax);
  }
  /// A word with only this field set. `value` must fit.
  [[nodiscard]] static constexpr std::uint64_t pack(T value) noexcept {
    return static_cast<std::uint64_t>(value) << kShift;
  }
};

}  // namespace sluice::detail
