#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/fifo/run_ring.hpp>
#include <sluice/detail/fifo/slot_pool.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/prefetch.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The FIFO's Core. Empty cells come from the pool, and filled ones go into the ring. A cell that
/// is being filled or emptied is in neither, so its holder delays nobody.
class FifoCore {
 public:
  using Shape = RingShape;
  struct EmptyCells : SlotRun {
    RunRing::End end_found{};  ///< Where claim_quickly() found the end of the ring.
  };
  struct FilledCell {
    std::size_t slot;
  };
  struct FilledCells : SlotRun {
    RunRing::Chain rest{};
  };

  /// A CAS waits for the writes before it, so it would stall on each cell that was not prefetched.
  static constexpr CoreTraits kTraits{.lookahead = SlotPool::kPerBlock};

  [[nodiscard]] SLUICE_API static std::size_t footprint(const Shape& shape,
                                                        const StoragePlan& plan) noexcept;
  SLUICE_API FifoCore(const Shape& shape, Arena& arena);

  // Pushing.

  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_quickly(EmptyCells& empty, Pusher pusher) noexcept {
    if (!close_state_.admits(pusher) || !runs_.find_end_quickly(empty.end_found, pusher))
        [[unlikely]]
      return FastPath::declined;
    empty.count = 1;
    const FastPath fast = pool_.claim_quickly(empty.first);
    if (fast != FastPath::declined) [[likely]]
      return fast;
    const FastClaim next = claim_in_next_block(empty.end_found.word);
    empty.first = next.slot;
    return next.fast;
  }

  [[nodiscard]] SLUICE_FAST_PATH FastPath publish_quickly(const EmptyCells& empty) noexcept {
    if (!runs_.append_quickly(empty.end_found, empty.first)) [[unlikely]]
      return FastPath::lost_a_race;
    notify_pops(1);
    return FastPath::done;
  }

  [[nodiscard]] SLUICE_SLOW_PATH Outcome claim(EmptyCells& empty, std::size_t most, Pusher pusher,
                                               FastPath so_far) noexcept {
    Backoff backoff(so_far, idling_);
    if (!close_state_.admits(pusher)) return Outcome::ended;
    // One cell may be for a reservation, whose commit() does not check for room again.
    const Ticket end = most == 1 ? runs_.end() : runs_.likely_end();
    const std::size_t room = runs_.room_after(end, std::min(most, longest_run_), pusher);
    if (room == 0) return Outcome::blocked;
    if (room == 1 && pool_.claim_quickly(empty.first) == FastPath::done)
      return empty.count = 1, Outcome::ok;
    SlotRun run;
    while ((run = pool_.claim(room, backoff)).empty()) {
      if (is_out_of_cells()) return close_state_.admits(pusher) ? Outcome::blocked : Outcome::ended;
    }
    cells_.prefetch_to_write(run.first + std::max(run.count, kTraits.lookahead), run.count);
    runs_.prepare_to_append_after(end, run.count);
    pool_.prepare(run.end() + run.count);
    static_cast<SlotRun&>(empty) = run;
    return Outcome::ok;
  }

  [[nodiscard]] SLUICE_SLOW_PATH Attempt publish(EmptyCells& empty, Pusher pusher,
                                                 FastPath so_far) noexcept {
    const Attempt made = runs_.append(empty, pusher, Backoff(so_far, idling_));
    if (made.count != 0) notify_pops(made.count);
    empty.drop_front(made.count);
    return made;
  }

  void abandon(const EmptyCells& empty) noexcept { free(empty); }
  static void keep(const EmptyCells& /*empty*/) noexcept {}
  [[nodiscard]] static EmptyCells resume(std::size_t slot) noexcept { return {{slot, 1}}; }

  // Popping.

  [[nodiscard]] SLUICE_FAST_PATH Outcome claim(FilledCell& filled) noexcept {
    if (const FastPath fast = runs_.claim_quickly(filled.slot); fast != FastPath::done)
        [[unlikely]] {
      SlotRun run;  // Apart from `filled`, which can then stay in a register.
      if (const Outcome outcome = claim_slowly(run, fast); outcome != Outcome::ok) return outcome;
      filled.slot = run.first;
    }
    room_.notify(1);
    return Outcome::ok;
  }

  [[nodiscard]] Outcome claim(FilledCells& filled, std::size_t most) noexcept {
    const Outcome outcome = runs_.claim(std::min(most, longest_run_), filled, Backoff(idling_));
    if (outcome != Outcome::ok) return outcome;
    room_.notify(filled.count);
    if (filled.count >= SlotPool::kPerBlock) pool_.prepare(filled.first);
    runs_.prepare_to_claim();
    cells_.prefetch_to_read(filled.end(), filled.count);
    return Outcome::ok;
  }

  [[nodiscard]] Outcome claim_exactly(FilledCells& filled, std::size_t count) noexcept {
    const Outcome outcome = runs_.claim_exactly(count, filled.rest, Backoff(idling_));
    if (outcome != Outcome::ok) return outcome;
    room_.notify(count);
    static_cast<SlotRun&>(filled) = runs_.unchain(filled.rest, kLongestRun);
    return Outcome::ok;
  }

  /// For an overwrite: claims the oldest element if there are `least` or more, and wakes no push.
  [[nodiscard]] bool claim_oldest_of(std::size_t least, FilledCell& filled) noexcept {
    return claim_oldest_if([least](std::size_t size) { return size >= least; }, filled) ==
           Outcome::ok;
  }
  /// Likewise, if a push would be `blocked`. `ended` means that other calls hold every cell.
  [[nodiscard]] Outcome claim_oldest_if_full(FilledCell& filled) noexcept {
    return claim_oldest_if(
        [this](std::size_t size) { return size >= capacity() || pool_.is_exhausted(); }, filled);
  }

  SLUICE_FAST_PATH void release(FilledCell filled) noexcept {
    pool_.release(filled.slot);
    room_.notify_watchers();
  }
  [[nodiscard]] bool release(FilledCells& filled) noexcept {
    free(filled);
    if (filled.rest.left == 0) return false;
    static_cast<SlotRun&>(filled) = runs_.unchain(filled.rest, kLongestRun);
    return true;
  }
  static void keep(FilledCell /*filled*/) noexcept {}

  /// Dirties the ring's words that the head has left. Single pops do so once for each cache line.
  SLUICE_FAST_PATH void dirty_passed_lines(FilledCell filled) const noexcept {
    if (filled.slot % RunRing::kWordsPerLine == 0) runs_.dirty_passed_words(RunRing::kWordsPerLine);
  }
  void dirty_passed_lines(const FilledCells& filled) const noexcept {
    runs_.dirty_passed_words(filled.count);
  }

  // Closing, and observers.

  [[nodiscard]] void* cells(const auto& /*claim*/) const noexcept { return cells_.data(); }

  void shut(CloseState close_state) noexcept {
    if (close_state == CloseState::sealed) runs_.seal();
    close_state_.advance_to(close_state);
  }
  [[nodiscard]] CloseState close_state() const noexcept { return close_state_.get(); }

  [[nodiscard]] Event& room() const noexcept { return room_; }
  [[nodiscard]] Event& elements() const noexcept { return elements_; }

  [[nodiscard]] std::uint64_t progress() const noexcept { return runs_.progress(); }
  [[nodiscard]] SLUICE_SLOW_PATH std::size_t size() const noexcept { return runs_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return runs_.capacity(); }
  [[nodiscard]] static std::size_t floor() noexcept { return 0; }

 private:
  struct FastClaim {
    std::size_t slot;
    FastPath fast;
  };

  [[nodiscard]] SLUICE_SLOW_PATH FastClaim claim_in_next_block(const RunRing::Word* end) noexcept {
    prefetch_to_write(end, kTraits.lookahead, kTraits.lookahead);
    std::size_t slot = 0;
    const FastPath fast = pool_.claim_in_next_block(slot);
    cells_.prefetch_to_write(slot + kTraits.lookahead, kTraits.lookahead);
    return {slot, fast};
  }

  SLUICE_FAST_PATH void notify_pops(std::size_t count, platform::Caller = {}) noexcept {
    elements_.notify(count, [this] { return size(); });
  }

  /// True if calls and handles hold every free cell. If the caller then sleeps, a release wakes it.
  [[nodiscard]] bool is_out_of_cells() noexcept {
    room_.watch();
    return pool_.is_exhausted();
  }

  [[nodiscard]] SLUICE_SLOW_PATH Outcome claim_slowly(SlotRun& run, FastPath so_far) noexcept {
    return runs_.is_certainly_empty() ? Outcome::blocked
                                      : runs_.claim(1, run, Backoff(so_far, idling_));
  }

  [[nodiscard]] Outcome claim_oldest_if(auto is_full, FilledCell& filled) noexcept {
    SlotRun run;
    const Outcome outcome = runs_.claim_oldest_if(is_full, run, Backoff(idling_));
    filled.slot = run.first;
    return outcome;
  }

  void free(SlotRun run) noexcept {
    pool_.release(run);
    room_.notify_watchers();
  }

  CellArray cells_;
  std::size_t longest_run_;
  Idling idling_;
  AtomicCloseState close_state_;
  SlotPool pool_;
  RunRing runs_;
  mutable Event room_{Event::Fencing::when_watched};
  mutable Event elements_;
};

}  // namespace sluice::detail
