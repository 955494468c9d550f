#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/shuffle/draw_plan.hpp>
#include <sluice/detail/shuffle/shuffle_shape.hpp>
#include <sluice/detail/shuffle/shuffle_words.hpp>
#include <sluice/detail/shuffle/slot_shards.hpp>
#include <sluice/detail/util/random.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/event.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The slots of all stored elements, side by side in a ring: a lock-free Fisher-Yates shuffle. A
/// push appends its slot. A pop draws the slot at any position, and the first slot fills the gap.
///
///          head                    tail                  head               tail
///         [ a  b  c  d  e  f  g  h ]      draws e   ->     [ b  c  d  a  f  g  h ]
//
// SHUFFLE1. A call takes effect at one CAS, a push on the tail and a pop on the head. The new word
//     says which writes to the ring are still to come, and any thread can make them.
// SHUFFLE2. A thread moves the head or the tail on only after those writes have been made. So only
//     the latest push and the latest pop can be unfinished. Others help them instead of waiting.
// SHUFFLE3. What a pop reads from the ring is valid only if the head has not moved since.
// SHUFFLE4. Until the positions wrap, no ring word has the same value twice. It is stamped with its
//     position; a slot only moves towards the tail; and a slot that is pushed again starts beyond
//     its old positions.
// SHUFFLE5. The tail cannot lap a position that is still needed. Each such position has a slot of
//     its own, which a pop releases only after its moves, and a lap has a position for every slot.
//     A helper holds no slot, so it checks the stamp of every word that it reads.
// SHUFFLE6. A pop_exactly() that is too large for one draw first *earmarks* that many elements, and
//     then draws them in parts. Earmarked elements are a number, not particular slots. They are in
//     the ring, but count for neither size nor floor.
// SHUFFLE7. An earmark makes room while its slots are still in use, and pushes may fill that room.
//     They leave the last few slots free, as the search for those would be long.
// SHUFFLE8. A Reservation's commit appends even to a full ring; SHUFFLE5 still holds. The fast
//     path draws only over the capacity. So once the ring has been overfilled, that path first
//     checks that no position beyond the capacity is filled.
class ShuffleRing {
 public:
  /// The tail as a push found it, and how many more slots are known to fit.
  struct PushWindow {
    ShuffleTail tail;
    std::uint32_t room;
  };

  /// Slots that a pop has drawn, and must release once it has emptied them.
  struct Draw {
    [[nodiscard]] std::span<const SlotIndex> drawn() const noexcept {
      return {numbers.data(), count};
    }

    std::array<SlotIndex, kLargestDraw> numbers;
    std::uint32_t count;
  };

  [[nodiscard]] static std::size_t footprint(const ShuffleShape& shape,
                                             const StoragePlan& plan) noexcept {
    return plan.bytes_for<StampedWord>(shape.length) + plan.bytes_for<Tail>() +
           plan.bytes_for<Head>();
  }
  ShuffleRing(const ShuffleShape& shape, Arena& arena) noexcept;

  // Pushing: find a window, fill slots, append each, and notify the consumers.

  /// On `ok` there is room for at least one, and for `wanted` if that many fit.
  [[nodiscard]] SLUICE_FAST_PATH Outcome find_window(Pusher pusher, std::size_t wanted,
                                                     PushWindow& window) noexcept {
    const ShuffleTail tail = load_tail();
    if (tail.room() < wanted || !tail.admits(pusher) || !is_filled(last_position(tail)))
        [[unlikely]] {
      return measure_window(pusher, window);
    }
    window = {tail, tail.room()};
    return Outcome::ok;
  }

  /// Appends at the window's tail, or at a later one, and leaves `window` ready for the next slot.
  [[nodiscard]] SLUICE_FAST_PATH Outcome append(SlotIndex slot, Pusher pusher,
                                                PushWindow& window) noexcept {
    if (window.room != 0 && try_append(slot, window)) [[likely]]
      return Outcome::ok;
    return append_slowly(slot, pusher, window);
  }

  /// Wakes consumers for the `count` slots just appended, unless the floor is not yet covered.
  SLUICE_FAST_PATH void notify_consumers(std::size_t count, const PushWindow& window) noexcept {
    // Every push after the first `floor_` is above the floor, and needs no snapshot. When the
    // positions wrap, later pushes look like the first again, so size() has the last word.
    const bool filling = laps_.distance(first_position(laps_), window.tail.position()) <= floor_;
    if (!filling || size() > floor_) elements_.notify(count, [this] { return size(); });
  }

  // Popping. Each of these wakes producers for the room it makes.

  /// Draws one without a look at the tail: a word's stamp tells whether its position is filled.
  [[nodiscard]] SLUICE_FAST_PATH FastPath draw_quickly(SlotIndex& slot) noexcept {
    const ShuffleHead head = load_finished();
    if (!is_filled(laps_.after(head.position(), floor_))) return FastPath::declined;
    if (overfilled_.load(std::memory_order_relaxed) &&
        is_filled(laps_.after(head.position(), capacity_))) [[unlikely]] {
      return FastPath::declined;  // SHUFFLE8
    }
    const std::uint32_t offset = first_offset(head.position());
    const FastPath fast = try_draw_one(head, offset, slot);
    if (fast != FastPath::done) return fast;
    mark_finished(after_drawing(head, offset));
    room_.notify(1);
    return fast;
  }
  /// True if the size was certainly down to the floor; false means "not known". The head only
  /// advances, so an old head can only make the size seem larger.
  [[nodiscard]] bool is_certainly_at_floor() const noexcept {
    const ShuffleHead head = load_head();
    const ShuffleTail tail = load_tail();
    return tail.close_state() != CloseState::sealed &&
           laps_.distance(head.position(), tail.position()) <= floor_;
  }
  [[nodiscard]] Outcome draw_one(SlotIndex& slot, FastPath so_far = FastPath::declined) noexcept;

  /// The draws of single pops are known in advance. So one in every kLargestDraw predicts the slots
  /// of the next so many, and their cache misses overlap.
  [[nodiscard]] bool is_time_to_predict() const noexcept {
    return bits_of(load_finished().position()) % kLargestDraw == 0;
  }
  void predict(Draw& upcoming) const noexcept;

  /// Draws `least` to `most` slots with one CAS. `most` is no more than kLargestDraw.
  [[nodiscard]] Outcome draw_many(std::size_t least, std::size_t most, Draw& draw) noexcept;

  /// Takes 1 to `most` from the front of the ring, whatever the floor.
  [[nodiscard]] Outcome draw_first(std::size_t most, Draw& draw) noexcept;

  /// After `ok`, the caller must draw_earmarked() exactly `count` in all (SHUFFLE6).
  [[nodiscard]] Outcome earmark(std::size_t count) noexcept;
  void draw_earmarked(std::size_t count, Draw& draw) noexcept;

  void shut(CloseState close_state) noexcept;
  [[nodiscard]] CloseState close_state() const noexcept { return load_tail().close_state(); }

  [[nodiscard]] Event& room() const noexcept { return room_; }
  [[nodiscard]] Event& elements() const noexcept { return elements_; }

  [[nodiscard]] std::uint64_t progress() const noexcept {
    return head_->word.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t size() const noexcept { return snapshot().size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] std::size_t floor() const noexcept { return floor_; }

 private:
  using Kind = ShuffleHead::Kind;

  static constexpr std::uint32_t kPushLookahead = 32;  // In positions.

  /// The whole state, as it was when the tail was read.
  struct Snapshot {
    [[nodiscard]] std::uint32_t size() const noexcept { return filled - earmarked; }

    ShuffleHead head;
    ShuffleTail tail;
    std::uint32_t filled;  ///< Positions from the head to the tail.
    std::uint32_t earmarked;
  };

  [[nodiscard]] ShuffleHead load_head(platform::Caller = {}) const noexcept {
    // [head] seq_cst: sees the ring as its writer did, and a waiting push sees room or is woken.
    return {head_->word.load(std::memory_order_seq_cst)};
  }
  [[nodiscard]] bool move_head(ShuffleHead from, ShuffleHead to, platform::Caller = {}) noexcept {
    // [head] seq_cst: pairs with load_head(), and comes before room_.notify().
    return head_->word.compare_exchange_strong(from.bits, to.bits, std::memory_order_seq_cst,
                                               std::memory_order_relaxed);
  }
  [[nodiscard]] ShuffleTail load_tail(platform::Caller = {}) const noexcept {
    // [tail] seq_cst: sees the slot's element, and a waiting pop sees it or is woken.
    return {tail_->load(std::memory_order_seq_cst)};
  }
  [[nodiscard]] bool move_tail(ShuffleTail from, ShuffleTail to, platform::Caller = {}) noexcept {
    // [tail] seq_cst: pairs with load_tail(), and comes before elements_.notify().
    return tail_->compare_exchange_strong(from.bits, to.bits, std::memory_order_seq_cst,
                                          std::memory_order_relaxed);
  }
  [[nodiscard]] ShuffleHead load_finished(platform::Caller = {}) const noexcept {
    // [finished] acquire: pairs with mark_finished().
    return {head_->finished.load(std::memory_order_acquire)};
  }
  void mark_finished(ShuffleHead head, platform::Caller = {}) noexcept {
    // [finished] release: whoever trusts this head sees its moves.
    head_->finished.store(head.bits, std::memory_order_release);
  }

  [[nodiscard]] StampedWord& at(ShufflePosition position) const noexcept {
    return words_[laps_.index(position)];
  }
  void prefetch(ShufflePosition position) const noexcept {
    words_.prefetch_to_write(laps_.index(position), 1);
  }
  [[nodiscard]] bool is_filled(ShufflePosition position, platform::Caller = {}) const noexcept {
    return at(position).load().position == position;
  }
  [[nodiscard]] ShufflePosition last_position(ShuffleTail tail) const noexcept {
    return laps_.before(tail.position());
  }

  /// Each position has its own two numbers of the seed's stream, so no generator is shared.
  [[nodiscard]] Random random_at(ShufflePosition position) const noexcept {
    Random random(stream_);
    random.skip(std::uint64_t{2} * bits_of(position));
    return random;
  }

  /// The first of offset_at()'s two numbers. It is the answer if that position is filled.
  [[nodiscard]] std::uint32_t first_offset(ShufflePosition head) const noexcept {
    return static_cast<std::uint32_t>(random_at(head).below(capacity_));
  }

  [[nodiscard]] SLUICE_FAST_PATH bool try_append(SlotIndex slot, PushWindow& window) noexcept {
    const ShufflePosition position = window.tail.position();
    const std::uint32_t room = window.room - 1;
    const ShuffleTail next = ShuffleTail::of(laps_.after(position), window.tail.close_state(),
                                             std::min(room, ShuffleTail::kMostRoom), slot);
    if (!move_tail(window.tail, next)) return false;
    finish_push(next);
    words_.prefetch_to_write(laps_.index(position) + kPushLookahead, 1);
    window = {next, room};
    return true;
  }

  /// Makes the write that follows the push which wrote `tail`, unless it has been made. It checks
  /// the tail as well as the stamp, in case this thread was suspended until the laps wrapped.
  SLUICE_FAST_PATH void finish_push(ShuffleTail tail) noexcept {
    const ShufflePosition position = last_position(tail);
    for (StampedWord& word = at(position);;) {
      const Stamped seen = word.load();
      if (seen.position != laps_.lap_before(position) || load_tail().position() != tail.position())
        return;
      if (word.replace(seen, {position, tail.slot()})) return;
    }
  }

  [[nodiscard]] ShuffleHead after_drawing(ShuffleHead head, std::uint32_t offset) const noexcept {
    return ShuffleHead::of(laps_.after(head.position()), ShuffleHead::Kind::one, 1, offset);
  }

  /// Fails if the position is not filled, or the head has moved.
  [[nodiscard]] SLUICE_FAST_PATH FastPath try_draw_one(ShuffleHead head, std::uint32_t offset,
                                                       SlotIndex& slot) noexcept {
    const ShufflePosition position = laps_.after_any(head.position(), offset);
    const Stamped chosen = at(position).load();
    if (chosen.position != position) return FastPath::declined;
    const SlotIndex first = at(head.position()).load().value;
    if (!move_head(head, after_drawing(head, offset))) return FastPath::lost_a_race;
    at(position).replace(chosen, {position, first});
    slot = chosen.value;
    return FastPath::done;
  }

  [[nodiscard]] Outcome measure_window(Pusher pusher, PushWindow& window) noexcept;
  [[nodiscard]] Outcome append_slowly(SlotIndex slot, Pusher pusher, PushWindow& window) noexcept;
  template <class Step>
  [[nodiscard]] Outcome retry_pop(std::size_t least, Step step,
                                  FastPath so_far = FastPath::declined) noexcept;
  [[nodiscard]] bool try_draw_many(const Snapshot& seen, ShuffleHead::Kind kind,
                                   std::uint32_t count, Draw& draw) noexcept;
  [[nodiscard]] std::uint32_t offset_at(ShufflePosition head, std::uint32_t filled) const noexcept;
  [[nodiscard]] DrawPlan plan_at(ShufflePosition head, std::uint32_t count,
                                 std::uint32_t filled) const noexcept;
  [[nodiscard]] Snapshot snapshot() const noexcept;
  void finish_latest_calls(const Snapshot& seen) noexcept;
  void finish_pop(ShuffleHead head) noexcept;
  void make_moves(ShuffleHead head, std::span<const DrawPlan::Move> moves) noexcept;
  void record_earmarked(ShuffleHead head) noexcept;

  using Tail = platform::Atomic<std::uint64_t>;
  struct Head {
    platform::Atomic<std::uint64_t> word;
    /// A recent head, from finished_mark(). The fast path starts from this, and so need not help.
    platform::Atomic<std::uint64_t> finished;
    StampedWord earmarked{};  ///< As of the latest pop that changed it and is finished.
  };

  const ShuffleLaps laps_;
  const std::uint32_t capacity_;
  const std::uint32_t floor_;
  const std::uint32_t most_filled_;
  const Idling idling_;
  platform::Atomic<bool> overfilled_{false};  // SHUFFLE8
  const std::uint64_t stream_;
  ArenaArray<StampedWord> words_;
  Padded<Tail> tail_;
  Padded<Head> head_;
  mutable Event room_;
  mutable Event elements_;
};

}  // namespace sluice::detail
