#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/capacity.hpp>
#include <sluice/detail/queue/cell_runs.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/spsc/shared_tail.hpp>
#include <sluice/detail/spsc/sole_caller.hpp>
#include <sluice/detail/util/aligned_array.hpp>
#include <sluice/detail/util/prefetch.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The Core for one producer and one consumer: Lamport's ring. Each side counts privately, and
/// remembers how far it may go, so most calls read nothing that the other side writes.
///
/// A side shows its count by a release store and no fence. Whoever is about to sleep, or to seal
/// the ring, fences for both.
template <class T>
class SpscRing {
 public:
  using value_type = T;

  explicit SpscRing(std::size_t capacity)
      : cells_((check_capacity(capacity, most_cells(sizeof(T))), capacity + kSlack)),
        capacity_(capacity) {}
  ~SpscRing() {
    for (Discard discard; take(discard, capacity_).outcome == Outcome::ok;) {
    }
  }
  SpscRing(const SpscRing&) = delete;
  SpscRing& operator=(const SpscRing&) = delete;

  template <class Offer>
  [[nodiscard]] SLUICE_FAST_PATH Outcome put_one(Offer offer, Pusher pusher) noexcept {
    return put(offer, 1, pusher).outcome;
  }

  template <class Offer>
  [[nodiscard]] SLUICE_FAST_PATH Attempt put(Offer offer, std::size_t most,
                                             Pusher pusher) noexcept {
    const SoleCaller sole(producer_.in_call, "producer");
    if (!closure_.admits(pusher)) [[unlikely]]
      return {0, Outcome::ended};
    Cursor& cursor = producer_.cursor.write();
    if (cursor.ahead() < most && !find_room(cursor)) [[unlikely]]
      return {0, Outcome::blocked};

    const std::size_t count = step(cursor, most);
    platform::Cell<T>* const cells = cursor.cell;
    const Count tail = cursor.advance(count);
    store_run(offer, cells, count);
    tail_.advance_to(tail);
    elements_.notify_lightly(count);
    if (tail_.confirm(tail) == tail) [[likely]]
      return {count, Outcome::ok};
    take_back_run(offer, cells, count);
    cursor = {tail - count, cells, cells};
    return {0, Outcome::ended};
  }

  [[nodiscard]] SLUICE_FAST_PATH Outcome take_one(Sink<T> auto&& sink) noexcept {
    return take(sink, 1).outcome;
  }

  [[nodiscard]] SLUICE_FAST_PATH Attempt take(Sink<T> auto&& sink, std::size_t most) noexcept {
    const SoleCaller sole(consumer_.in_call, "consumer");
    Cursor& cursor = consumer_.cursor.write();
    if (cursor.ahead() < most) [[unlikely]] {
      if (const Outcome outcome = find_elements(cursor, 1); outcome != Outcome::ok)
        return {0, outcome};
    }
    const std::size_t count = step(cursor, most);
    drain(cursor, count, sink);
    return {count, Outcome::ok};
  }

  [[nodiscard]] Outcome take_exactly(Sink<T> auto&& sink, std::size_t count) noexcept {
    const SoleCaller sole(consumer_.in_call, "consumer");
    Cursor& cursor = consumer_.cursor.write();
    while (count != 0) {  // Twice if they lie round the end.
      if (const Outcome outcome = find_elements(cursor, count); outcome != Outcome::ok)
        return outcome;
      const std::size_t adjacent = std::min(count, cursor.ahead());
      drain(cursor, adjacent, sink);
      count -= adjacent;
    }
    return Outcome::ok;
  }

  void shut(Closure closure) noexcept {
    if (closure == Closure::sealed) tail_.seal();
    closure_.advance_to(closure);
  }
  [[nodiscard]] Closure closure() const noexcept { return closure_.get(); }

  [[nodiscard]] Event& room() noexcept { return room_; }
  [[nodiscard]] Event& elements() noexcept { return elements_; }

  [[nodiscard]] std::uint64_t progress() const noexcept {
    return head_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t size() const noexcept {
    // [spsc-head] acquire: the tail that follows is no older than the one this head was taken from.
    const Count head = head_.load(std::memory_order_acquire);
    return static_cast<std::size_t>(std::min<Count>(tail_.view().count - head, capacity_));
  }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] std::size_t largest_batch() const noexcept { return capacity_; }

 private:
  using Count = SharedTail::Count;

  /// Cells beyond the capacity, which keep the two sides of a full ring off each other's lines.
  static constexpr std::size_t kSlack = platform::tuned(platform::kCacheLine / sizeof(T), 0);

  /// Where one side is, and the adjacent cells that are known to be its own.
  struct Cursor {
    [[nodiscard]] std::size_t ahead() const noexcept {
      return static_cast<std::size_t>(end - cell);
    }
    Count advance(std::size_t steps) noexcept {
      cell += steps;
      return count += steps;
    }

    Count count;
    platform::Cell<T>* cell;
    platform::Cell<T>* end;
  };

  struct alignas(platform::kCacheLine) Side {
    platform::Plain<Cursor> cursor;
    platform::Atomic<bool> in_call{false};
  };

  [[nodiscard]] Side side_at_start() const noexcept {
    return {platform::Plain<Cursor>({0, &cells_[0], &cells_[0]})};
  }

  /// A batch holds no more than an eighth of the capacity.
  [[nodiscard]] SLUICE_FAST_PATH std::size_t step(const Cursor& cursor,
                                                  std::size_t most) const noexcept {
    return most == 1 ? 1
                     : std::min({most, cursor.ahead(), std::max<std::size_t>(capacity_ / 8, 1)});
  }

  /// Gives the cursor the next `count` cells, as far as they are adjacent.
  void grant(Cursor& cursor, Count count) const noexcept {
    platform::Cell<T>* const end = &cells_[0] + cells_.size();
    if (cursor.cell == end) cursor.cell = &cells_[0];
    cursor.end = cursor.cell + std::min(count, static_cast<Count>(end - cursor.cell));
  }

  [[nodiscard]] SLUICE_SLOW_PATH bool find_room(Cursor& cursor) const noexcept {
    // [spsc-head] acquire: pairs with drain(); the consumer is done with those cells.
    grant(cursor, head_.load(std::memory_order_acquire) + capacity_ - cursor.count);
    return cursor.ahead() != 0;
  }

  [[nodiscard]] SLUICE_SLOW_PATH Outcome find_elements(Cursor& cursor,
                                                       std::size_t least) const noexcept {
    const SharedTail::View tail = tail_.view();
    grant(cursor, tail.count - cursor.count);
    if (tail.count - cursor.count >= least) return Outcome::ok;
    return tail.sealed ? Outcome::ended : Outcome::blocked;
  }

  SLUICE_FAST_PATH void drain(Cursor& cursor, std::size_t count, Sink<T> auto& sink) noexcept {
    platform::Cell<T>* const cells = cursor.cell;
    const Count head = cursor.advance(count);
    drain_run(cells, count, sink);
    if (takes_lines_) take_lines(cells, count);
    head_.store(head, std::memory_order_release);  // [spsc-head] pairs with find_room().
    room_.notify_lightly(count);
  }

  AlignedArray<platform::Cell<T>> cells_;
  std::size_t capacity_;
  const bool takes_lines_ = takes_used_lines();
  ClosureFlag closure_;
  // Before the events: if the system stops helping in between, the producer fences the more.
  SharedTail tail_;
  alignas(platform::kCacheLine) platform::Atomic<Count> head_{0};
  Side producer_ = side_at_start();
  Side consumer_ = side_at_start();
  Event room_{Event::Fencing::by_the_waiter};
  Event elements_{Event::Fencing::by_the_waiter};
};

}  // namespace sluice::detail
