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
#include <sluice/detail/wait/event.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The slots of all stored elements, side by side in a ring: a lock-free Fisher-Yates shuffle. A
/// push appends its slot. A pop draws the slot at any place, and the first slot moves into the gap.
///
///          head                    tail                  head               tail
///         [ a  b  c  d  e  f  g  h ]      draws e   ->     [ b  c  d  a  f  g  h ]
//
// SHUFFLE1. A call takes effect at one CAS, a push on the tail and a pop on the head. The new word
//     says which writes to the ring are still to come, and any thread can make them.
// SHUFFLE2. A cursor moves on only when those writes have been made. So only the latest push and
//     the latest pop can be unfinished, and nobody waits for either.
// SHUFFLE3. What a pop reads from the ring counts only if the head has not moved since.
// SHUFFLE4. Until the places wrap, no ring word has the same value twice: it is stamped with its
//     place, a slot only moves towards the tail, and one that is pushed again starts beyond its old
//     places.
// SHUFFLE5. The tail cannot lap a place that is still needed: each has a slot of its own, which a
//     pop releases only after its moves, and there are no more slots than places in a lap. A helper
//     holds no slot, so it checks the stamp of every word that it reads.
// SHUFFLE6. An all-or-nothing batch that is too large for one draw first reserves its number, and
//     then draws against that. What is reserved is in the ring, but counts for neither size nor
//     floor.
// SHUFFLE7. Pushes refill the room that a reservation makes while its slots are still in use. They
//     stop short of the last slots, since finding those, or that there are none, takes a long
//     search.
// SHUFFLE8. A reserved cell is appended whatever the size; SHUFFLE5 still holds. Once that has
//     happened, the quick draw, which ranges over the capacity, checks that no place beyond that is
//     filled.
class ShuffleRing {
 public:
  /// The tail as a push found it, and how many are known to fit behind it.
  struct Opening {
    ShuffleTail tail;
    std::uint32_t room;
  };

  /// Slots that a pop has drawn, and must release once it has emptied them.
  struct Draw {
    [[nodiscard]] std::span<const Slot> drawn() const noexcept { return {numbers.data(), count}; }

    std::array<Slot, kLargestDraw> numbers;
    std::uint32_t count;
  };

  [[nodiscard]] static std::size_t footprint(const ShuffleShape& shape,
                                             const StoragePlan& plan) noexcept {
    return plan.bytes_for<StampedWord>(shape.length) + plan.bytes_for<Tail>() +
           plan.bytes_for<Head>();
  }
  ShuffleRing(const ShuffleShape& shape, Arena& arena) noexcept;

  // Pushing: find an opening, fill slots, append each, announce them.

  /// On `ok` there is room for at least one, and for `wanted` if that many fit.
  [[nodiscard]] SLUICE_FAST_PATH Outcome find_opening(Pusher pusher, std::size_t wanted,
                                                      Opening& opening) noexcept {
    const ShuffleTail tail = load_tail();
    if (tail.room() < wanted || !tail.admits(pusher) || !holds(last_place(tail))) [[unlikely]] {
      return measure_opening(pusher, opening);
    }
    opening = {tail, tail.room()};
    return Outcome::ok;
  }

  /// Appends at the opening, or at a later one, and leaves `opening` ready for the next slot.
  [[nodiscard]] SLUICE_FAST_PATH Outcome append(Slot slot, Pusher pusher,
                                                Opening& opening) noexcept {
    if (opening.room != 0 && try_append(slot, opening)) [[likely]]
      return Outcome::ok;
    return append_elsewhere(slot, pusher, opening);
  }

  /// Wakes consumers for the `count` slots just appended, unless the floor is not yet covered.
  SLUICE_FAST_PATH void announce(std::size_t count, const Opening& opening) noexcept {
    // After the first `floor_` pushes all are above it, which spares them a snapshot. size() is
    // for when the places have wrapped, and it only seems that so few have been made.
    const bool filling = laps_.distance(first_place(laps_), opening.tail.place()) <= floor_;
    if (!filling || size() > floor_) elements_.notify(count, [this] { return size(); });
  }

  // Popping. Each of these wakes producers for the room it makes.

  /// Draws one without a look at the tail: a ring word's stamp tells whether its place is filled.
  [[nodiscard]] SLUICE_FAST_PATH Quick draw_quickly(Slot& slot) noexcept {
    const ShuffleHead head = load_finished();
    if (!holds(laps_.after(head.place(), floor_))) return Quick::complicated;
    if (overfilled_.load(std::memory_order_relaxed) && holds(laps_.after(head.place(), capacity_)))
        [[unlikely]] {
      return Quick::complicated;  // SHUFFLE8
    }
    const std::uint32_t offset = first_offset(head.place());
    const Quick quick = try_draw_one(head, offset, slot);
    if (quick != Quick::done) return quick;
    mark_finished(after_drawing(head, offset));
    room_.notify(1);
    return quick;
  }
  /// False means "not known". The head only advances, so no more were there at the tail's reading.
  [[nodiscard]] bool is_plainly_at_floor() const noexcept {
    const ShuffleHead head = load_head();
    const ShuffleTail tail = load_tail();
    return tail.closure() != Closure::sealed &&
           laps_.distance(head.place(), tail.place()) <= floor_;
  }
  [[nodiscard]] Outcome draw_one(Slot& slot, Quick so_far = Quick::complicated) noexcept;

  /// The draws of single pops are known in advance. So one in every kLargestDraw predicts the slots
  /// of the next so many, and their cache misses overlap.
  [[nodiscard]] bool is_time_to_predict() const noexcept {
    return bits_of(load_finished().place()) % kLargestDraw == 0;
  }
  void predict(Draw& upcoming) const noexcept;

  /// Draws at least `least` and at most `most`, which is no more than kLargestDraw, in one step.
  [[nodiscard]] Outcome draw_many(std::size_t least, std::size_t most, Draw& draw) noexcept;

  /// Takes 1 to `most` from the front of the ring, whatever the floor.
  [[nodiscard]] Outcome draw_first(std::size_t most, Draw& draw) noexcept;

  /// After `ok`, the caller must draw_reserved() exactly `count` in all (SHUFFLE6).
  [[nodiscard]] Outcome reserve(std::size_t count) noexcept;
  void draw_reserved(std::size_t count, Draw& draw) noexcept;

  void shut(Closure closure) noexcept;
  [[nodiscard]] Closure closure() const noexcept { return load_tail().closure(); }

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

  static constexpr std::uint32_t kPushLookahead = 32;  // In places.

  /// The whole state, as it was when the tail was read.
  struct Snapshot {
    [[nodiscard]] std::uint32_t size() const noexcept { return filled - reserved; }

    ShuffleHead head;
    ShuffleTail tail;
    std::uint32_t filled;  ///< Places from the head to the tail.
    std::uint32_t reserved;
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

  [[nodiscard]] StampedWord& at(Place place) const noexcept { return words_[laps_.index(place)]; }
  void prefetch(Place place) const noexcept { words_.prefetch_to_write(laps_.index(place), 1); }
  [[nodiscard]] bool holds(Place place, platform::Caller = {}) const noexcept {
    return at(place).load().place == place;
  }
  [[nodiscard]] Place last_place(ShuffleTail tail) const noexcept {
    return laps_.before(tail.place());
  }

  /// Each place has its own two numbers of the seed's stream, so no generator is shared.
  [[nodiscard]] Random random_at(Place place) const noexcept {
    Random random(stream_);
    random.skip(std::uint64_t{2} * bits_of(place));
    return random;
  }

  /// What offset_at() gives if that place is filled, and none are reserved.
  [[nodiscard]] std::uint32_t first_offset(Place head) const noexcept {
    return static_cast<std::uint32_t>(random_at(head).below(capacity_));
  }

  [[nodiscard]] SLUICE_FAST_PATH bool try_append(Slot slot, Opening& opening) noexcept {
    const Place place = opening.tail.place();
    const std::uint32_t room = opening.room - 1;
    const ShuffleTail next = ShuffleTail::of(laps_.after(place), opening.tail.closure(),
                                             std::min(room, ShuffleTail::kMostRoom), slot);
    if (!move_tail(opening.tail, next)) return false;
    finish_push(next);
    words_.prefetch_to_write(laps_.index(place) + kPushLookahead, 1);
    opening = {next, room};
    return true;
  }

  /// Makes the write that follows the push which wrote `tail`, unless it has been made. The stamp
  /// alone would tell, but for a thread that was suspended until the laps came round again.
  SLUICE_FAST_PATH void finish_push(ShuffleTail tail) noexcept {
    const Place place = last_place(tail);
    for (StampedWord& word = at(place);;) {
      const Stamped seen = word.load();
      if (seen.place != laps_.lap_before(place) || load_tail().place() != tail.place()) return;
      if (word.replace(seen, {place, tail.slot()})) return;
    }
  }

  [[nodiscard]] ShuffleHead after_drawing(ShuffleHead head, std::uint32_t offset) const noexcept {
    return ShuffleHead::of(laps_.after(head.place()), ShuffleHead::Kind::one, 1, offset);
  }

  /// Fails if the place is not filled, or the head has moved.
  [[nodiscard]] SLUICE_FAST_PATH Quick try_draw_one(ShuffleHead head, std::uint32_t offset,
                                                    Slot& slot) noexcept {
    const Place place = laps_.after_any(head.place(), offset);
    const Stamped chosen = at(place).load();
    if (chosen.place != place) return Quick::complicated;
    const Slot first = at(head.place()).load().value;
    if (!move_head(head, after_drawing(head, offset))) return Quick::lost_a_race;
    at(place).replace(chosen, {place, first});
    slot = chosen.value;
    return Quick::done;
  }

  [[nodiscard]] Outcome measure_opening(Pusher pusher, Opening& opening) noexcept;
  [[nodiscard]] Outcome append_elsewhere(Slot slot, Pusher pusher, Opening& opening) noexcept;
  template <class Step>
  [[nodiscard]] Outcome pop_step(std::size_t least, Step step,
                                 Quick so_far = Quick::complicated) noexcept;
  [[nodiscard]] bool try_draw_many(const Snapshot& seen, ShuffleHead::Kind kind,
                                   std::uint32_t count, Draw& draw) noexcept;
  [[nodiscard]] std::uint32_t offset_at(Place head, std::uint32_t filled) const noexcept;
  [[nodiscard]] DrawPlan plan_at(Place head, std::uint32_t count,
                                 std::uint32_t filled) const noexcept;
  [[nodiscard]] Snapshot snapshot() const noexcept;
  void finish_calls(const Snapshot& seen) noexcept;
  void finish_pop(ShuffleHead head) noexcept;
  void make_moves(ShuffleHead head, std::span<const DrawPlan::Move> moves) noexcept;
  void record_reserved(ShuffleHead head) noexcept;

  using Tail = platform::Atomic<std::uint64_t>;
  struct Head {
    platform::Atomic<std::uint64_t> word;
    /// Some head whose pop is finished and has nothing reserved; or a word that is no head at all.
    platform::Atomic<std::uint64_t> finished;
    StampedWord reserved{};  ///< As of the latest pop that changed it and is finished.
  };

  const PlaceLaps laps_;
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
