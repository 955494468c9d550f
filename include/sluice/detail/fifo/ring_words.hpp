#pragma once

// The words of the ticket ring, and their arithmetic. Nothing here is shared between threads.
//
//            63                  9 8       2       1          0
//   tail    [  lap  |    index    |  holes  | sealed  |  closing  ]
//   head    [  lap  |    index    |  holes  |    0    | orphaning ]
//   cell    [  lap  |    index    |    0    |        phase        ]
//            \______ ticket _____/
//
// A ticket names one use of one cell. Tickets wrap after more than 2^54 pushes, and are compared by
// their difference; a thread must not stay suspended inside a call for half of that.

#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/laps.hpp>

namespace sluice::detail {

enum class Ticket : std::uint64_t {};

inline constexpr unsigned kTicketShift = 9;
inline constexpr std::uint64_t kOneTicket = std::uint64_t{1} << kTicketShift;

using TicketLaps = Laps<Ticket, kTicketShift>;

[[nodiscard]] constexpr Ticket ticket_in(std::uint64_t word) noexcept {
  return Ticket{word & ~(kOneTicket - 1)};
}
[[nodiscard]] constexpr bool before(Ticket a, Ticket b) noexcept {
  return static_cast<std::int64_t>(bits_of(a) - bits_of(b)) < 0;
}

/// What the last ticket to use a cell has done with it. The values make each test one comparison.
enum class Phase : std::uint64_t {
  vacant = 0b00,     ///< Finished. A later ticket's push may be moving its element in.
  revoked = 0b01,    ///< A consumer gave up on the push, whose thread still holds the storage.
  published = 0b10,  ///< Holds a single element, or the first of a run.
  follower = 0b11,   ///< Holds a later element of a run, which counts once the first is published.
};

struct CellWord {
  std::uint64_t bits;

  [[nodiscard]] static constexpr CellWord of(Ticket ticket, Phase phase) noexcept {
    return {bits_of(ticket) | static_cast<std::uint64_t>(phase)};
  }
  [[nodiscard]] constexpr Ticket ticket() const noexcept { return ticket_in(bits); }
  [[nodiscard]] constexpr Phase phase() const noexcept { return Phase{bits & 3}; }

  /// Is it `published` or a `follower`, under this ticket?
  [[nodiscard]] constexpr bool holds(Ticket wanted) const noexcept {
    return (bits | 0b01) == of(wanted, Phase::follower).bits;
  }
  /// Is it `published` or already `vacant` again, under this ticket?
  [[nodiscard]] constexpr bool ends_push(Ticket wanted) const noexcept {
    return (bits | 0b10) == of(wanted, Phase::published).bits;
  }

  friend bool operator==(CellWord, CellWord) = default;
};

/// The head or the tail.
struct Cursor {
  static constexpr std::uint64_t kClosing = 1U << 0;
  static constexpr std::uint64_t kSealed = 1U << 1;
  static constexpr std::uint64_t kOrphaning = 1U << 0;
  static constexpr std::uint64_t kOneHole = 1U << 2;
  static constexpr std::uint64_t kHoles = kOneTicket - kOneHole;

  std::uint64_t bits;

  [[nodiscard]] constexpr Ticket ticket() const noexcept { return ticket_in(bits); }
  [[nodiscard]] constexpr Cursor at(Ticket to) const noexcept {
    return {bits - bits_of(ticket()) + bits_of(to)};
  }
  /// Not from a lap's last cell.
  [[nodiscard]] constexpr Cursor next_in_lap() const noexcept { return {bits + kOneTicket}; }

  /// How many holes this cursor has passed, modulo 128.
  [[nodiscard]] constexpr std::size_t holes() const noexcept { return (bits & kHoles) / kOneHole; }
  [[nodiscard]] constexpr std::size_t holes_since(Cursor earlier) const noexcept {
    return (holes() - earlier.holes()) & (kHoles / kOneHole);
  }
  [[nodiscard]] constexpr Cursor with_another_hole() const noexcept {
    return {(bits & ~kHoles) | ((bits + kOneHole) & kHoles)};
  }

  // The tail only.
  [[nodiscard]] constexpr Closure closure() const noexcept {
    if ((bits & kSealed) != 0) return Closure::sealed;
    return (bits & kClosing) != 0 ? Closure::closing : Closure::open;
  }
  [[nodiscard]] constexpr bool refuses(Pusher pusher) const noexcept {
    return (bits & (pusher == Pusher::fresh ? kClosing : kSealed)) != 0;
  }

  // The head only.
  [[nodiscard]] constexpr Cursor orphaning() const noexcept { return {bits | kOrphaning}; }
  [[nodiscard]] constexpr Cursor not_orphaning() const noexcept { return {bits & ~kOrphaning}; }
  /// May a pop take this cell? A follower counts unless its run was revoked (R4).
  [[nodiscard]] constexpr bool may_take(CellWord cell) const noexcept {
    return (cell.bits & (bits | ~kOrphaning)) == CellWord::of(ticket(), Phase::published).bits;
  }

  friend bool operator==(Cursor, Cursor) = default;
};

}  // namespace sluice::detail
