#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include <sluice/detail/queue/cell_runs.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/unbounded/hazards.hpp>
#include <sluice/detail/unbounded/segment.hpp>
#include <sluice/detail/unbounded/segment_store.hpp>
#include <sluice/detail/util/prefetch.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The unbounded queue's Core: a list of segments. The tail is the next free cell, and the head the
/// next element. A push takes effect at its CAS in a segment, and a pop at its CAS on the head.
//
// A1. When a segment's cells are all claimed, a push closes it and links the next, with its own
//     elements already there (as in Morrison and Afek's LCRQ). Pushes still in flight in the old
//     one take their elements back and start again, so each retry follows someone's success.
// A2. A segment that is linked to itself ends the queue.
// A3. A claimed cell keeps its segment alive, so a push needs no hazard. Any other use of a segment
//     needs one, or else the duty to retire it.
// A4. Whoever moves the head out of a segment retires it, after taking its own elements from it.
//
// [chain-head] and [chain-tail] seq_cst: each hands over a segment, and is part of its [hazard].
// [link] seq_cst: as [segment-run], for a push that takes effect there.
template <class T>
class Chain {
 public:
  using value_type = T;

  Chain() {
    Segment<T>* const first = store_.take();
    first->begin({}, 0);
    head_.store(Position::at(first, 0).bits, std::memory_order_relaxed);
    tail_.store(Position::at(first, 0).bits, std::memory_order_relaxed);
  }
  ~Chain() {
    for (Discard discard; take(discard, kLongestRun).outcome == Outcome::ok;) {
    }
    delete Position{head_.load(std::memory_order_relaxed)}.segment();
  }
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  template <class Offer>
  [[nodiscard]] SLUICE_FAST_PATH Outcome put_one(Offer offer, Pusher pusher) {
    if (closure_.admits(pusher) && put_at_tail(offer, 1) != 0) [[likely]]
      return Outcome::ok;
    return put(offer, 1, pusher, Race::perhaps_lost).outcome;
  }

  template <class Offer>
  [[nodiscard]] Attempt put(Offer offer, std::size_t most, Pusher pusher) {
    return put(offer, std::min(most, kLongestRun), pusher, Race::not_yet_run);
  }

  [[nodiscard]] SLUICE_FAST_PATH Outcome take_one(Sink<T> auto&& sink) noexcept {
    return take(sink, 1).outcome;
  }

  [[nodiscard]] SLUICE_FAST_PATH Attempt take(Sink<T> auto&& sink, std::size_t most) noexcept {
    Guard guard(store_.hazards());
    for (Backoff backoff;;) {
      const Position head = protect(guard, head_);
      const SlotRun run = head.segment()->gather(head.offset(), std::min(most, kLongestRun));
      if (run.empty()) [[unlikely]] {
        Position next{};
        if (const Outcome outcome = find_next_segment(head, next); outcome != Outcome::ok)
          return {0, outcome};
        if (!move_head(head, next)) continue;
        guard.clear();  // A3. It would keep the segment until the next is retired.
        retire(head.segment());
      } else if (move_head(head, {head.bits + run.count})) [[likely]] {
        drain(*head.segment(), run, sink);
        return {run.count, Outcome::ok};
      } else {
        backoff.wait();
      }
    }
  }

  [[nodiscard]] Outcome take_exactly(Sink<T> auto&& sink, std::size_t count) noexcept {
    Guard at_end(store_.hazards());
    Position first{};
    const Outcome outcome = claim_exactly(count, at_end, first);
    while (outcome == Outcome::ok && count != 0) {
      Segment<T>* const segment = first.segment();
      const SlotRun run = segment->gather(first.offset(), count);
      drain(*segment, run, sink);
      count -= run.count;
      first.bits += run.count;
      if (run.empty()) {
        first = Position::at(load_link(*segment).segment(), 0);
        retire(segment);
      }
    }
    return outcome;
  }

  void shut(Closure closure) noexcept {
    if (closure == Closure::sealed) seal();
    closure_.advance_to(closure);
  }
  [[nodiscard]] Closure closure() const noexcept { return closure_.get(); }

  [[nodiscard]] Event& room() noexcept { return room_; }
  [[nodiscard]] Event& elements() noexcept { return elements_; }

  [[nodiscard]] std::uint64_t progress() const noexcept {
    return head_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t size() const noexcept {
    Guard guard(store_.hazards());
    for (;;) {
      const Position head = protect(guard, head_);
      const std::uint64_t pushed = find_end().elements_before;
      // The guard stays where it is, so an equal word cannot be that of a reused segment.
      if (load(head_) == head) return static_cast<std::size_t>(pushed - elements_before(head));
    }
  }
  [[nodiscard]] static std::size_t capacity() noexcept {
    return std::numeric_limits<std::size_t>::max();
  }
  [[nodiscard]] static std::size_t largest_batch() noexcept { return capacity(); }

 private:
  using Position = SegmentPosition<T>;
  using Cursor = platform::Atomic<std::uintptr_t>;
  using Guard = Hazards::Guard;
  enum class Race { not_yet_run, perhaps_lost };

  static constexpr std::size_t kCells = kCellsPerSegment<T>;
  static constexpr std::size_t kLongestRun = Segment<T>::kLongestRun;

  struct End {
    std::uint64_t elements_before;
    bool sealed;
  };

  [[nodiscard]] static std::uint64_t elements_before(Position position) noexcept {
    return position.segment()->origin().elements_before + position.offset();
  }

  [[nodiscard]] SLUICE_FAST_PATH static Position load(const Cursor& cursor,
                                                      platform::Caller = {}) noexcept {
    return {cursor.load(std::memory_order_seq_cst)};  // [chain-head], [chain-tail]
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
    return head_.compare_exchange_strong(from.bits, to.bits,
                                         std::memory_order_seq_cst,  // [chain-head]
                                         std::memory_order_relaxed);
  }
  [[nodiscard]] static Position load_link(const Segment<T>& segment,
                                          platform::Caller = {}) noexcept {
    return {segment.next.load(std::memory_order_seq_cst)};  // [link]
  }
  /// Returns the link that was there already, or null if this one stands.
  [[nodiscard]] static Position link(Segment<T>& closed, Position to,
                                     platform::Caller = {}) noexcept {
    Position found{};
    closed.next.compare_exchange_strong(found.bits, to.bits, std::memory_order_seq_cst);  // [link]
    return found;
  }

  // Pushing.

  /// One attempt in the tail's segment. Returns how many went in.
  template <class Offer>
  [[nodiscard]] SLUICE_FAST_PATH std::size_t put_at_tail(Offer offer, std::size_t most) noexcept {
    Position tail{tail_.load(std::memory_order_relaxed)};
    const SlotRun run{tail.offset(), std::min(most, kCells - tail.offset())};
    // [chain-tail] acquire: pairs with move_tail().
    if (run.empty() ||
        !tail_.compare_exchange_strong(tail.bits, tail.bits + run.count, std::memory_order_acquire,
                                       std::memory_order_relaxed)) [[unlikely]] {
      return 0;
    }
    Segment<T>& segment = *tail.segment();
    platform::Cell<T>* const cells = segment.cells() + run.first;
    platform::prefetch_to_write(cells, 16 * sizeof(T));
    store_run(offer, cells, run.count);
    if (!segment.append(run)) [[unlikely]] {
      take_back_run(offer, cells, run.count);
      segment.settle(run.count);
      return 0;
    }
    elements_.notify(run.count);
    return run.count;
  }

  template <class Offer>
  [[nodiscard]] SLUICE_SLOW_PATH Attempt put(Offer offer, std::size_t most, Pusher pusher,
                                             Race race) {
    if (!closure_.admits(pusher)) return {0, Outcome::ended};
    for (Backoff backoff;; race = Race::perhaps_lost) {
      if (race == Race::perhaps_lost) {
        if (const std::optional<Attempt> made = put_in_next_segment(offer, most, backoff))
          return *made;
      }
      if (const std::size_t count = put_at_tail(offer, most)) return {count, Outcome::ok};
    }
  }

  /// Nothing if the tail's segment is worth another try (A1).
  template <class Offer>
  [[nodiscard]] std::optional<Attempt> put_in_next_segment(Offer offer, std::size_t count,
                                                           Backoff& backoff) {
    Guard guard(store_.hazards());
    const Position tail = protect(guard, tail_);
    Segment<T>& last = *tail.segment();
    if (tail.offset() != kCells && !last.find_end().closed) {
      guard.clear();
      backoff.wait();
      return std::nullopt;
    }

    const std::size_t length = last.close();
    std::optional<Attempt> made;
    Position next = load_link(last);
    if (next == Position{}) {
      Segment<T>* const fresh = store_.take();
      fresh->begin({last.origin().number + 1, last.origin().elements_before + length}, count);
      store_run(offer, fresh->cells(), count);
      next = link(last, Position::at(fresh, count));
      // Not by its address: `fresh` may be the very segment that beat us, used up and given back.
      if (next == Position{}) {
        next = Position::at(fresh, count);
        elements_.notify(count);
        made = {count, Outcome::ok};
      } else {
        take_back_run(offer, fresh->cells(), count);
        store_.put_back(fresh);
      }
    }
    if (next.segment() == &last) return Attempt{0, Outcome::ended};
    move_tail(last, next);
    return made;
  }

  /// Unless another call has. `from` is guarded.
  void move_tail(Segment<T>& from, Position to) const noexcept {
    for (Position tail{tail_.load(std::memory_order_relaxed)}; tail.segment() == &from;) {
      if (tail_.compare_exchange_strong(tail.bits, to.bits,
                                        std::memory_order_seq_cst,  // [chain-tail]
                                        std::memory_order_relaxed)) {
        return from.settle(kCells - tail.offset() + 1);
      }
    }
  }

  [[nodiscard]] End find_end() const noexcept {
    for (Guard guard(store_.hazards());;) {
      Segment<T>& last = *protect(guard, tail_).segment();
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
      Segment<T>& last = *protect(guard, tail_).segment();
      last.close();
      const Position next = link(last, Position::at(&last, 0));  // A2
      if (next == Position{} || next.segment() == &last) return;
      move_tail(last, next);
    }
  }

  // Popping.

  /// For a guarded head at which there was no element. On `ok`, `start` is where it should go.
  [[nodiscard]] SLUICE_SLOW_PATH static Outcome find_next_segment(Position head,
                                                                  Position& start) noexcept {
    Segment<T>* const segment = head.segment();
    if (!segment->is_closed_at(head.offset())) return Outcome::blocked;
    Segment<T>* const next = load_link(*segment).segment();
    if (next == nullptr) return Outcome::blocked;
    if (next == segment) return Outcome::ended;
    start = Position::at(next, 0);
    return Outcome::ok;
  }

  SLUICE_SLOW_PATH void retire(Segment<T>* segment) noexcept {
    segment->settle(segment->find_end().offset);
    store_.retire(segment);
  }

  /// On `ok`, the caller has `count` elements from `head` on, and `at_end` guards the last.
  [[nodiscard]] Outcome claim_exactly(std::size_t count, Guard& at_end, Position& head) noexcept {
    Guard at_head(store_.hazards());
    Position end{};  // Kept from try to try, so that other pops cost us only their own distance.
    for (Backoff backoff;; backoff.wait()) {
      head = protect(at_head, head_);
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
      Segment<T>& segment = *position.segment();
      const auto [number, before] = segment.origin();
      if (before + segment.find_end().offset >= target) {
        const auto left = static_cast<std::size_t>(target - elements_before(position));
        position.bits += segment.gather(position.offset(), left).count;
      } else {
        Segment<T>* const next = load_link(segment).segment();
        position = store_.guard(guard, next, number + 1) ? Position::at(next, 0) : Position{};
      }
    }
  }

  SLUICE_FAST_PATH void drain(Segment<T>& segment, SlotRun run, Sink<T> auto& sink) const noexcept {
    platform::Cell<T>* const cells = segment.cells() + run.first;
    drain_run(cells, run.count, sink);
    if (takes_lines_) take_lines(cells, run.count);
  }

  const bool takes_lines_ = takes_used_lines();
  ClosureFlag closure_;
  Event elements_;
  Event room_;  // Nobody ever waits for it.
  mutable SegmentStore<Segment<T>> store_;
  alignas(platform::kCacheLine) mutable Cursor tail_;
  alignas(platform::kCacheLine) Cursor head_;
};

}  // namespace sluice::detail
