#pragma once

// The words that a ShuffleRing is made of. The protocol is in shuffle_ring.hpp.

#include <cstdint>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/bit_field.hpp>
#include <sluice/detail/util/laps.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A position in the ring: a lap, which wraps, above the index of a word.
enum class ShufflePosition : std::uint32_t {};

/// The checker's positions have 8 bits, so that a model can take them all the way round.
using ShuffleLaps = Laps<ShufflePosition, platform::tuned(0U, 24U)>;

/// A new ring starts in the last lap before positions wrap, so that the wrap is no rare event.
[[nodiscard]] constexpr ShufflePosition first_position(const ShuffleLaps& laps) noexcept {
  return laps.start_of(-1);
}

/// The bits of a slot's number, and of any count of elements.
inline constexpr unsigned kSlotBits = 25;

/// The upper half of each of the words below.
using PositionField = BitField<ShufflePosition, 32, 32>;

//   63      32 31  30 29       25 24       0
//  [ position | kind | count - 1 | operand  ]
//
/// The first filled position, and enough about the latest pop for any thread to finish it.
struct ShuffleHead {
  enum class Kind : std::uint8_t {
    one,             ///< Drew the slot at offset `operand`.
    many,            ///< Drew `count` from among the first `operand`.
    earmark,         ///< Drew none, and raised the number earmarked to `operand`.
    from_earmarked,  ///< As `many`, out of the number earmarked.
  };
  using KindField = BitField<Kind, 30, 2>;
  using CountLessOneField = BitField<std::uint32_t, kSlotBits, 5>;
  using OperandField = BitField<std::uint32_t, 0, kSlotBits>;

  [[nodiscard]] static constexpr ShuffleHead of(ShufflePosition position, Kind kind,
                                                std::uint32_t count,
                                                std::uint32_t operand) noexcept {
    return {PositionField::pack(position) | KindField::pack(kind) |
            CountLessOneField::pack(count - 1) | OperandField::pack(operand)};
  }
  [[nodiscard]] constexpr ShufflePosition position() const noexcept {
    return PositionField::unpack(bits);
  }
  [[nodiscard]] constexpr Kind kind() const noexcept { return KindField::unpack(bits); }
  [[nodiscard]] constexpr std::uint32_t count() const noexcept {
    return CountLessOneField::unpack(bits) + 1;
  }
  [[nodiscard]] constexpr std::uint32_t operand() const noexcept {
    return OperandField::unpack(bits);
  }
  bool operator==(const ShuffleHead&) const = default;

  std::uint64_t bits;
};

//   63      32 31     30 29  25 24     0
//  [ position | close state | room |  slot  ]
//
/// The position after the last filled one, and the slot that the latest push put in that last one.
/// `room` more pushes are known to fit, which spares them a look at the head.
struct ShuffleTail {
  using ClosureField = BitField<CloseState, 30, 2>;
  using RoomField = BitField<std::uint32_t, kSlotBits, 5>;
  using SlotField = BitField<std::uint32_t, 0, kSlotBits>;
  static constexpr std::uint32_t kMostRoom = RoomField::kMax;

  [[nodiscard]] static constexpr ShuffleTail of(ShufflePosition position, CloseState close_state,
                                                std::uint32_t room, std::uint32_t slot) noexcept {
    return {PositionField::pack(position) | ClosureField::pack(close_state) |
            RoomField::pack(room) | SlotField::pack(slot)};
  }
  [[nodiscard]] constexpr ShufflePosition position() const noexcept {
    return PositionField::unpack(bits);
  }
  [[nodiscard]] constexpr CloseState close_state() const noexcept {
    return ClosureField::unpack(bits);
  }
  [[nodiscard]] constexpr std::uint32_t room() const noexcept { return RoomField::unpack(bits); }
  [[nodiscard]] constexpr std::uint32_t slot() const noexcept { return SlotField::unpack(bits); }
  [[nodiscard]] constexpr bool admits(Pusher pusher) const noexcept {
    return detail::admits(close_state(), pusher);
  }

  std::uint64_t bits;
};

/// A value, and the position for which it was written.
struct Stamped {
  ShufflePosition position;
  std::uint32_t value;

  bool operator==(const Stamped&) const = default;
};

/// A word that any thread may bring up to date. It never has the same value twice (SHUFFLE4), so
/// a late CAS fails.
class StampedWord {
 public:
  /// Before the word is shared.
  void initialise(Stamped first) noexcept { bits_.store(pack(first), std::memory_order_relaxed); }

  [[nodiscard]] Stamped load(platform::Caller = {}) const noexcept {
    // [stamped] acquire: pairs with replace().
    const std::uint64_t bits = bits_.load(std::memory_order_acquire);
    return {PositionField::unpack(bits), ValueField::unpack(bits)};
  }

  bool replace(Stamped seen, Stamped next, platform::Caller = {}) noexcept {
    std::uint64_t expected = pack(seen);
    // [stamped] release: hands over the element in a slot, and the head that this write serves.
    return bits_.compare_exchange_strong(expected, pack(next), std::memory_order_release);
  }

 private:
  using ValueField = BitField<std::uint32_t, 0, 32>;

  [[nodiscard]] static std::uint64_t pack(Stamped stamped) noexcept {
    return PositionField::pack(stamped.position) | ValueField::pack(stamped.value);
  }

  platform::Atomic<std::uint64_t> bits_{0};
};

}  // namespace sluice::detail
