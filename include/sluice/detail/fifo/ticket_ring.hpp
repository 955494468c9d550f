#pragma once

// The FIFO's protocol: who may use which cell, and when. Ring<T> adds the elements.
//
// The fast path is that of Dmitry Vyukov's bounded queue: claim a ticket, use its cell, pass it on.
// That queue stops when a thread is suspended between those steps. This one goes around it.
//
//   push:  CAS the tail on    move the elements in     CAS the first cell to `published`
//   pop:   CAS the head on    move the elements out    store `vacant` in each cell
//
// R1. A ticket behind the tail was either claimed by one push, which found its cell vacant, or is a
//     hole: stepped over because a straggler from an earlier lap still held the cell.
// R2. From head to tail there are at most `capacity` claimed tickets and `spare` holes, and there
//     is a cell for each. So holes cost no capacity, and the tail never laps the head.
// R3. A claimed ticket at the head may be revoked, but only once a later one is published or the
//     ring is sealed. The push takes its elements back and starts again, so every retry follows
//     someone's success. Publishing and revoking are CASes from the same word: exactly one wins.
// R4. A run stands or falls with its first cell. After passing a revoked ticket the head is
//     `orphaning`, and passes followers too, until it takes a published cell.
// R5. Revoking is the only write to a cell by a thread that does not hold it, and needs the cell to
//     be vacant. So a holder releases with a plain store. Holes are kept in a log, not in the cell.
// R6. A push that cannot see its predecessor published first moves `overtaken_` past its own
//     ticket. So a pop that finds the head's cell unused and `overtaken_` behind knows that the
//     ring is empty, without pulling the tail's cache line away from the producers.
// R7. A cell still reads `vacant` while its push is in flight, but the head never passes it in that
//     state. A push learns that the head has passed the last lap's ticket (R2) before it reads the
//     cell, so a `vacant` that it reads then means that nobody holds the storage.
//
// [ring-order] The head, the tail, `overtaken_`, the hole log, publishing and revoking are seq_cst,
// each load pairing with each write. That one order hands elements from push to pop, makes `empty`
// and `full` true in real time, and is the caller's half of the event counts' [sleep-or-see].

#include <cstddef>
#include <cstdint>

#include <sluice/detail/fifo/ring_words.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/aligned_array.hpp>
#include <sluice/detail/wait/event_count.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

struct RingShape {
  static constexpr std::size_t kLongestRun = 64;
  /// Enough for a suspended batch and for the passing delays of other threads beside it.
  static constexpr std::size_t kMostSpare = kLongestRun + 32;
  static_assert(kMostSpare <= Cursor::kHoles / Cursor::kOneHole);

  std::size_t capacity;
  std::size_t spare;           ///< From 1 to kMostSpare.
  std::int64_t first_lap = 0;  ///< Tickets wrap on entering lap 0, so -1 starts just short of it.

  /// Throws std::invalid_argument for a capacity of zero, or one beyond any machine's memory.
  [[nodiscard]] static RingShape for_capacity(std::size_t capacity, std::size_t element_size);
};

class TicketRing {
 public:
  using Word = platform::Atomic<std::uint64_t>;

  /// Consecutive tickets within one lap, and so adjacent cells.
  struct Run {
    Ticket first;
    std::size_t cell;  ///< The first one's index.
    std::size_t count;
  };
  /// A run that a push has claimed.
  struct Reservation : Run {
    Word* words;     ///< The cells' own.
    CellWord found;  ///< In the first.
  };

  explicit TicketRing(const RingShape& shape);

  // Pushing: reserve, move in, prepare, publish. If that fails: move back out, withdraw.

  /// One attempt for one ticket, which is then ready to publish. It fails at any complication: the
  /// ends of a lap, or a predecessor in flight.
  ///
  /// Loads cannot overlap a CAS, so all that the push will need is read before its first.
  [[nodiscard]] SLUICE_FAST_PATH bool reserve_quickly(Pusher pusher, Reservation& claim) noexcept {
    const Cursor tail = load_tail();
    const Run run = run_at(tail.ticket(), 1);
    Word* const word = &cells_[run.cell];
    if (tail.refuses(pusher) || run.cell == 0 || is_last(run.cell)) [[unlikely]]
      return false;
    if (!before(run.first, load_limit())) [[unlikely]]
      return false;
    claim = {run, word, {read(*word)}};
    if (claim.found.phase() != Phase::vacant) [[unlikely]]
      return false;
    const Ticket previous = TicketLaps::back_within_lap(run.first, 1);
    if (!CellWord{read(word[-1])}.ends_push(previous)) [[unlikely]]  // R6
      return false;
    return move(tail_, tail, tail.next_in_lap());
  }
  /// Claims 1 to `most` tickets.
  [[nodiscard]] Outcome reserve(std::size_t most, Pusher pusher, Reservation& claim) noexcept;
  /// Makes a run from reserve() ready to publish, once its elements are in.
  void prepare(Reservation claim) noexcept;

  /// False if the run was revoked.
  [[nodiscard]] SLUICE_FAST_PATH bool publish(const Reservation& claim) noexcept {
    const CellWord published = CellWord::of(claim.first, Phase::published);
    if (!change(*claim.words, claim.found.bits, published.bits)) [[unlikely]]
      return false;
    elements_.notify(claim.count);
    return true;
  }
  void withdraw(Run run) noexcept;

  // Popping: claim, move out, release.

  /// One attempt for one element. It fails at any complication, the end of a lap included.
  [[nodiscard]] SLUICE_FAST_PATH bool claim_quickly(Run& claim) noexcept {
    const Cursor head = load_head();
    claim = run_at(head.ticket(), 1);
    return !is_last(claim.cell) && head.may_take(load_cell(claim.cell)) &&
           free_room(head, head.not_orphaning().next_in_lap(), 1);
  }
  /// Claims 1 to `most` elements.
  [[nodiscard]] Outcome claim(std::size_t most, Run& claim) noexcept;
  /// Claims exactly `count` elements from `first` on, which next_run() then lists. Unlike the other
  /// calls it is `obstructed` by a push in flight among them: only the head can be revoked.
  [[nodiscard]] Outcome claim_exactly(std::size_t count, Ticket& first) noexcept;
  /// The caller's next 1 to `most` claimed elements, at or after `from`, which it moves past them.
  [[nodiscard]] Run next_run(Ticket& from, std::size_t most) const noexcept;

  SLUICE_FAST_PATH void release(Run run) noexcept {
    Word* const cells = &cells_[run.cell];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < run.count; ++i) {
      const CellWord vacant = CellWord::of(TicketLaps::within_lap(run.first, i), Phase::vacant);
      // [cell-vacant] release: hands the storage to the next push; pairs with read().
      cells[i].store(vacant.bits, std::memory_order_release);
    }
  }

  void shut(Closure closure) noexcept;
  [[nodiscard]] Closure closure() const noexcept { return load_tail().closure(); }

  [[nodiscard]] EventCount& room() noexcept { return room_; }
  [[nodiscard]] EventCount& elements() noexcept { return elements_; }

  /// Elements and pushes in flight.
  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] bool seems_to_have_elements(std::size_t count) const noexcept;

  /// A hint that these cells' words will soon be written. They may lie past the end.
  SLUICE_FAST_PATH void prefetch(std::size_t cell, std::size_t count) const noexcept {
    cells_.prefetch_to_write(cell, count);
  }
  /// For when no call is in progress.
  [[nodiscard]] bool is_occupied(std::size_t cell) const noexcept {
    return load_cell(cell).phase() != Phase::vacant;
  }

 private:
  /// In `overtaken_`: pops must read the tail from now on, because it may say "sealed".
  static constexpr std::uint64_t kShutting = 1;

  [[nodiscard]] static std::uint64_t read(const Word& word) noexcept {
    return word.load(std::memory_order_seq_cst);  // [ring-order], and [cell-vacant]'s acquire
  }
  [[nodiscard]] static bool change(Word& word, std::uint64_t from, std::uint64_t to) noexcept {
    return word.compare_exchange_strong(from, to, std::memory_order_seq_cst);  // [ring-order]
  }
  [[nodiscard]] static bool move(Word& cursor, Cursor from, Cursor to) noexcept {
    return change(cursor, from.bits, to.bits);
  }
  /// Moves the head past `count` claimed tickets. That is what makes room, not their release.
  bool free_room(Cursor head, Cursor to, std::size_t count) noexcept {
    if (!move(head_, head, to)) return false;
    room_.notify(count);
    return true;
  }
  [[nodiscard]] Cursor load_head() const noexcept { return {read(head_)}; }
  [[nodiscard]] Cursor load_tail() const noexcept { return {read(tail_)}; }
  [[nodiscard]] CellWord load_cell(std::size_t i) const noexcept { return {read(cells_[i])}; }
  [[nodiscard]] Ticket load_limit() const noexcept {
    // [limit] acquire: pairs with room_at(). A cell read after it is not from before the last lap.
    return Ticket{limit_.load(std::memory_order_acquire)};
  }

  [[nodiscard]] Run run_at(Ticket first, std::size_t count) const noexcept {
    return {first, laps_.index(first), count};
  }
  [[nodiscard]] bool is_last(std::size_t cell) const noexcept { return cell + 1 == laps_.length(); }

  void note_overtaking(Ticket ticket) noexcept;
  [[nodiscard]] bool may_be_overtaken(Ticket ticket) const noexcept;

  [[nodiscard]] std::size_t room_at(Cursor tail, std::size_t wanted) noexcept;
  [[nodiscard]] std::size_t vacant_cells(Ticket from, std::size_t most) const noexcept;
  enum class Step { made_a_hole, look_again, out_of_spares };
  [[nodiscard]] Step step_over(Cursor tail) noexcept;

  [[nodiscard]] Outcome seek_element(Cursor& head) noexcept;
  [[nodiscard]] std::size_t elements_at(Ticket from, std::size_t most) const noexcept;
  [[nodiscard]] bool any_published(Ticket from, Ticket to) const noexcept;

  [[nodiscard]] std::size_t claimed_between(Cursor head, Cursor tail) const noexcept {
    return laps_.distance(head.ticket(), tail.ticket()) - tail.holes_since(head);
  }

  [[nodiscard]] Word& hole_entry(Cursor cursor) const noexcept;
  [[nodiscard]] bool is_at_hole(Cursor cursor, Cursor tail) const noexcept;
  [[nodiscard]] Cursor past_hole(Cursor cursor) const noexcept;

  // Read on every call and seldom written.
  TicketLaps laps_;
  AlignedArray<Word> cells_;
  AlignedArray<Word> hole_log_;  ///< The ticket of the nth hole, at n modulo its size.
  std::size_t capacity_;
  std::size_t longest_run_;
  EventCount room_;
  EventCount elements_;

  alignas(platform::kCacheLine) Word overtaken_;

  alignas(platform::kCacheLine) Word tail_;
  Word limit_;  ///< Tickets before it are known to fit, so most pushes never read the head.

  alignas(platform::kCacheLine) Word head_;
};

}  // namespace sluice::detail
