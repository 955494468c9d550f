// The ring's slow paths. The rules R1 to R7 are in the header.

#include <algorithm>
#include <bit>
#include <tuple>

#include <sluice/detail/fifo/ticket_ring.hpp>
#include <sluice/detail/queue/capacity.hpp>

namespace sluice::detail {
namespace {

/// How often a call looks again before it goes around another thread, which is more often running
/// than suspended.
class Grace {
 public:
  /// False once it is used up.
  [[nodiscard]] bool wait() noexcept {
    if (looks_ == 0) return false;
    --looks_;
    platform::pause(4);
    return true;
  }

 private:
  unsigned looks_ = platform::tuned(16U, 1U);
};

}  // namespace

RingShape RingShape::for_capacity(std::size_t capacity, std::size_t element_size) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 46;  // 64 TiB

  const std::size_t cell_size = element_size + sizeof(std::uint64_t);
  check_capacity(capacity, kMostBytes / cell_size);
  const std::size_t affordable = affordable_spares(capacity, cell_size);
  return {.capacity = capacity, .spare = std::min(affordable, platform::tuned(kMostSpare, 2))};
}

TicketRing::TicketRing(const RingShape& shape)
    : laps_(shape.capacity + shape.spare),
      cells_(laps_.length()),
      hole_log_(std::bit_ceil(shape.spare)),
      capacity_(shape.capacity),
      // Short of the capacity, so that one suspended batch cannot keep other pushes out.
      longest_run_(std::clamp<std::size_t>(shape.capacity - 1, 1, RingShape::kLongestRun)),
      overtaken_(bits_of(laps_.start_of(shape.first_lap))),
      tail_(bits_of(laps_.start_of(shape.first_lap))),
      limit_(bits_of(laps_.after(laps_.start_of(shape.first_lap), capacity_))),
      head_(bits_of(laps_.start_of(shape.first_lap))) {
  const Ticket long_ago = laps_.start_of(shape.first_lap - 1);
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const CellWord vacant = CellWord::of(TicketLaps::within_lap(long_ago, i), Phase::vacant);
    cells_[i].store(vacant.bits, std::memory_order_relaxed);
  }
  for (std::size_t i = 0; i < hole_log_.size(); ++i) {
    hole_log_[i].store(bits_of(long_ago), std::memory_order_relaxed);
  }
}

// Pushing.

Outcome TicketRing::reserve(std::size_t most, Pusher pusher, Reservation& claim) noexcept {
  most = std::min(most, longest_run_);
  Grace grace;
  for (std::size_t holes = 0;;) {
    const Cursor tail = load_tail();
    if (tail.refuses(pusher)) return Outcome::ended;
    const Ticket first = tail.ticket();

    const std::size_t room = room_at(tail, std::min(most, laps_.left_in_lap(first)));
    if (room == 0) {
      if (load_tail() == tail) return Outcome::blocked;
      continue;
    }

    Word* const words = &cells_[laps_.index(first)];
    const CellWord found{read(*words)};
    if (found.phase() == Phase::vacant) {
      const std::size_t count = 1 + vacant_cells(TicketLaps::within_lap(first, 1), room - 1);
      claim = {run_at(first, count), words, found};
      if (move(tail_, tail, tail.at(laps_.after(first, count)))) return Outcome::ok;
    } else if (load_tail() == tail && !grace.wait()) {
      const Step step = step_over(tail);
      const bool all_held = step == Step::made_a_hole && ++holes > laps_.length();
      if (all_held || step == Step::out_of_spares) return Outcome::obstructed;
    }
  }
}

/// How many of `wanted` tickets fit. Zero means full, or that `tail` is stale.
std::size_t TicketRing::room_at(Cursor tail, std::size_t wanted) noexcept {
  const Ticket limit = load_limit();
  if (!before(limit, laps_.after(tail.ticket(), wanted))) return wanted;

  const Cursor head = load_head();
  if (before(tail.ticket(), head.ticket())) return 0;
  const Ticket new_limit = laps_.after(head.ticket(), capacity_ + tail.holes_since(head));
  if (!before(tail.ticket(), new_limit)) return 0;
  // [limit] release: pairs with load_limit(). A late store only makes it smaller than it could be.
  limit_.store(bits_of(new_limit), std::memory_order_release);
  return std::min(wanted, laps_.distance(tail.ticket(), new_limit));
}

std::size_t TicketRing::vacant_cells(Ticket from, std::size_t most) const noexcept {
  if (most == 0) return 0;
  const Word* const cells = &cells_[laps_.index(from)];
#pragma GCC unroll 4
  for (std::size_t i = 0; i < most; ++i) {
    if (CellWord{read(cells[i])}.phase() != Phase::vacant) return i;
  }
  return most;
}

/// Tries to make the tail's ticket a hole.
TicketRing::Step TicketRing::step_over(Cursor tail) noexcept {
  // The entry is a mere proposal until the tail counts it. It is read while the tail stands still,
  // so the CAS of a thread that is suspended here cannot replace a later proposal.
  Word& entry = hole_entry(tail);
  const std::uint64_t stale_entry = read(entry);
  const Cursor head = load_head();
  if (load_tail() != tail) return Step::look_again;

  if (tail.holes_since(head) < laps_.length() - capacity_) {
    if (change(entry, stale_entry, bits_of(tail.ticket())) && move(tail_, tail, past_hole(tail))) {
      return Step::made_a_hole;
    }
  } else if (is_at_hole(head, tail)) {
    std::ignore = move(head_, head, past_hole(head));
  } else if (load_head() == head) {
    return Step::out_of_spares;
  }
  return Step::look_again;
}

void TicketRing::prepare(Reservation claim) noexcept {
#pragma GCC unroll 4
  for (std::size_t i = 1; i < claim.count; ++i) {
    const CellWord follower = CellWord::of(TicketLaps::within_lap(claim.first, i), Phase::follower);
    claim.words[i].store(follower.bits, std::memory_order_relaxed);  // publish() covers it.
  }
  // R6. A follower proves nothing here, as its run may be unpublished.
  const Ticket previous = laps_.before(claim.first);
  if (!load_cell(laps_.index(previous)).ends_push(previous)) note_overtaking(claim.first);
}

void TicketRing::withdraw(Run run) noexcept {
  // A vacant cell at the head would look like a push in flight, so the head goes past first. It has
  // reached the run already (R3), and a run contains no holes.
  const Ticket end = laps_.after(run.first, run.count);
  for (Cursor head = load_head(); before(head.ticket(), end); head = load_head()) {
    if (free_room(head, head.at(end), laps_.distance(head.ticket(), end))) break;
  }
  release(run);
}

void TicketRing::note_overtaking(Ticket ticket) noexcept {
  // A mark this far ahead is really so old that the tickets have wrapped around it.
  constexpr std::uint64_t kAncient = std::uint64_t{1} << 62;
  for (;;) {
    const std::uint64_t mark = read(overtaken_);
    if ((mark & kShutting) != 0 || mark - bits_of(ticket) < kAncient) return;
    // A whole lap ahead, so that producers who overtake all the time seldom write here.
    if (change(overtaken_, mark, bits_of(laps_.lap_after(ticket)))) return;
  }
}

bool TicketRing::may_be_overtaken(Ticket ticket) const noexcept {
  const std::uint64_t mark = read(overtaken_);
  return (mark & kShutting) != 0 || before(ticket, ticket_in(mark));
}

// Popping.

Outcome TicketRing::claim(std::size_t most, Run& claim) noexcept {
  most = std::min(most, RingShape::kLongestRun);
  for (Cursor head{};;) {
    if (const Outcome found = seek_element(head); found != Outcome::ok) return found;
    claim = run_at(head.ticket(), most == 1 ? 1 : elements_at(head.ticket(), most));
    const Cursor end = head.not_orphaning().at(laps_.after(claim.first, claim.count));
    if (claim.count != 0 && free_room(head, end, claim.count)) return Outcome::ok;
  }
}

Outcome TicketRing::claim_exactly(std::size_t count, Ticket& first) noexcept {
  for (Cursor head{};;) {
    if (const Outcome found = seek_element(head); found != Outcome::ok) return found;
    first = head.ticket();

    Cursor end = head.not_orphaning();
    Cursor tail{};
    std::size_t missing = count;
    while (missing != 0) {
      if (const std::size_t run = elements_at(end.ticket(), missing); run != 0) {
        end = end.at(laps_.after(end.ticket(), run));
        missing -= run;
        continue;
      }
      tail = load_tail();
      if (!is_at_hole(end, tail)) break;
      end = past_hole(end);
    }

    if (missing == 0) {
      if (free_room(head, end, count)) return Outcome::ok;
    } else if (load_head() == head) {
      if (claimed_between(head, tail) >= count) return Outcome::obstructed;
      return tail.closure() == Closure::sealed ? Outcome::ended : Outcome::blocked;
    }
  }
}

TicketRing::Run TicketRing::next_run(Ticket& from, std::size_t most) const noexcept {
  // A hole's cell never bears its ticket, and the caller's cells keep theirs until released.
  for (;; from = laps_.after(from)) {
    if (const Run run = run_at(from, elements_at(from, most)); run.count != 0) {
      from = laps_.after(from, run.count);
      return run;
    }
  }
}

/// Moves the head past holes and stalled pushes until it is at an element.
///
///   the head's cell bears    the tail says           so the ticket is
///   this ticket                                      an element, revoked, or an orphan
///   an earlier ticket        not there yet           unclaimed: the ring is empty
///   an earlier ticket        past it, and logged     a hole
///   an earlier ticket        past it                 a push in flight
Outcome TicketRing::seek_element(Cursor& head) noexcept {
  for (Grace grace;;) {
    head = load_head();
    const Ticket ticket = head.ticket();
    const CellWord cell = load_cell(laps_.index(ticket));
    if (head.may_take(cell)) return Outcome::ok;

    if (cell.ticket() == ticket) {  // Revoked or orphaned (R4), unless the head has moved on.
      free_room(head, head.orphaning().at(laps_.after(ticket)), 1);
      continue;
    }
    if (before(ticket, cell.ticket())) continue;             // The head has moved on.
    if (!may_be_overtaken(ticket)) return Outcome::blocked;  // R6

    const Cursor tail = load_tail();
    const bool sealed = tail.closure() == Closure::sealed;
    if (tail.ticket() == ticket) return sealed ? Outcome::ended : Outcome::blocked;
    if (is_at_hole(head, tail)) {
      std::ignore = move(head_, head, past_hole(head));
      continue;
    }
    if (cell.phase() != Phase::vacant) continue;  // Read before the ticket was claimed.

    // A push is in flight, if the head still stands.
    const bool in_the_way = sealed || any_published(ticket, tail.ticket());
    if (load_head() != head) continue;
    if (!in_the_way) return Outcome::blocked;
    if (grace.wait()) continue;
    const CellWord revoked = CellWord::of(ticket, Phase::revoked);
    std::ignore = change(cells_[laps_.index(ticket)], cell.bits, revoked.bits);  // R3
  }
}

/// The unbroken stretch of elements at `from`, within its lap. It must not start at an orphan.
std::size_t TicketRing::elements_at(Ticket from, std::size_t most) const noexcept {
  most = std::min(most, laps_.left_in_lap(from));
  const Word* const cells = &cells_[laps_.index(from)];
#pragma GCC unroll 4
  for (std::size_t i = 0; i < most; ++i) {
    if (!CellWord{read(cells[i])}.holds(TicketLaps::within_lap(from, i))) return i;
  }
  return most;
}

bool TicketRing::any_published(Ticket from, Ticket to) const noexcept {
  // More than a lap means that `from` is stale, which the caller is about to find out.
  for (std::size_t left = std::min(laps_.distance(from, to), laps_.length()); left != 0; --left) {
    if (load_cell(laps_.index(from)) == CellWord::of(from, Phase::published)) return true;
    from = laps_.after(from);
  }
  return false;
}

// Holes.

TicketRing::Word& TicketRing::hole_entry(Cursor cursor) const noexcept {
  return hole_log_[cursor.holes() & (hole_log_.size() - 1)];
}

/// For a cursor at or after the head. If the head has moved since, it may miss a hole.
bool TicketRing::is_at_hole(Cursor cursor, Cursor tail) const noexcept {
  return tail.holes_since(cursor) != 0 && read(hole_entry(cursor)) == bits_of(cursor.ticket());
}

Cursor TicketRing::past_hole(Cursor cursor) const noexcept {
  return cursor.with_another_hole().at(laps_.after(cursor.ticket()));
}

// The ring as a whole.

void TicketRing::shut(Closure closure) noexcept {
  const auto set = [](Word& word, std::uint64_t flags) {
    word.fetch_or(flags, std::memory_order_seq_cst);  // [ring-order]
  };
  set(overtaken_, kShutting);
  set(tail_, closure == Closure::sealed ? Cursor::kClosing | Cursor::kSealed : Cursor::kClosing);
}

std::size_t TicketRing::size() const noexcept {
  for (;;) {
    const Cursor head = load_head();
    const Cursor tail = load_tail();
    if (load_head() == head) return claimed_between(head, tail);
  }
}

bool TicketRing::seems_to_have_elements(std::size_t count) const noexcept {
  const Ticket last = laps_.after(load_head().ticket(), std::min(count, capacity_) - 1);
  return !before(load_cell(laps_.index(last)).ticket(), last);
}

}  // namespace sluice::detail
