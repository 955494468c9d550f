#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/unbounded/hazards.hpp>
#include <sluice/detail/unbounded/segment.hpp>
#include <sluice/detail/unbounded/segment_store.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The unbounded queue's Core: a list of segments. The tail counts its segment's free cells, and
/// the head is the next element. A push takes effect at its CAS in a segment, and a pop at its CAS
/// on the head.
//
// LIST1. When a segment's cells are all claimed, a push closes it and links the next, with its own
//     elements already there (as in Morrison and Afek's LCRQ). Pushes still in flight in the old
//     one are refused and start again, so each retry follows someone's success.
// LIST2. A segment that is linked to itself ends the queue.
// LIST3. A claimed cell keeps its segment alive, so a push needs no hazard. Any other call that
//     uses a segment has a hazard on it, has pinned it, or is the one that must retire it.
// LIST4. Whoever moves the head out of a segment retires it, after taking its own elements from it.
//
// [head] and [tail] seq_cst: each hands over a segment, and is part of its [hazard].
// [link] seq_cst: as [segment-run], for a push that takes effect there.
class UnboundedCore {
  using Position = SegmentPosition;

 public:
  struct Shape {
    static constexpr std::size_t capacity = std::numeric_limits<std::size_t>::max();
  };
  struct EmptyCells : SlotRun {
    Segment* segment = nullptr;
    bool is_linked = true;  ///< Otherwise the segment is new, and the caller's alone.
  };
  struct FilledCell {
    std::size_t slot;
    Segment* segment;
    Hazards::Slot* hazard;  ///< Null once the segment is pinned instead.
  };
  struct FilledCells : SlotRun {
    Position place{};  ///< Of the first element.
    std::size_t left = 0;
    Hazards::Slot* hazard = nullptr;  ///< On the last element's segment.
  };

  static constexpr CoreTraits kTraits{};

  [[nodiscard]] SLUICE_API static std::size_t footprint(Shape shape,
                                                        const StoragePlan& plan) noexcept;
  SLUICE_API UnboundedCore(Shape shape, Arena& arena);
  SLUICE_API ~UnboundedCore();
  UnboundedCore(const UnboundedCore&) = delete;
  UnboundedCore& operator=(const UnboundedCore&) = delete;

  // Pushing.

  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_quickly(EmptyCells& empty, Pusher pusher) noexcept {
    return close_state_.admits(pusher) ? claim_at_tail(empty, 1) : FastPath::declined;
  }
  [[nodiscard]] SLUICE_FAST_PATH FastPath publish_quickly(const EmptyCells& empty) noexcept {
    if (!empty.segment->append(empty)) [[unlikely]]
      return FastPath::declined;
    elements_.notify(empty.count, [this] { return size(); });
    return FastPath::done;
  }

  /// Throws std::bad_alloc.
  [[nodiscard]] SLUICE_SLOW_PATH Outcome claim(EmptyCells& empty, std::size_t most, Pusher pusher,
                                               FastPath so_far) {
    if (!close_state_.admits(pusher)) return Outcome::ended;
    most = std::min(most, Segment::kLongestRun);
    for (Backoff backoff(so_far);; backoff.wait()) {
      const FastPath fast = claim_at_tail(empty, most);
      if (fast == FastPath::done) return Outcome::ok;
      if (fast == FastPath::declined) break;
    }
    Segment* const fresh = store_.take();
    empty = {{0, std::min(most, fresh->cell_count())}, fresh, false};
    return Outcome::ok;
  }

  [[nodiscard]] SLUICE_SLOW_PATH Attempt publish(EmptyCells& empty, Pusher /*pusher*/,
                                                 FastPath /*so_far*/) noexcept {
    const Outcome outcome = !empty.is_linked                           ? link_segment(empty)
                            : publish_quickly(empty) == FastPath::done ? Outcome::ok
                                                                       : Outcome::blocked;
    return {outcome == Outcome::ok ? std::exchange(empty.count, 0) : 0, outcome};
  }

  void abandon(const EmptyCells& empty) noexcept {
    empty.is_linked ? empty.segment->settle(empty.count) : store_.put_back(empty.segment);
  }

  // Popping.

  [[nodiscard]] SLUICE_FAST_PATH Outcome claim(FilledCell& filled) noexcept {
    FilledCells run;
    const Outcome outcome = claim(run, 1);
    filled = {run.first, run.place.segment(), run.hazard};
    return outcome;
  }

  [[nodiscard]] SLUICE_FAST_PATH Outcome claim(FilledCells& filled, std::size_t most) noexcept {
    Guard guard(store_.hazards());
    for (Backoff backoff;;) {
      const Position head = protect(guard, *head_);
      const SlotRun run =
          head.segment()->gather(head.number(), std::min(most, Segment::kLongestRun));
      if (run.empty()) [[unlikely]] {
        Position next{};
        if (const Outcome outcome = find_next_segment(head, next); outcome != Outcome::ok)
          return outcome;
        if (!move_head(head, next)) continue;
        guard.clear();  // LIST3. Our own hazard would keep retire() from freeing it.
        retire(head.segment());
      } else if (move_head(head, {head.bits + run.count})) [[likely]] {
        filled = {run, head, 0, guard.detach()};
        return Outcome::ok;
      } else {
        backoff.wait();
      }
    }
  }

  [[nodiscard]] Outcome claim_exactly(FilledCells& filled, std::size_t count) noexcept {
    Guard at_end(store_.hazards());
    Position first{};
    const Outcome outcome = move_head_by(count, at_end, first);
    if (outcome != Outcome::ok) return outcome;
    filled = {{}, first, count, at_end.detach()};
    find_next_part(filled);
    return Outcome::ok;
  }

  SLUICE_FAST_PATH void release(FilledCell filled) noexcept {
    filled.hazard != nullptr ? Hazards::vacate(*filled.hazard) : store_.unpin(filled.segment);
  }
  [[nodiscard]] bool release(FilledCells& filled) noexcept {
    if (filled.left == 0) return Hazards::vacate(*filled.hazard), false;
    find_next_part(filled);
    return true;
  }
  /// A handle pins its segment, since each hazard in use makes retiring a segment slower.
  static void keep(FilledCell& filled) noexcept {
    filled.segment->pin();
    Hazards::vacate(*std::exchange(filled.hazard, nullptr));
  }

  // Closing, and observers.

  [[nodiscard]] static void* cells(const EmptyCells& empty) noexcept {
    return empty.segment->cells();
  }
  [[nodiscard]] static void* cells(FilledCell filled) noexcept { return filled.segment->cells(); }
  [[nodiscard]] static void* cells(const FilledCells& filled) noexcept {
    return filled.place.segment()->cells();
  }

  void shut(CloseState close_state) noexcept {
    if (close_state == CloseState::sealed) seal();
    close_state_.advance_to(close_state);
  }
  [[nodiscard]] CloseState close_state() const noexcept { return close_state_.get(); }

  [[nodiscard]] Event& room() const noexcept { return room_; }
  [[nodiscard]] Event& elements() const noexcept { return elements_; }

  /// The head alone repeats when a segment is reused, so the count of segments goes in its top
  /// bits.
  [[nodiscard]] std::uint64_t progress() const noexcept {
    return head_->load(std::memory_order_relaxed) ^ store_.retired_so_far() << kAboveMostAddresses;
  }
  [[nodiscard]] SLUICE_SLOW_PATH std::size_t size() const noexcept {
    Guard guard(store_.hazards());
    for (;;) {
      const Position head = protect(guard, *head_);
      const std::uint64_t pushed = find_end().elements_before;
      // The guard keeps the head's segment from being reused, so an equal head has not moved.
      if (load(*head_) == head) return static_cast<std::size_t>(pushed - elements_before(head));
    }
  }
  [[nodiscard]] static std::size_t capacity() noexcept { return Shape::capacity; }
  [[nodiscard]] static std::size_t floor() noexcept { return 0; }

 private:
  using Cursor = platform::Atomic<std::uintptr_t>;
  using Guard = Hazards::Guard;
  static constexpr unsigned kAboveMostAddresses = 44;
  static constexpr std::size_t kCellsPrefetchedAhead = 16;

  struct End {
    std::uint64_t elements_before;
    bool sealed;
  };

  [[nodiscard]] static std::uint64_t elements_before(Position position) noexcept {
    return position.segment()->origin().elements_before + position.number();
  }

  [[nodiscard]] SLUICE_FAST_PATH static Position load(const Cursor& cursor,
                                                      platform::Caller = {}) noexcept {
    return {cursor.load(std::memory_order_seq_cst)};  // [head], [tail]
  }
  [[nodiscard]] SLUICE_FAST_PATH static Position protect(Guard& guard,
                                                         const Cursor& cursor) noexcept {
    for (;;) {
      const Position position = load(cursor);
      if (guard.names(position.segment())) return position;
      guard.name(position.segment());
    }
  }
  [[nodiscard]] bool move_head(Position from, Position to, platform::Caller = {}) noexcept {
    return head_->compare_exchange_strong(from.bits, to.bits,
                                          std::memory_order_seq_cst,  // [head]
                                          std::memory_order_relaxed);
  }
  [[nodiscard]] static Position load_link(const Segment& segment, platform::Caller = {}) noexcept {
    return {segment.next.load(std::memory_order_seq_cst)};  // [link]
  }
  /// Returns the link that was there already, or null if this one stands.
  [[nodiscard]] static Position link(Segment& closed, Position to, platform::Caller = {}) noexcept {
    Position found{};
    closed.next.compare_exchange_strong(found.bits, to.bits, std::memory_order_seq_cst);  // [link]
    return found;
  }

  // Pushing.

  /// One attempt. It is `declined` if the tail's segment has no cell left.
  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_at_tail(EmptyCells& empty,
                                                        std::size_t most) noexcept {
    Position tail{tail_->load(std::memory_order_relaxed)};
    const std::size_t count = std::min(most, tail.number());
    if (count == 0) [[unlikely]]
      return FastPath::declined;
    // [tail] acquire: pairs with move_tail().
    if (!tail_->compare_exchange_strong(tail.bits, tail.bits - count, std::memory_order_acquire,
                                        std::memory_order_relaxed)) [[unlikely]] {
      return FastPath::lost_a_race;
    }
    Segment* const segment = tail.segment();
    empty = {{segment->cell_count() - tail.number(), count}, segment, true};
    platform::prefetch_to_write(segment->cells(),
                                (empty.first + kCellsPrefetchedAhead) * cell_size_);
    return FastPath::done;
  }

  /// `blocked` if another push has linked a segment first (LIST1).
  [[nodiscard]] Outcome link_segment(const EmptyCells& empty) noexcept {
    Guard guard(store_.hazards());
    const Position tail = protect(guard, *tail_);
    if (tail.number() != 0) return Outcome::blocked;
    Segment& last = *tail.segment();
    const std::size_t length = last.close();
    empty.segment->begin({last.origin().number + 1, last.origin().elements_before + length},
                         empty.count);
    const Position own = Position::at(empty.segment, empty.segment->cell_count() - empty.count);
    const Position other = link(last, own);
    if (other.segment() == &last) return Outcome::ended;
    if (other == Position{}) elements_.notify(empty.count, [this] { return size(); });
    move_tail(last, other == Position{} ? own : other);
    return other == Position{} ? Outcome::ok : Outcome::blocked;
  }

  /// Moves the tail on, unless another call has. `from` is guarded, and has no cell left.
  void move_tail(Segment& from, Position to) const noexcept {
    Position tail = Position::at(&from, 0);
    if (tail_->compare_exchange_strong(tail.bits, to.bits, std::memory_order_seq_cst,  // [tail]
                                       std::memory_order_relaxed)) {
      from.settle(1);
    }
  }

  [[nodiscard]] End find_end() const noexcept {
    for (Guard guard(store_.hazards());;) {
      Segment& last = *protect(guard, *tail_).segment();
      const auto [length, closed] = last.find_end();
      const Position next = closed ? load_link(last) : Position{};
      if (next == Position{} || next.segment() == &last) {
        return {last.origin().elements_before + length, next != Position{}};
      }
      move_tail(last, next);
    }
  }

  void seal() noexcept {
    for (Guard guard(store_.hazards());;) {
      Segment& last = *protect(guard, *tail_).segment();
      last.close();
      const Position next = link(last, Position::at(&last, 0));  // LIST2
      if (next == Position{} || next.segment() == &last) return;
      move_tail(last, next);
    }
  }

  // Popping.

  /// For a guarded head at which there was no element. On `ok`, `start` is where it should go.
  [[nodiscard]] SLUICE_SLOW_PATH static Outcome find_next_segment(Position head,
                                                                  Position& start) noexcept {
    Segment* const segment = head.segment();
    if (!segment->is_closed_at(head.number())) return Outcome::blocked;
    Segment* const next = load_link(*segment).segment();
    if (next == nullptr) return Outcome::blocked;
    if (next == segment) return Outcome::ended;
    start = Position::at(next, 0);
    return Outcome::ok;
  }

  SLUICE_SLOW_PATH void retire(Segment* segment) noexcept {
    segment->settle(segment->find_end().offset);
    store_.retire(segment);
  }

  /// On `ok`, the caller has `count` elements from `head` on, and `at_end` guards the last.
  [[nodiscard]] Outcome move_head_by(std::size_t count, Guard& at_end, Position& head) noexcept {
    Guard at_head(store_.hazards());
    Position end{};  // Kept between tries, so a retry walks only as far as other pops have gone.
    for (Backoff backoff;; backoff.wait()) {
      head = protect(at_head, *head_);
      const End last = find_end();
      if (last.elements_before - elements_before(head) < count) {
        return last.sealed ? Outcome::ended : Outcome::blocked;
      }
      if (end == Position{} || elements_before(end) < elements_before(head)) {
        end = store_.guard(at_end, head.segment(), head.segment()->origin().number) ? head
                                                                                    : Position{};
      }
      advance(end, at_end, elements_before(head) + count);
      if (end != Position{} && move_head(head, end)) return Outcome::ok;
    }
  }

  /// Moves a guarded position on, to just after an element that has been pushed. It becomes null if
  /// the head overtakes it.
  void advance(Position& position, Guard& guard, std::uint64_t target) noexcept {
    while (position != Position{} && elements_before(position) < target) {
      Segment& segment = *position.segment();
      const auto [number, before] = segment.origin();
      if (before + segment.find_end().offset >= target) {
        const auto left = static_cast<std::size_t>(target - elements_before(position));
        position.bits += segment.gather(position.number(), left).count;
      } else {
        Segment* const next = load_link(segment).segment();
        position = store_.guard(guard, next, number + 1) ? Position::at(next, 0) : Position{};
      }
    }
  }

  /// Moves on to the next adjacent cells of a claim that may span segments.
  void find_next_part(FilledCells& filled) noexcept {
    SlotRun& run = filled;
    filled.place.bits += run.count;
    while ((run = filled.place.segment()->gather(filled.place.number(), filled.left)).empty()) {
      Segment* const finished = filled.place.segment();
      filled.place = Position::at(load_link(*finished).segment(), 0);
      retire(finished);
    }
    filled.left -= run.count;
  }

  std::size_t cell_size_;
  AtomicCloseState close_state_;
  Padded<Cursor> tail_;
  Padded<Cursor> head_;
  mutable Event elements_;
  mutable Event room_;  // Nobody ever waits for it.
  mutable SegmentStore store_;
};

}  // namespace sluice::detail
