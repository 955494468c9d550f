#pragma once

// The words of the FIFO's ring, and their arithmetic. Nothing here is shared between threads.
//
//            63                   7   6   5        0
//   ticket  [  lap  |    index     |  0  |    0     ]   also the place of a run's first element
//   place   [  lap  |    index     |  1  |  offset  ]   a later element of the run at that ticket
//   run     [  lap  |  first slot  |  0  |   last   ]   `last` is the offset of its last element
//   the end [  lap  |    index     |  1  |    0     ]   the word that seals the ring
//
// A ticket numbers one element. Tickets wrap after more than 2^56 pushes and are compared by their
// difference; a thread must not stay suspended inside a call for half of that.

#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/laps.hpp>

namespace sluice::detail {

enum class Ticket : std::uint64_t {};

inline constexpr unsigned kTicketShift = 7;
inline constexpr std::uint64_t kOneTicket = std::uint64_t{1} << kTicketShift;
inline constexpr std::uint64_t kEndMark = kOneTicket / 2;
inline constexpr std::uint64_t kWithinRun = kEndMark;  ///< The same bit, in a place.
inline constexpr std::size_t kLongestRun = kEndMark;

using TicketLaps = Laps<Ticket, kTicketShift>;

[[nodiscard]] constexpr bool before(Ticket a, Ticket b) noexcept {
  return static_cast<std::int64_t>(bits_of(a) - bits_of(b)) < 0;
}

/// Names an element by its run, whose word is the only one that says where it is stored.
struct RunPlace {
  [[nodiscard]] static constexpr RunPlace start_of(Ticket run) noexcept { return {bits_of(run)}; }

  [[nodiscard]] constexpr Ticket run() const noexcept { return Ticket{bits & ~(kOneTicket - 1)}; }
  [[nodiscard]] constexpr std::size_t offset() const noexcept { return bits & (kLongestRun - 1); }
  /// `steps` must be positive.
  [[nodiscard]] constexpr RunPlace further_in(std::size_t steps) const noexcept {
    return {(bits + steps) | kWithinRun};
  }
  bool operator==(const RunPlace&) const = default;

  std::uint64_t bits;
};

/// What the ring holds at a ticket's index.
struct RunWord {
  [[nodiscard]] static constexpr RunWord run(Ticket stamp, std::size_t count) noexcept {
    return {bits_of(stamp) + count - 1};
  }
  [[nodiscard]] static constexpr RunWord end_at(Ticket ticket) noexcept {
    return {bits_of(ticket) | kEndMark};
  }

  /// A ticket of the lap in which it was written, whose index is the run's first slot.
  [[nodiscard]] constexpr Ticket stamp() const noexcept { return Ticket{bits}; }
  [[nodiscard]] constexpr std::size_t count() const noexcept {
    return (bits & (kLongestRun - 1)) + 1;
  }
  bool operator==(const RunWord&) const = default;

  std::uint64_t bits;
};

}  // namespace sluice::detail
