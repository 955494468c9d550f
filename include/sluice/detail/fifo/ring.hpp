#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <sluice/detail/fifo/run_ring.hpp>
#include <sluice/detail/fifo/slot_pool.hpp>
#include <sluice/detail/queue/cell_runs.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/queue/shortage.hpp>
#include <sluice/detail/util/aligned_array.hpp>
#include <sluice/detail/util/prefetch.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The FIFO's Core. Elements go into slots from the pool, and the slots into the ring. They move
/// only in slots that are in neither, so a slow move holds up nobody.
template <class T>
class Ring {
 public:
  using value_type = T;

  explicit Ring(const RingShape& shape)
      : cells_(shape.slots()),
        longest_run_(shape.longest_run),
        pool_(shape.slots()),
        runs_(shape) {}
  ~Ring() {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      for (SlotRun run; runs_.claim(capacity(), run) == Outcome::ok;) {
        for (std::size_t slot = run.first; slot != run.end(); ++slot) cells_[slot].destroy();
      }
    }
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  template <class Offer>
  [[nodiscard]] SLUICE_FAST_PATH Outcome put_one(Offer offer, Pusher pusher) noexcept {
    RunRing::End end;
    if (!closure_.admits(pusher) || !runs_.find_end_quickly(end)) [[unlikely]] {
      return put(offer, 1, pusher).outcome;
    }
    std::size_t slot = 0;
    if (const Quick quick = pool_.claim_quickly(slot); quick != Quick::done) [[unlikely]] {
      const Claim claim =
          quick == Quick::complicated ? claim_in_next_block(end.word) : Claim{0, quick};
      if (claim.quick != Quick::done) return put(offer, 1, pusher, claim.quick).outcome;
      slot = claim.slot;
    }
    offer.store(0, cells_[slot]);
    if (!runs_.append_quickly(end, slot)) [[unlikely]]
      return append(offer, {slot, 1}, Backoff(Quick::lost_a_race)).outcome;
    elements_.notify(1);
    return Outcome::ok;
  }

  template <class Offer>
  [[nodiscard]] SLUICE_SLOW_PATH Attempt put(Offer offer, std::size_t most, Pusher pusher,
                                             Quick so_far = Quick::complicated) noexcept {
    Backoff backoff(so_far);
    if (!closure_.admits(pusher)) return {0, Outcome::ended};
    const Ticket end = runs_.likely_end();
    const std::size_t room = runs_.room_after(end, std::min(most, longest_run_));
    if (room == 0) return {0, Outcome::blocked};
    const SlotRun run = shortage_.claim([&] { return pool_.claim(room, backoff); });
    if (run.empty()) return {0, closure_.admits(pusher) ? Outcome::blocked : Outcome::ended};

    cells_.prefetch_to_write(run.first + std::max(run.count, kLookahead), run.count);
    runs_.prepare_to_append_after(end, run.count);
    pool_.prepare(run.end() + run.count);
    store_run(offer, &cells_[run.first], run.count);
    return append(offer, run, backoff);
  }

  [[nodiscard]] SLUICE_FAST_PATH Outcome take_one(Sink<T> auto&& sink) noexcept {
    std::size_t slot = 0;
    if (const Quick quick = runs_.claim_quickly(slot); quick != Quick::done) [[unlikely]] {
      SlotRun run;  // Apart from `slot`, which can then stay in a register.
      if (const Outcome outcome = claim_slowly(run, quick); outcome != Outcome::ok) return outcome;
      slot = run.first;
    }
    room_.notify(1);
    prefetch_to_read(&cells_[slot], kLookahead, 1);
    drain_run(&cells_[slot], 1, sink);
    if (takes_lines_) take_lines_after_one(slot);
    pool_.release(slot);
    shortage_.note_release(room_);
    return Outcome::ok;
  }

  [[nodiscard]] Attempt take(Sink<T> auto&& sink, std::size_t most) noexcept {
    SlotRun run;
    const Outcome outcome = runs_.claim(std::min(most, longest_run_), run);
    if (outcome != Outcome::ok) return {0, outcome};
    room_.notify(run.count);
    if (takes_lines_) runs_.take_passed_words(run.count);
    if (run.count >= SlotPool::kPerBlock) pool_.prepare(run.first);
    runs_.prepare_to_claim();
    prefetch_to_read(&cells_[run.first], run.count, run.count);
    drain(run, sink);
    return {run.count, Outcome::ok};
  }

  [[nodiscard]] Outcome take_exactly(Sink<T> auto&& sink, std::size_t count) noexcept {
    RunRing::Chain chain{};
    const Outcome outcome = runs_.claim_exactly(count, chain);
    if (outcome != Outcome::ok) return outcome;
    room_.notify(count);
    if (takes_lines_) runs_.take_passed_words(count);
    while (chain.left != 0) drain(runs_.unchain(chain, kLongestRun), sink);
    return Outcome::ok;
  }

  /// Takes the oldest element, but only while the queue is open and full. `blocked` means that it
  /// is not, and `ended` that it is full of nothing but other calls' slots.
  [[nodiscard]] Outcome take_if_full(Sink<T> auto&& sink) noexcept {
    const auto is_full = [this](std::size_t size) { return is_open_and_full(size); };
    SlotRun run;
    if (const Outcome outcome = runs_.claim_oldest_if(is_full, run); outcome != Outcome::ok)
      return outcome;
    room_.notify(1);
    drain(run, sink);
    return Outcome::ok;
  }

  void shut(Closure closure) noexcept {
    if (closure == Closure::sealed) runs_.seal();
    closure_.advance_to(closure);
  }
  [[nodiscard]] Closure closure() const noexcept { return closure_.get(); }

  [[nodiscard]] Event& room() noexcept { return room_; }
  [[nodiscard]] Event& elements() noexcept { return elements_; }

  [[nodiscard]] std::uint64_t progress() const noexcept { return runs_.progress(); }
  [[nodiscard]] std::size_t size() const noexcept { return runs_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return runs_.capacity(); }
  [[nodiscard]] std::size_t largest_batch() const noexcept { return capacity(); }

 private:
  /// In elements. A CAS waits for the writes before it, so a cache miss is otherwise paid in full.
  static constexpr std::size_t kLookahead = SlotPool::kPerBlock;

  struct Claim {
    std::size_t slot;
    Quick quick;
  };

  [[nodiscard]] SLUICE_SLOW_PATH Claim claim_in_next_block(const RunRing::Word* end) noexcept {
    prefetch_to_write(end, kLookahead, kLookahead);
    std::size_t slot = 0;
    const Quick quick = pool_.claim_in_next_block(slot);
    prefetch_to_write(&cells_[slot], kLookahead, kLookahead);
    return {slot, quick};
  }

  /// Appends a run that has been filled, and gives back the elements that are refused.
  template <class Offer>
  [[nodiscard]] SLUICE_SLOW_PATH Attempt append(Offer offer, SlotRun run,
                                                Backoff backoff) noexcept {
    const Attempt made = runs_.append(run, backoff);
    if (made.count != 0) elements_.notify(made.count);
    if (made.count != run.count) [[unlikely]] {
      take_back_run(offer, &cells_[run.first], run.count, made.count);
      release({run.first + made.count, run.count - made.count});
    }
    return made;
  }

  [[nodiscard]] SLUICE_SLOW_PATH Outcome claim_slowly(SlotRun& run, Quick so_far) noexcept {
    return runs_.is_plainly_empty() ? Outcome::blocked : runs_.claim(1, run, Backoff(so_far));
  }

  /// Out of line, so that other processors pay only for the test.
  SLUICE_SLOW_PATH void take_lines_after_one(std::size_t slot) noexcept {
    take_lines(&cells_[slot], 1);
    runs_.take_passed_words(1);
  }

  [[nodiscard]] bool is_open_and_full(std::size_t size) const noexcept {
    return (size >= capacity() || shortage_.is_confirmed()) && closure_.admits(Pusher::fresh);
  }

  void drain(SlotRun run, Sink<T> auto& sink) noexcept {
    drain_run(&cells_[run.first], run.count, sink);
    if (takes_lines_) take_lines(&cells_[run.first], run.count);
    release(run);
  }

  void release(SlotRun run) noexcept {
    pool_.release(run);
    shortage_.note_release(room_);
  }

  // First, so that if memory is short it fails before the ring has been written.
  AlignedArray<platform::Cell<T>> cells_;
  std::size_t longest_run_;
  const bool takes_lines_ = takes_used_lines();
  ClosureFlag closure_;
  Shortage shortage_;
  SlotPool pool_;
  RunRing runs_;
  alignas(platform::kCacheLine) Event room_;
  Event elements_;
};

}  // namespace sluice::detail
