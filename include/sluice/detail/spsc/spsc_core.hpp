#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/spsc/shared_tail.hpp>
#include <sluice/detail/spsc/spsc_side.hpp>
#include <sluice/detail/util/gap.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The Core for one producer and one consumer: Lamport's ring. Each side counts privately, and
/// remembers how far it may go, so most calls read nothing that the other side writes.
///
/// A side publishes its count by a release store and no fence. Whoever is about to sleep, or to
/// seal the ring, fences for both.
class SpscCore {
 public:
  struct Shape {
    /// Throws std::invalid_argument for a capacity of zero, or one beyond any machine's memory.
    [[nodiscard]] SLUICE_API static Shape for_capacity(std::size_t capacity,
                                                       std::size_t element_size);
    std::size_t capacity;
    std::size_t slack;  ///< Further cells, which keep a full ring's sides off each other's lines.
  };
  using EmptyCells = SlotRun;
  struct FilledCell {
    std::size_t slot;
    bool is_kept = false;
  };
  struct FilledCells : SlotRun {
    std::size_t left = 0;  ///< How many more were claimed, beyond the end of the array.
  };

  static constexpr CoreTraits kTraits{.sole_producer = true};

  [[nodiscard]] SLUICE_API static std::size_t footprint(const Shape& shape,
                                                        const StoragePlan& plan) noexcept;
  SLUICE_API SpscCore(const Shape& shape, Arena& arena) noexcept;

  // Pushing.

  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_quickly(EmptyCells& empty, Pusher pusher) noexcept {
    // The close state first: once closing, a suspended push may be running on the consumer's
    // thread.
    if (!close_state_.admits(pusher)) [[unlikely]]
      return FastPath::declined;
    if (producer_.ahead() == 0 && !find_room()) [[unlikely]]
      return FastPath::blocked;
    empty = take(producer_, 1);
    return FastPath::done;
  }
  [[nodiscard]] SLUICE_FAST_PATH FastPath publish_quickly(const EmptyCells& /*empty*/) noexcept {
    return append(1) ? FastPath::done : FastPath::declined;
  }

  [[nodiscard]] Outcome claim(EmptyCells& empty, std::size_t most, Pusher pusher,
                              FastPath /*so_far*/) noexcept {
    if (!close_state_.admits(pusher)) return Outcome::ended;
    if (producer_.ahead() < most && !find_room()) return Outcome::blocked;
    empty = take(producer_, most);
    return Outcome::ok;
  }

  [[nodiscard]] SLUICE_FAST_PATH Attempt publish(EmptyCells& empty, Pusher /*pusher*/,
                                                 FastPath /*so_far*/) noexcept {
    producer_.let_go();
    if (!append(empty.count)) [[unlikely]]
      return {0, Outcome::ended};
    return {std::exchange(empty.count, 0), Outcome::ok};
  }

  void abandon(const EmptyCells& /*empty*/) noexcept {
    producer_.let_go();
    producer_.unmark();
  }
  SLUICE_FAST_PATH void keep(const EmptyCells& /*empty*/) noexcept { producer_.hold(); }
  [[nodiscard]] static EmptyCells resume(std::size_t slot) noexcept { return {slot, 1}; }

  // Popping.

  [[nodiscard]] SLUICE_FAST_PATH Outcome claim(FilledCell& filled) noexcept {
    FilledCells run;
    const Outcome outcome = claim(run, 1);
    filled = {run.first};
    return outcome;
  }

  [[nodiscard]] SLUICE_FAST_PATH Outcome claim(FilledCells& filled, std::size_t most) noexcept {
    if (consumer_.ahead() < most) [[unlikely]] {
      if (const Outcome outcome = find_elements(1); outcome != Outcome::ok) return outcome;
    }
    filled = {take(consumer_, most)};
    return Outcome::ok;
  }

  [[nodiscard]] Outcome claim_exactly(FilledCells& filled, std::size_t count) noexcept {
    if (const Outcome outcome = find_elements(count); outcome != Outcome::ok) return outcome;
    consumer_.mark_in_debug(kSecondConsumer);
    const std::size_t adjacent = std::min(count, consumer_.ahead());
    filled = {{consumer_.slot(), adjacent}, count - adjacent};
    return Outcome::ok;
  }

  SLUICE_FAST_PATH void release(FilledCell filled) noexcept {
    if (filled.is_kept) consumer_.let_go();
    free(1);
  }
  [[nodiscard]] SLUICE_FAST_PATH bool release(FilledCells& filled) noexcept {
    free(filled.count);
    return filled.left != 0 && claim_exactly(filled, filled.left) == Outcome::ok;
  }
  /// The element stops counting as stored, but its cell is not yet the producer's.
  SLUICE_FAST_PATH void keep(FilledCell& filled) noexcept {
    filled.is_kept = true;
    consumer_.hold();
    show_head(consumer_.count(), kBorrowing);
  }
  /// Leaves a claimed element where it was.
  void unclaim() noexcept { consumer_.unmark(); }

  // Closing, and observers.

  [[nodiscard]] void* cells(const auto& /*claim*/) const noexcept { return cells_.data(); }

  void shut(CloseState close_state) noexcept {
    if (close_state == CloseState::sealed) tail_.seal();
    close_state_.advance_to(close_state);
  }
  [[nodiscard]] CloseState close_state() const noexcept { return close_state_.get(); }

  [[nodiscard]] Event& room() const noexcept { return room_; }
  [[nodiscard]] Event& elements() const noexcept { return elements_; }

  [[nodiscard]] std::uint64_t progress() const noexcept {
    return head_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t size() const noexcept {
    // [spsc-head] acquire: the tail that follows is no older than the one this head was taken from.
    const Count head = head_.load(std::memory_order_acquire);
    const Count taken = released(head) + (head & kBorrowing);
    return static_cast<std::size_t>(std::min<Count>(tail_.view().count - taken, capacity_));
  }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] static std::size_t floor() noexcept { return 0; }

 private:
  using Count = SharedTail::Count;

  static constexpr const char* kSecondProducer =
      "an SpscQueue has a second producer, or one that still holds a reservation; use a FifoQueue";
  static constexpr const char* kSecondConsumer =
      "an SpscQueue has a second consumer, or one that still holds a borrowed element; "
      "use a FifoQueue";

  static constexpr Count kBorrowing = 1;
  [[nodiscard]] static Count released(Count head) noexcept { return head >> 1; }

  /// A batch holds no more than an eighth of the capacity.
  [[nodiscard]] SLUICE_FAST_PATH SlotRun take(SpscSide& side, std::size_t most) noexcept {
    side.mark_in_debug(&side == &producer_ ? kSecondProducer : kSecondConsumer);
    if (most == 1) return {side.slot(), 1};
    return {side.slot(), std::min({most, side.ahead(), std::max<std::size_t>(capacity_ / 8, 1)})};
  }

  [[nodiscard]] SLUICE_SLOW_PATH bool find_room() noexcept {
    producer_.expect_no_mark(kSecondProducer);
    // [spsc-head] acquire: pairs with show_head(); the consumer is done with those cells.
    producer_.grant(released(head_.load(std::memory_order_acquire)) + capacity_, cells_.size());
    return producer_.ahead() != 0;
  }

  [[nodiscard]] SLUICE_SLOW_PATH Outcome find_elements(std::size_t least) noexcept {
    consumer_.expect_no_mark(kSecondConsumer);
    const SharedTail::View tail = tail_.view();
    consumer_.grant(tail.count, cells_.size());
    if (tail.count - consumer_.count() >= least) return Outcome::ok;
    return tail.sealed ? Outcome::ended : Outcome::blocked;
  }

  SLUICE_FAST_PATH void show_head(Count count, Count borrowing, platform::Caller = {}) noexcept {
    head_.store(count << 1 | borrowing, std::memory_order_release);  // [spsc-head]
  }

  /// False if the ring was sealed first.
  [[nodiscard]] SLUICE_FAST_PATH bool append(std::size_t count) noexcept {
    const Count tail = producer_.count() + count;
    tail_.advance_to(tail);
    elements_.notify_lightly(count, [this] { return size(); });
    if (!tail_.confirm(tail)) [[unlikely]]
      return false;
    producer_.advance_to(tail);
    return true;
  }

  SLUICE_FAST_PATH void free(std::size_t count) noexcept {
    const Count head = consumer_.count() + count;
    consumer_.advance_to(head);
    show_head(head, 0);
    room_.notify_lightly(count);
  }

  CellArray cells_;
  std::size_t capacity_;
  AtomicCloseState close_state_;
  // Before the events: if the system-wide fence becomes unavailable in between, the producer fences
  // more than it must, not less.
  SharedTail tail_;

  // These lie in the object, not in the arena. Following pointers to them cost a fifth of the
  // speed.
  CacheLineGap before_head_;
  platform::Atomic<Count> head_{0};  ///< [ cells released | borrowing ]
  CacheLineGap before_producer_;
  SpscSide producer_;
  CacheLineGap before_consumer_;
  SpscSide consumer_;
  CacheLineGap before_events_;

  mutable Event room_{Event::Fencing::by_the_waiter};
  mutable Event elements_{Event::Fencing::by_the_waiter};
};

}  // namespace sluice::detail
