#pragma once

// The shuffle ring's batches and slow paths. The rules SHUFFLE1 to SHUFFLE8 are in
// shuffle_ring.hpp.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <sluice/detail/shuffle/shuffle_ring.hpp>
#include <sluice/detail/wait/contention.hpp>

namespace sluice::detail {

/// The number reserved after the pop that wrote `head`, whether or not `recorded` shows it yet.
[[nodiscard]] inline std::uint32_t reserved_after(ShuffleHead head, Stamped recorded) noexcept {
  if (head.kind() == ShuffleHead::Kind::reservation) return head.operand();
  const bool unrecorded =
      head.kind() == ShuffleHead::Kind::from_reserved && recorded.place != head.place();
  return unrecorded ? recorded.value - head.count() : recorded.value;
}

[[nodiscard]] inline ShuffleHead reserving(Place place, std::uint32_t reserved) noexcept {
  return ShuffleHead::of(place, ShuffleHead::Kind::reservation, 1, reserved);
}

/// What to mark as finished. While any are reserved it is a word that no head ever equals: were the
/// old mark left, the head would come round to it when the places wrapped.
[[nodiscard]] inline ShuffleHead unless_reserved(ShuffleHead head,
                                                 std::uint32_t reserved) noexcept {
  return reserved == 0
             ? head
             : ShuffleHead::of(head.place(), ShuffleHead::Kind::reservation, /*count=*/2, 0);
}

inline ShuffleRing::ShuffleRing(const ShuffleShape& shape, Arena& arena) noexcept
    : laps_(shape.length),
      capacity_(shape.capacity),
      floor_(shape.floor),
      most_filled_(shape.most_filled),
      idling_(arena.plan().idling()),
      stream_(Random(shape.seed).next()),
      words_(arena, shape.length),
      tail_(arena, ShuffleTail::of(first_place(laps_), Closure::open, 0, 0).bits),
      head_(arena, reserving(first_place(laps_), 0).bits, reserving(first_place(laps_), 0).bits) {
  head_->reserved.initialise({first_place(laps_), 0});
  for (std::uint32_t i = 0; i < shape.length; ++i) {
    words_[i].initialise({laps_.lap_before(laps_.after(first_place(laps_), i)), 0});
  }
}

// Pushing.

SLUICE_FAST_PATH inline Outcome ShuffleRing::measure_opening(Pusher pusher,
                                                             Opening& opening) noexcept {
  const Snapshot seen = snapshot();
  if (!seen.tail.admits(pusher)) return Outcome::ended;
  const bool is_full = seen.size() >= capacity_ || seen.filled >= most_filled_;  // SHUFFLE7
  if (is_full && !may_overfill(pusher)) return Outcome::blocked;
  if (is_full) overfilled_.store(true, std::memory_order_relaxed);  // SHUFFLE8
  finish_push(seen.tail);                                           // SHUFFLE2
  opening = {seen.tail,
             is_full ? 1 : std::min(capacity_ - seen.size(), most_filled_ - seen.filled)};
  return Outcome::ok;
}

SLUICE_SLOW_PATH inline Outcome ShuffleRing::append_elsewhere(Slot slot, Pusher pusher,
                                                              Opening& opening) noexcept {
  for (Backoff backoff(idling_);;) {
    if (opening.room != 0) backoff.wait();
    const Outcome outcome = find_opening(pusher, 1, opening);
    if (outcome != Outcome::ok || try_append(slot, opening)) return outcome;
  }
}

inline void ShuffleRing::shut(Closure closure) noexcept {
  for (ShuffleTail tail = load_tail(); tail.closure() < closure; tail = load_tail()) {
    if (move_tail(tail, ShuffleTail::of(tail.place(), closure, tail.room(), tail.slot()))) return;
  }
}

// Choosing. Every kind of pop follows the one rule, so how pops are batched does not show.

// The first number picks each of n filled places with probability 1/capacity, and the second shares
// out the rest evenly, which makes 1/n. So draw_quickly() can mostly do without knowing n.
inline std::uint32_t ShuffleRing::offset_at(Place head, std::uint32_t filled) const noexcept {
  Random random = random_at(head);
  const std::uint64_t first = random.below(std::max(capacity_, filled));
  return static_cast<std::uint32_t>(first < filled ? first : random.below(filled));
}

/// Fetches the drawn words meanwhile, so that their cache misses overlap the arithmetic.
SLUICE_FLAT_PATH inline DrawPlan ShuffleRing::plan_at(Place head, std::uint32_t count,
                                                      std::uint32_t filled) const noexcept {
  const auto choose = [&](std::uint32_t step) {
    const Place place = laps_.after(head, step);
    const std::uint32_t offset = offset_at(place, filled - step);
    prefetch(laps_.after_any(place, offset));
    return offset;
  };
  return {count, choose};
}

// Popping.

/// Repeats `step(snapshot, available)` until it moves the head, or fewer than `least` may be taken.
/// The tail only grows, so what a snapshot allows stays allowed for as long as its head stands.
template <class Step>
Outcome ShuffleRing::pop_step(std::size_t least, Step step, Quick so_far) noexcept {
  for (Backoff backoff(so_far, idling_);; backoff.wait()) {
    const Snapshot seen = snapshot();
    const bool sealed = seen.tail.closure() == Closure::sealed;
    const std::uint32_t available = seen.size() - (sealed ? 0 : std::min(seen.size(), floor_));
    if (available < least) return sealed ? Outcome::ended : Outcome::blocked;
    finish_calls(seen);
    if (step(seen, available)) return Outcome::ok;
  }
}

SLUICE_SLOW_PATH inline Outcome ShuffleRing::draw_one(Slot& slot, Quick so_far) noexcept {
  return pop_step(
      1,
      [&](const Snapshot& seen, std::uint32_t /*available*/) {
        const std::uint32_t offset = offset_at(seen.head.place(), seen.filled);
        if (try_draw_one(seen.head, offset, slot) != Quick::done) return false;
        mark_finished(unless_reserved(after_drawing(seen.head, offset), seen.reserved));
        room_.notify(1);
        return true;
      },
      so_far);
}

SLUICE_SLOW_PATH inline Outcome ShuffleRing::draw_many(std::size_t least, std::size_t most,
                                                       Draw& draw) noexcept {
  return pop_step(least, [&](const Snapshot& seen, std::uint32_t available) {
    const std::uint32_t count = std::min(static_cast<std::uint32_t>(most), available);
    if (!try_draw_many(seen, Kind::many, count, draw)) return false;
    room_.notify(count);
    return true;
  });
}

inline Outcome ShuffleRing::draw_first(std::size_t most, Draw& draw) noexcept {
  std::uint32_t count = 0;
  static_cast<void>(pop_step(0, [&](Snapshot seen, std::uint32_t /*available*/) {
    count = std::min(static_cast<std::uint32_t>(most), seen.size());
    seen.filled = count;  // To draw so many from among so many is to take them all.
    return count == 0 || try_draw_many(seen, Kind::many, count, draw);
  }));
  if (count == 0) return Outcome::blocked;
  room_.notify(count);
  return Outcome::ok;
}

inline Outcome ShuffleRing::reserve(std::size_t count) noexcept {
  return pop_step(count, [&](const Snapshot& seen, std::uint32_t /*available*/) {
    const std::uint32_t reserved = seen.reserved + static_cast<std::uint32_t>(count);
    if (!move_head(seen.head, reserving(seen.head.place(), reserved))) return false;
    room_.notify(count);
    return true;
  });
}

inline void ShuffleRing::draw_reserved(std::size_t count, Draw& draw) noexcept {
  static_cast<void>(pop_step(0, [&](const Snapshot& seen, std::uint32_t /*available*/) {
    return try_draw_many(seen, Kind::from_reserved, static_cast<std::uint32_t>(count), draw);
  }));
  room_.notify(count);  // SHUFFLE7
}

SLUICE_SLOW_PATH inline bool ShuffleRing::try_draw_many(const Snapshot& seen, Kind kind,
                                                        std::uint32_t count, Draw& draw) noexcept {
  const Place first = seen.head.place();
  const DrawPlan plan = plan_at(first, count, seen.filled);
  draw.count = count;
  std::ranges::transform(plan.drawn(), draw.numbers.begin(), [&](std::uint32_t offset) {
    return at(laps_.after_any(first, offset)).load().value;
  });

  const ShuffleHead next = ShuffleHead::of(laps_.after(first, count), kind, count, seen.filled);
  if (!move_head(seen.head, next)) return false;
  make_moves(next, plan.moves());
  if (kind == Kind::from_reserved) record_reserved(next);
  mark_finished(unless_reserved(next, seen.reserved - (kind == Kind::from_reserved ? count : 0)));
  return true;
}

// Finishing a call, our own or another thread's (SHUFFLE1).

inline void ShuffleRing::finish_calls(const Snapshot& seen) noexcept {
  finish_push(seen.tail);
  if (load_finished() != seen.head) finish_pop(seen.head);
}

SLUICE_SLOW_PATH inline void ShuffleRing::finish_pop(ShuffleHead head) noexcept {
  if (head.kind() == Kind::one) {
    make_moves(head, std::array{DrawPlan::Move{.from = 0, .to = head.operand()}});
  } else if (head.kind() != Kind::reservation) {
    const Place first = laps_.before(head.place(), head.count());
    make_moves(head, plan_at(first, head.count(), head.operand()).moves());
  }
  if (head.kind() == Kind::reservation || head.kind() == Kind::from_reserved) record_reserved(head);
}

inline void ShuffleRing::make_moves(ShuffleHead head,
                                    std::span<const DrawPlan::Move> moves) noexcept {
  const Place first = laps_.before(head.place(), head.count());
  for (const DrawPlan::Move move : moves) {
    const Place from = laps_.after(first, move.from);
    const Place to = laps_.after_any(first, move.to);
    const Stamped passed_over = at(from).load();
    const Stamped gap = at(to).load();
    // Each is a sign that every move has been made: by SHUFFLE2, or by SHUFFLE5.
    if (load_head() != head || passed_over.place != from || gap.place != to) return;
    if (gap.value != passed_over.value) at(to).replace(gap, {to, passed_over.value});
  }
}

inline void ShuffleRing::record_reserved(ShuffleHead head) noexcept {
  const Stamped recorded = head_->reserved.load();
  if (load_head() == head)
    head_->reserved.replace(recorded, {head.place(), reserved_after(head, recorded)});
}

// Looking.

SLUICE_FAST_PATH inline ShuffleRing::Snapshot ShuffleRing::snapshot() const noexcept {
  for (ShuffleHead head = load_head();;) {
    const Stamped recorded = head_->reserved.load();
    const ShuffleTail tail = load_tail();
    const ShuffleHead again = load_head();
    if (again == head) {
      return {head, tail, laps_.distance(head.place(), tail.place()),
              reserved_after(head, recorded)};
    }
    head = again;
  }
}

inline void ShuffleRing::predict(Draw& upcoming) const noexcept {
  const Place head = load_finished().place();
  upcoming.count = 0;
  for (std::uint32_t i = 0; i < kLargestDraw; ++i) {
    const Place first = laps_.after(head, i);
    const Place place = laps_.after_any(first, first_offset(first));
    prefetch(place);
    const Stamped word = at(place).load();
    upcoming.numbers[upcoming.count] = word.value;
    upcoming.count += word.place == place ? 1 : 0;
  }
}

}  // namespace sluice::detail
