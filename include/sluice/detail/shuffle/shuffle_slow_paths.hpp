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

/// The number earmarked after the pop that wrote `head`, whether or not `recorded` shows it yet.
[[nodiscard]] inline std::uint32_t earmarked_after(ShuffleHead head, Stamped recorded) noexcept {
  if (head.kind() == ShuffleHead::Kind::earmark) return head.operand();
  const bool unrecorded =
      head.kind() == ShuffleHead::Kind::from_earmarked && recorded.position != head.position();
  return unrecorded ? recorded.value - head.count() : recorded.value;
}

[[nodiscard]] inline ShuffleHead earmarking(ShufflePosition position,
                                            std::uint32_t earmarked) noexcept {
  return ShuffleHead::of(position, ShuffleHead::Kind::earmark, 1, earmarked);
}

/// What a finished pop gives mark_finished(): its head, if nothing is earmarked. Otherwise it is a
/// word that no head ever equals, so the fast path fails. Leaving the old mark would not do, as
/// the head would come round to it when the positions wrapped.
[[nodiscard]] inline ShuffleHead finished_mark(ShuffleHead head, std::uint32_t earmarked) noexcept {
  return earmarked == 0
             ? head
             : ShuffleHead::of(head.position(), ShuffleHead::Kind::earmark, /*count=*/2, 0);
}

inline ShuffleRing::ShuffleRing(const ShuffleShape& shape, Arena& arena) noexcept
    : laps_(shape.length),
      capacity_(shape.capacity),
      floor_(shape.floor),
      most_filled_(shape.most_filled),
      idling_(arena.plan().idling()),
      stream_(Random(shape.seed).next()),
      words_(arena, shape.length),
      tail_(arena, ShuffleTail::of(first_position(laps_), CloseState::open, 0, 0).bits),
      head_(arena, earmarking(first_position(laps_), 0).bits,
            earmarking(first_position(laps_), 0).bits) {
  head_->earmarked.initialise({first_position(laps_), 0});
  for (std::uint32_t i = 0; i < shape.length; ++i) {
    words_[i].initialise({laps_.lap_before(laps_.after(first_position(laps_), i)), 0});
  }
}

// Pushing.

SLUICE_FAST_PATH inline Outcome ShuffleRing::measure_window(Pusher pusher,
                                                            PushWindow& window) noexcept {
  const Snapshot seen = snapshot();
  if (!seen.tail.admits(pusher)) return Outcome::ended;
  const bool is_full = seen.size() >= capacity_ || seen.filled >= most_filled_;  // SHUFFLE7
  if (is_full && !may_overfill(pusher)) return Outcome::blocked;
  if (is_full) overfilled_.store(true, std::memory_order_relaxed);  // SHUFFLE8
  finish_push(seen.tail);                                           // SHUFFLE2
  window = {seen.tail, is_full ? 1 : std::min(capacity_ - seen.size(), most_filled_ - seen.filled)};
  return Outcome::ok;
}

SLUICE_SLOW_PATH inline Outcome ShuffleRing::append_slowly(SlotIndex slot, Pusher pusher,
                                                           PushWindow& window) noexcept {
  for (Backoff backoff(idling_);;) {
    if (window.room != 0) backoff.wait();
    const Outcome outcome = find_window(pusher, 1, window);
    if (outcome != Outcome::ok || try_append(slot, window)) return outcome;
  }
}

inline void ShuffleRing::shut(CloseState close_state) noexcept {
  for (ShuffleTail tail = load_tail(); tail.close_state() < close_state; tail = load_tail()) {
    if (move_tail(tail, ShuffleTail::of(tail.position(), close_state, tail.room(), tail.slot())))
      return;
  }
}

// Choosing. Every kind of pop uses offset_at(), so batching does not change a seeded order.

// The first number picks each of n filled positions with probability 1/capacity, and the second
// shares out the rest evenly, which makes 1/n. So draw_quickly() can mostly do without knowing n.
inline std::uint32_t ShuffleRing::offset_at(ShufflePosition head,
                                            std::uint32_t filled) const noexcept {
  Random random = random_at(head);
  const std::uint64_t first = random.below(std::max(capacity_, filled));
  return static_cast<std::uint32_t>(first < filled ? first : random.below(filled));
}

/// Prefetches the drawn words meanwhile, so that their cache misses overlap the arithmetic.
SLUICE_FLAT_PATH inline DrawPlan ShuffleRing::plan_at(ShufflePosition head, std::uint32_t count,
                                                      std::uint32_t filled) const noexcept {
  const auto choose = [&](std::uint32_t step) {
    const ShufflePosition position = laps_.after(head, step);
    const std::uint32_t offset = offset_at(position, filled - step);
    prefetch(laps_.after_any(position, offset));
    return offset;
  };
  return {count, choose};
}

// Popping.

/// Repeats `step(snapshot, available)` until it moves the head, or fewer than `least` may be taken.
/// The tail only grows, so what a snapshot allows stays allowed for as long as its head stands.
template <class Step>
Outcome ShuffleRing::retry_pop(std::size_t least, Step step, FastPath so_far) noexcept {
  for (Backoff backoff(so_far, idling_);; backoff.wait()) {
    const Snapshot seen = snapshot();
    const bool sealed = seen.tail.close_state() == CloseState::sealed;
    const std::uint32_t available = seen.size() - (sealed ? 0 : std::min(seen.size(), floor_));
    if (available < least) return sealed ? Outcome::ended : Outcome::blocked;
    finish_latest_calls(seen);
    if (step(seen, available)) return Outcome::ok;
  }
}

SLUICE_SLOW_PATH inline Outcome ShuffleRing::draw_one(SlotIndex& slot, FastPath so_far) noexcept {
  return retry_pop(
      1,
      [&](const Snapshot& seen, std::uint32_t /*available*/) {
        const std::uint32_t offset = offset_at(seen.head.position(), seen.filled);
        if (try_draw_one(seen.head, offset, slot) != FastPath::done) return false;
        mark_finished(finished_mark(after_drawing(seen.head, offset), seen.earmarked));
        room_.notify(1);
        return true;
      },
      so_far);
}

SLUICE_SLOW_PATH inline Outcome ShuffleRing::draw_many(std::size_t least, std::size_t most,
                                                       Draw& draw) noexcept {
  return retry_pop(least, [&](const Snapshot& seen, std::uint32_t available) {
    const std::uint32_t count = std::min(static_cast<std::uint32_t>(most), available);
    if (!try_draw_many(seen, Kind::many, count, draw)) return false;
    room_.notify(count);
    return true;
  });
}

inline Outcome ShuffleRing::draw_first(std::size_t most, Draw& draw) noexcept {
  std::uint32_t count = 0;
  static_cast<void>(retry_pop(0, [&](Snapshot seen, std::uint32_t /*available*/) {
    count = std::min(static_cast<std::uint32_t>(most), seen.size());
    seen.filled = count;  // Drawing n from the first n takes just those.
    return count == 0 || try_draw_many(seen, Kind::many, count, draw);
  }));
  if (count == 0) return Outcome::blocked;
  room_.notify(count);
  return Outcome::ok;
}

inline Outcome ShuffleRing::earmark(std::size_t count) noexcept {
  return retry_pop(count, [&](const Snapshot& seen, std::uint32_t /*available*/) {
    const std::uint32_t earmarked = seen.earmarked + static_cast<std::uint32_t>(count);
    if (!move_head(seen.head, earmarking(seen.head.position(), earmarked))) return false;
    room_.notify(count);
    return true;
  });
}

inline void ShuffleRing::draw_earmarked(std::size_t count, Draw& draw) noexcept {
  static_cast<void>(retry_pop(0, [&](const Snapshot& seen, std::uint32_t /*available*/) {
    return try_draw_many(seen, Kind::from_earmarked, static_cast<std::uint32_t>(count), draw);
  }));
  room_.notify(count);  // SHUFFLE7
}

SLUICE_SLOW_PATH inline bool ShuffleRing::try_draw_many(const Snapshot& seen, Kind kind,
                                                        std::uint32_t count, Draw& draw) noexcept {
  const ShufflePosition first = seen.head.position();
  const DrawPlan plan = plan_at(first, count, seen.filled);
  draw.count = count;
  std::ranges::transform(plan.drawn(), draw.numbers.begin(), [&](std::uint32_t offset) {
    return at(laps_.after_any(first, offset)).load().value;
  });

  const ShuffleHead next = ShuffleHead::of(laps_.after(first, count), kind, count, seen.filled);
  if (!move_head(seen.head, next)) return false;
  make_moves(next, plan.moves());
  if (kind == Kind::from_earmarked) record_earmarked(next);
  mark_finished(finished_mark(next, seen.earmarked - (kind == Kind::from_earmarked ? count : 0)));
  return true;
}

// Finishing a call, our own or another thread's (SHUFFLE1).

inline void ShuffleRing::finish_latest_calls(const Snapshot& seen) noexcept {
  finish_push(seen.tail);
  if (load_finished() != seen.head) finish_pop(seen.head);
}

SLUICE_SLOW_PATH inline void ShuffleRing::finish_pop(ShuffleHead head) noexcept {
  if (head.kind() == Kind::one) {
    make_moves(head, std::array{DrawPlan::Move{.from = 0, .to = head.operand()}});
  } else if (head.kind() != Kind::earmark) {
    const ShufflePosition first = laps_.before(head.position(), head.count());
    make_moves(head, plan_at(first, head.count(), head.operand()).moves());
  }
  if (head.kind() == Kind::earmark || head.kind() == Kind::from_earmarked) record_earmarked(head);
}

inline void ShuffleRing::make_moves(ShuffleHead head,
                                    std::span<const DrawPlan::Move> moves) noexcept {
  const ShufflePosition first = laps_.before(head.position(), head.count());
  for (const DrawPlan::Move move : moves) {
    const ShufflePosition from = laps_.after(first, move.from);
    const ShufflePosition to = laps_.after_any(first, move.to);
    const Stamped passed_over = at(from).load();
    const Stamped gap = at(to).load();
    // A new head (SHUFFLE2) or a lapped word (SHUFFLE5) shows that every move has been made.
    if (load_head() != head || passed_over.position != from || gap.position != to) return;
    if (gap.value != passed_over.value) at(to).replace(gap, {to, passed_over.value});
  }
}

inline void ShuffleRing::record_earmarked(ShuffleHead head) noexcept {
  const Stamped recorded = head_->earmarked.load();
  if (load_head() == head)
    head_->earmarked.replace(recorded, {head.position(), earmarked_after(head, recorded)});
}

// Looking.

SLUICE_FAST_PATH inline ShuffleRing::Snapshot ShuffleRing::snapshot() const noexcept {
  for (ShuffleHead head = load_head();;) {
    const Stamped recorded = head_->earmarked.load();
    const ShuffleTail tail = load_tail();
    const ShuffleHead again = load_head();
    if (again == head) {
      return {head, tail, laps_.distance(head.position(), tail.position()),
              earmarked_after(head, recorded)};
    }
    head = again;
  }
}

inline void ShuffleRing::predict(Draw& upcoming) const noexcept {
  const ShufflePosition head = load_finished().position();
  upcoming.count = 0;
  for (std::uint32_t i = 0; i < kLargestDraw; ++i) {
    const ShufflePosition first = laps_.after(head, i);
    const ShufflePosition position = laps_.after_any(first, first_offset(first));
    prefetch(position);
    const Stamped word = at(position).load();
    upcoming.numbers[upcoming.count] = word.value;
    upcoming.count += word.position == position ? 1 : 0;
  }
}

}  // namespace sluice::detail
