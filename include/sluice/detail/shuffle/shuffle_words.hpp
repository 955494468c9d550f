#pragma once

// The words that a ShuffleRing is made of. The protocol is in shuffle_ring.hpp.

#include <cstdint>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/laps.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// One use of one of the ring's words: a lap, which wraps, above the word's index.
enum class Place : std::uint32_t {};

/// The checker's places have 8 bits, so that a model can take them all the way round.
using PlaceLaps = Laps<Place, platform::tuned(0U, 24U)>;

/// In the last lap before places wrap, so that wrapping is nothing rare.
[[nodiscard]] constexpr Place first_place(const PlaceLaps& laps) noexcept {
  return laps.start_of(-1);
}

/// The bits of a slot's number, and of any count of elements.
inline constexpr unsigned kSlotBits = 25;

//   63   32 31  30 29       25 24       0
//  [ place | kind | count - 1 | operand  ]
//
/// The first place that is filled, and enough about the pop that moved it there for anyone to
/// finish it.
struct ShuffleHead {
  enum class Kind : std::uint8_t {
    one,            ///< Drew the slot `operand` places in.
    many,           ///< Drew `count` from among the first `operand`.
    reservation,    ///< Drew none, and raised the number reserved to `operand`.
    from_reserved,  ///< As `many`, out of the number reserved.
  };

  [[nodiscard]] static constexpr ShuffleHead of(Place place, Kind kind, std::uint32_t count,
                                                std::uint32_t operand) noexcept {
    return {std::uint64_t{bits_of(place)} << 32 | static_cast<std::uint32_t>(kind) << 30 |
            (count - 1) << kSlotBits | operand};
  }
  [[nodiscard]] constexpr Place place() const noexcept { return static_cast<Place>(bits >> 32); }
  [[nodiscard]] constexpr Kind kind() const noexcept { return static_cast<Kind>(bits >> 30 & 3); }
  [[nodiscard]] constexpr std::uint32_t count() const noexcept {
    return static_cast<std::uint32_t>(bits >> kSlotBits & 31) + 1;
  }
  [[nodiscard]] constexpr std::uint32_t operand() const noexcept {
    return bits & ((1U << kSlotBits) - 1);
  }
  bool operator==(const ShuffleHead&) const = default;

  std::uint64_t bits;
};

//   63   32 31   30 29  25 24     0
//  [ place | closure | room |  slot  ]
//
/// The place after the last one filled, and the slot that belongs in that last. `room` more pushes
/// are known to fit, which spares them a look at the head.
struct ShuffleTail {
  static constexpr std::uint32_t kMostRoom = 31;

  [[nodiscard]] static constexpr ShuffleTail of(Place place, Closure closure, std::uint32_t room,
                                                std::uint32_t slot) noexcept {
    return {std::uint64_t{bits_of(place)} << 32 | static_cast<std::uint32_t>(closure) << 30 |
            room << kSlotBits | slot};
  }
  [[nodiscard]] constexpr Place place() const noexcept { return static_cast<Place>(bits >> 32); }
  [[nodiscard]] constexpr Closure closure() const noexcept {
    return static_cast<Closure>(bits >> 30 & 3);
  }
  [[nodiscard]] constexpr std::uint32_t room() const noexcept {
    return bits >> kSlotBits & kMostRoom;
  }
  [[nodiscard]] constexpr std::uint32_t slot() const noexcept {
    return bits & ((1U << kSlotBits) - 1);
  }
  [[nodiscard]] constexpr bool admits(Pusher pusher) const noexcept {
    return detail::admits(closure(), pusher);
  }

  std::uint64_t bits;
};

/// A value, and the place for which it was written.
struct Stamped {
  Place place;
  std::uint32_t value;

  bool operator==(const Stamped&) const = default;
};

/// A word that any thread may bring up to date. Since no Stamped ever comes back (SHUFFLE4), an
/// update that comes late does nothing.
class StampedWord {
 public:
  /// Before the word is shared.
  void initialise(Stamped first) noexcept { bits_.store(pack(first), std::memory_order_relaxed); }

  [[nodiscard]] Stamped load(platform::Caller = {}) const noexcept {
    // [stamped] acquire: pairs with replace().
    const std::uint64_t bits = bits_.load(std::memory_order_acquire);
    return {static_cast<Place>(bits >> 32), static_cast<std::uint32_t>(bits)};
  }

  bool replace(Stamped seen, Stamped next, platform::Caller = {}) noexcept {
    std::uint64_t expected = pack(seen);
    // [stamped] release: hands over the element in a slot, and the head that this write serves.
    return bits_.compare_exchange_strong(expected, pack(next), std::memory_order_release);
  }

 private:
  [[nodiscard]] static std::uint64_t pack(Stamped stamped) noexcept {
    return std::uint64_t{bits_of(stamped.place)} << 32 | stamped.value;
  }

  platform::Atomic<std::uint64_t> bits_{0};
};

}  // namespace sluice::detail
