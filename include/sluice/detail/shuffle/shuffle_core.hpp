#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/capacity.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/shuffle/exhaustion.hpp>
#include <sluice/detail/shuffle/shuffle_ring.hpp>
#include <sluice/detail/shuffle/shuffle_slow_paths.hpp>
#include <sluice/detail/shuffle/slot_shards.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The shuffle queue's Core. Empty cells come from the shards, and filled ones go into the ring. A
/// cell that is being filled or emptied is in neither, so its holder delays nobody.
class ShuffleCore {
 public:
  using Shape = ShuffleShape;
  struct EmptyCells : SlotGroup {
    ShuffleRing::PushWindow window{};  ///< Kept for a batch's next claim.
  };
  struct FilledCell {
    SlotIndex slot;
  };
  struct FilledCells : ShuffleRing::Draw {
    [[nodiscard]] std::size_t size() const noexcept { return count; }
    SLUICE_FAST_PATH void for_each_run(auto&& visit) const {
      for (const SlotIndex slot : drawn()) visit(SlotRun{slot, 1});
    }

    std::size_t left = 0;  ///< Earmarked, and yet to be drawn (SHUFFLE6).
  };

  static constexpr CoreTraits kTraits{.sequential = false};

  [[nodiscard]] SLUICE_API static std::size_t footprint(const Shape& shape,
                                                        const StoragePlan& plan) noexcept;
  SLUICE_API ShuffleCore(const Shape& shape, Arena& arena) noexcept;

  // Pushing.

  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_quickly(EmptyCells& empty, Pusher pusher) noexcept {
    const Outcome found = ring_.find_window(pusher, 1, empty.window);
    if (found == Outcome::blocked) return FastPath::blocked;
    return found == Outcome::ok && claim_slots(empty, 1) ? FastPath::done : FastPath::declined;
  }
  [[nodiscard]] SLUICE_FAST_PATH FastPath publish_quickly(EmptyCells& empty) noexcept {
    if (ring_.append(empty.front(), Pusher::fresh, empty.window) != Outcome::ok) [[unlikely]]
      return FastPath::declined;
    ring_.notify_consumers(1, empty.window);
    return FastPath::done;
  }

  [[nodiscard]] Outcome claim(EmptyCells& empty, std::size_t most, Pusher pusher,
                              FastPath /*so_far*/) noexcept {
    if (empty.window.room == 0) {
      const Outcome outcome = ring_.find_window(pusher, most, empty.window);
      if (outcome != Outcome::ok) return outcome;
    }
    const std::size_t room = empty.window.room;
    if (claim_slots(empty, std::min({most, room, largest_hold(capacity())}))) return Outcome::ok;
    empty.window.room = 0;
    return admits(close_state(), pusher) ? Outcome::blocked : Outcome::ended;
  }

  [[nodiscard]] Attempt publish(EmptyCells& empty, Pusher pusher, FastPath /*so_far*/) noexcept {
    Attempt made{0, Outcome::ok};
    for (; !empty.empty(); empty.pop_front(), ++made.count) {
      made.outcome = ring_.append(empty.front(), pusher, empty.window);
      if (made.outcome != Outcome::ok) break;
    }
    if (made.count != 0) ring_.notify_consumers(made.count, empty.window);
    if (!empty.empty()) empty.window.room = 0;
    return {made.count, made.count != 0 ? Outcome::ok : made.outcome};
  }

  void abandon(const EmptyCells& empty) noexcept { free(empty); }
  static void keep(const EmptyCells& /*empty*/) noexcept {}
  [[nodiscard]] static EmptyCells resume(std::size_t slot) noexcept {
    return {{static_cast<SlotIndex>(slot), 1}};
  }

  // Popping.

  [[nodiscard]] SLUICE_FAST_PATH Outcome claim(FilledCell& filled) noexcept {
    const FastPath fast = ring_.draw_quickly(filled.slot);
    if (fast == FastPath::done) [[likely]]
      return Outcome::ok;
    if (fast == FastPath::declined && ring_.is_certainly_at_floor()) return Outcome::blocked;
    return ring_.draw_one(filled.slot, fast);
  }

  [[nodiscard]] Outcome claim(FilledCells& filled, std::size_t most) noexcept {
    return prefetch_if_ok(filled, ring_.draw_many(1, draw_size(most), filled));
  }
  /// For clear(), which neither draws at random nor stops at the floor.
  [[nodiscard]] Outcome claim_first(FilledCells& filled, std::size_t most) noexcept {
    return prefetch_if_ok(filled, ring_.draw_first(draw_size(most), filled));
  }

  [[nodiscard]] Outcome claim_exactly(FilledCells& filled, std::size_t count) noexcept {
    if (count <= kLargestDraw) return prefetch_if_ok(filled, ring_.draw_many(count, count, filled));
    if (const Outcome outcome = ring_.earmark(count); outcome != Outcome::ok) return outcome;
    filled.left = count;
    draw_next_part(filled);
    return Outcome::ok;
  }

  SLUICE_FAST_PATH void release(FilledCell filled) noexcept {
    shards_.release(filled.slot);
    exhaustion_.note_release(room());
    if (outgrows_cache_ && ring_.is_time_to_predict()) [[unlikely]]
      look_ahead();
  }
  [[nodiscard]] bool release(FilledCells& filled) noexcept {
    free(filled);
    if (filled.left == 0) return false;
    draw_next_part(filled);
    return true;
  }
  static void keep(FilledCell /*filled*/) noexcept {}

  // The rest.

  [[nodiscard]] void* cells(const auto& /*claim*/) const noexcept { return cells_.data(); }

  void shut(CloseState close_state) noexcept { ring_.shut(close_state); }
  [[nodiscard]] CloseState close_state() const noexcept { return ring_.close_state(); }

  [[nodiscard]] Event& room() const noexcept { return ring_.room(); }
  [[nodiscard]] Event& elements() const noexcept { return ring_.elements(); }

  [[nodiscard]] std::uint64_t progress() const noexcept { return ring_.progress(); }
  [[nodiscard]] std::size_t size() const noexcept { return ring_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return ring_.capacity(); }
  [[nodiscard]] std::size_t floor() const noexcept { return ring_.floor(); }
  [[nodiscard]] std::size_t shards() const noexcept { return shards_.shards(); }

 private:
  [[nodiscard]] SLUICE_FAST_PATH bool claim_slots(EmptyCells& empty, std::size_t most) noexcept {
    SlotGroup& group = empty;
    group = shards_.claim_nearby(most);
    if (group.empty()) [[unlikely]] {
      group = search(most, bits_of(empty.window.tail.position()));
      if (group.empty()) return false;
    }
    if (outgrows_cache_) {
      shards_.upcoming(group).for_each_run(
          [this](SlotRun next) { cells_.prefetch_to_write(next.first, 1); });
    }
    return true;
  }

  [[nodiscard]] SLUICE_SLOW_PATH SlotGroup search(std::size_t most, std::uint32_t salt) noexcept {
    return exhaustion_.claim([&] { return shards_.claim(most, salt); });
  }

  [[nodiscard]] std::size_t draw_size(std::size_t most) const noexcept {
    return std::min({most, std::size_t{kLargestDraw}, largest_hold(capacity())});
  }

  void draw_next_part(FilledCells& filled) noexcept {
    ring_.draw_earmarked(std::min<std::size_t>(filled.left, kLargestDraw), filled);
    filled.left -= filled.count;
    if (outgrows_cache_) prefetch(filled);
  }

  [[nodiscard]] Outcome prefetch_if_ok(const FilledCells& filled, Outcome drawn) const noexcept {
    if (drawn == Outcome::ok && outgrows_cache_) prefetch(filled);
    return drawn;
  }

  /// Cache misses do not overlap across a read-modify-write, so they are all started first.
  void prefetch(const ShuffleRing::Draw& draw) const noexcept {
    for (const SlotIndex slot : draw.drawn()) {
      cells_.prefetch_to_write(slot, 1);
      shards_.prepare_to_release(slot);
    }
  }

  SLUICE_SLOW_PATH void look_ahead() const noexcept {
    ShuffleRing::Draw upcoming;
    ring_.predict(upcoming);
    prefetch(upcoming);
  }

  void free(const Claim auto& claim) noexcept {
    claim.for_each_run([this](SlotRun run) { shards_.release(static_cast<SlotIndex>(run.first)); });
    exhaustion_.note_release(room());
  }

  CellArray cells_;
  bool outgrows_cache_;  ///< Only then does fetching ahead pay for its arithmetic.
  SlotShards shards_;
  ExhaustionDetector exhaustion_;
  ShuffleRing ring_;
};

}  // namespace sluice::detail
