#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace sluice::detail {

/// An unsigned word that is a type of its own, so that it does no arithmetic by accident.
template <class P>
concept Position = std::is_enum_v<P> && std::unsigned_integral<std::underlying_type_t<P>>;

template <Position P>
[[nodiscard]] constexpr std::underlying_type_t<P> bits_of(P position) noexcept {
  return static_cast<std::underlying_type_t<P>>(position);
}

/// Counting round a ring of any length, without a division.
///
///     [  lap, which wraps  |  index  |  kShift zeros  ]
///
/// The index has room for the next power of two, and a position that runs off the ring's end jumps
/// the unused values. No call steps further than one lap.
template <Position P, unsigned kShift = 0>
class Laps {
 public:
  using Count = std::underlying_type_t<P>;

  explicit constexpr Laps(Count length) noexcept
      : length_(length),
        index_mask_(std::bit_ceil(length) - 1),
        unused_(stride() - length),
        outside_index_(~(index_mask_ << kShift)) {}

  [[nodiscard]] constexpr Count length() const noexcept { return length_; }
  [[nodiscard]] constexpr Count index(P position) const noexcept {
    return (bits_of(position) >> kShift) & index_mask_;
  }

  /// For any word of this layout.
  [[nodiscard]] constexpr Count without_index(Count word) const noexcept {
    return word & outside_index_;
  }
  [[nodiscard]] constexpr P start_of_lap(P position) const noexcept {
    return P{without_index(bits_of(position))};
  }

  /// Positions wrap on entering lap 0, so lap -1 starts just short of that.
  [[nodiscard]] constexpr P start_of(std::int64_t lap) const noexcept {
    return within_lap(P{}, static_cast<Count>(lap) * stride());
  }
  [[nodiscard]] constexpr P lap_after(P position) const noexcept {
    return within_lap(position, stride());
  }
  [[nodiscard]] constexpr P lap_before(P position) const noexcept {
    return back_within_lap(position, stride());
  }

  [[nodiscard]] static constexpr P within_lap(P position, Count steps) noexcept {
    return P{bits_of(position) + (steps << kShift)};
  }
  [[nodiscard]] static constexpr P back_within_lap(P position, Count steps) noexcept {
    return P{bits_of(position) - (steps << kShift)};
  }
  [[nodiscard]] constexpr P after(P position, Count steps = 1) const noexcept {
    return within_lap(position, steps + (index(position) + steps >= length_ ? unused_ : 0));
  }
  /// The same without a branch, for a random number of steps.
  [[nodiscard]] constexpr P after_any(P position, Count steps) const noexcept {
    const Count wraps = index(position) + steps >= length_ ? 1 : 0;
    return within_lap(position, steps + (unused_ & (0 - wraps)));
  }
  [[nodiscard]] constexpr P before(P position, Count steps = 1) const noexcept {
    return back_within_lap(position, steps + (index(position) < steps ? unused_ : 0));
  }

  /// Exact if `to` is at most one lap after `from`; more than a lap if it is further.
  [[nodiscard]] constexpr Count distance(P from, P to) const noexcept {
    const Count steps = (bits_of(to) - bits_of(from)) >> kShift;
    return index(from) + steps > index_mask_ ? steps - unused_ : steps;
  }

 private:
  [[nodiscard]] constexpr Count stride() const noexcept { return index_mask_ + 1; }

  Count length_;
  Count index_mask_;
  Count unused_;
  Count outside_index_;
};

}  // namespace sluice::detail
