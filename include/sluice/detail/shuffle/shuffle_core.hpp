#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/capacity.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/queue/shortage.hpp>
#include <sluice/detail/shuffle/shuffle_ring.hpp>
#include <sluice/detail/shuffle/shuffle_steps.hpp>
#include <sluice/detail/shuffle/slot_shards.hpp>
#include <sluice/detail/util/aligned_array.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The shuffle queue's Core. An element goes into a slot from the shards, and the slot into the
/// ring. Elements move only in slots that are in neither, so a slow move holds up nobody.
template <class T>
class ShuffleCore {
 public:
  using value_type = T;

  ShuffleCore(const ShuffleShape& shape, std::uint64_t seed)
      : cells_(shape.slots), shards_(shape.slots, shape.shards), ring_(shape, seed) {}
  ~ShuffleCore() {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      for (Slot slot = 0; slot < cells_.size(); ++slot) {
        if (!shards_.is_free(slot)) cells_[slot].destroy();
      }
    }
  }
  ShuffleCore(const ShuffleCore&) = delete;
  ShuffleCore& operator=(const ShuffleCore&) = delete;

  template <class Offer>
  [[nodiscard]] Outcome put_one(Offer offer, Pusher pusher) noexcept {
    ShuffleRing::Opening opening;
    Outcome outcome = ring_.find_opening(pusher, 1, opening);
    if (outcome != Outcome::ok) return outcome;
    const SlotGroup slots = claim(1, opening);
    if (slots.empty()) return refusal(pusher);

    offer.store(0, cells_[slots.front()]);
    outcome = ring_.append(slots.front(), pusher, opening);
    outcome == Outcome::ok ? ring_.announce(1, opening) : undo(offer, 0, slots);
    return outcome;
  }

  template <class Offer>
  [[nodiscard]] Attempt put(Offer offer, std::size_t most, Pusher pusher) noexcept {
    ShuffleRing::Opening opening;
    Outcome outcome = ring_.find_opening(pusher, most, opening);
    std::size_t count = 0;
    while (outcome == Outcome::ok && count < most && opening.room != 0) {
      const SlotGroup slots = claim(
          std::min({most - count, std::size_t{opening.room}, largest_hold(capacity())}), opening);
      outcome = slots.empty() ? refusal(pusher) : fill(slots, offer, count, pusher, opening);
    }
    return {count, count != 0 ? Outcome::ok : outcome};
  }

  [[nodiscard]] Outcome take_one(Sink<T> auto&& sink) noexcept {
    Slot slot = 0;
    if (const Quick quick = ring_.draw_quickly(slot); quick != Quick::done) [[unlikely]] {
      if (quick == Quick::complicated && ring_.is_plainly_at_floor()) return Outcome::blocked;
      if (const Outcome outcome = ring_.draw_one(slot, quick); outcome != Outcome::ok)
        return outcome;
    }
    drain(cells_[slot], sink);
    shards_.release(slot);
    shortage_.note_release(room());
    if (outgrows_cache_ && ring_.is_time_to_predict()) [[unlikely]]
      look_ahead();
    return Outcome::ok;
  }

  [[nodiscard]] Attempt take(Sink<T> auto&& sink, std::size_t most) noexcept {
    return take_many(sink, 1,
                     std::min({most, std::size_t{kLargestDraw}, largest_hold(capacity())}));
  }

  [[nodiscard]] Outcome take_exactly(Sink<T> auto&& sink, std::size_t count) noexcept {
    if (count <= kLargestDraw) return take_many(sink, count, count).outcome;
    const Outcome outcome = ring_.reserve(count);
    for (ShuffleRing::Draw draw; outcome == Outcome::ok && count != 0; count -= draw.count) {
      ring_.draw_reserved(std::min<std::size_t>(count, kLargestDraw), draw);
      drain(draw, sink);
    }
    return outcome;
  }

  void shut(Closure closure) noexcept { ring_.shut(closure); }
  [[nodiscard]] Closure closure() const noexcept { return ring_.closure(); }

  [[nodiscard]] Event& room() noexcept { return ring_.room(); }
  [[nodiscard]] Event& elements() noexcept { return ring_.elements(); }

  [[nodiscard]] std::uint64_t progress() const noexcept { return ring_.progress(); }
  [[nodiscard]] std::size_t size() const noexcept { return ring_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return ring_.capacity(); }
  [[nodiscard]] std::size_t largest_batch() const noexcept { return capacity() - floor(); }
  [[nodiscard]] std::size_t floor() const noexcept { return ring_.floor(); }
  [[nodiscard]] std::size_t shards() const noexcept { return shards_.shards(); }

 private:
  [[nodiscard]] SLUICE_FAST_PATH SlotGroup claim(std::size_t most,
                                                 const ShuffleRing::Opening& opening) noexcept {
    SlotGroup slots = shards_.claim_nearby(most);
    if (slots.empty()) [[unlikely]] {
      slots = search(most, bits_of(opening.tail.place()));
      if (slots.empty()) return slots;
    }
    if (!outgrows_cache_) return slots;
    for (SlotGroup next = shards_.upcoming(slots); !next.empty(); next.pop_front()) {
      cells_.prefetch_to_write(next.front(), 1);
    }
    return slots;
  }

  [[nodiscard]] SLUICE_SLOW_PATH SlotGroup search(std::size_t most, std::uint32_t salt) noexcept {
    return shortage_.claim([&] { return shards_.claim(most, salt); });
  }

  /// Why a push got no slot.
  [[nodiscard]] Outcome refusal(Pusher pusher) const noexcept {
    return admits(closure(), pusher) ? Outcome::blocked : Outcome::ended;
  }

  /// Puts in the offer's elements from `count` on, one for each slot, and counts those that get
  /// in. All the moves come first, so that a slow one cannot delay the announcement of the others.
  template <class Offer>
  [[nodiscard]] Outcome fill(SlotGroup slots, Offer offer, std::size_t& count, Pusher pusher,
                             ShuffleRing::Opening& opening) noexcept {
    const std::size_t first = count;
    std::size_t next = first;
    for (SlotGroup rest = slots; !rest.empty(); rest.pop_front()) {
      offer.store(next++, cells_[rest.front()]);
    }
    Outcome outcome = Outcome::ok;
    for (; !slots.empty(); slots.pop_front(), ++count) {
      outcome = ring_.append(slots.front(), pusher, opening);
      if (outcome != Outcome::ok) break;
    }
    if (count != first) ring_.announce(count - first, opening);
    if (!slots.empty()) undo(offer, count, slots);
    return outcome;
  }

  /// Gives the offer back its elements from the `first` on, which the ring has refused.
  template <class Offer>
  SLUICE_COLD_PATH void undo(Offer offer, std::size_t first, SlotGroup slots) noexcept {
    for (; !slots.empty(); slots.pop_front()) {
      offer.take_back(first++, cells_[slots.front()]);
      shards_.release(slots.front());
    }
    shortage_.note_release(room());
  }

  [[nodiscard]] Attempt take_many(Sink<T> auto& sink, std::size_t least,
                                  std::size_t most) noexcept {
    ShuffleRing::Draw draw;
    const Outcome outcome = ring_.draw_many(least, most, draw);
    if (outcome != Outcome::ok) return {0, outcome};
    drain(draw, sink);
    return {draw.count, Outcome::ok};
  }

  /// Cache misses do not overlap across a read-modify-write, so they are all started first.
  void prefetch(const ShuffleRing::Draw& draw) const noexcept {
    for (const Slot slot : draw.slots()) {
      cells_.prefetch_to_write(slot, 1);
      shards_.prepare_to_release(slot);
    }
  }

  SLUICE_SLOW_PATH void look_ahead() const noexcept {
    ShuffleRing::Draw upcoming;
    ring_.predict(upcoming);
    prefetch(upcoming);
  }

  static void drain(platform::Cell<T>& cell, Sink<T> auto& sink) noexcept {
    sink(std::move(cell.get()));
    cell.destroy();
  }

  void drain(const ShuffleRing::Draw& draw, Sink<T> auto& sink) noexcept {
    if (outgrows_cache_) prefetch(draw);
    for (const Slot slot : draw.slots()) drain(cells_[slot], sink);
    for (const Slot slot : draw.slots()) shards_.release(slot);
    shortage_.note_release(room());
  }

  AlignedArray<platform::Cell<T>> cells_;
  /// Only then does fetching ahead pay for its arithmetic.
  bool outgrows_cache_ = cells_.size() * (sizeof(T) + sizeof(StampedWord)) > (256 << 10);
  SlotShards shards_;
  Shortage shortage_;
  ShuffleRing ring_;
};

}  // namespace sluice::detail
