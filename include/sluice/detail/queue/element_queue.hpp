#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/cell_queue.hpp>
#include <sluice/detail/queue/offers.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/detail/util/prefetch.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_options.hpp>

namespace sluice::detail {

/// Where a batch pop puts its elements. Each is destroyed afterwards.
template <class S, class T>
concept Sink = std::is_nothrow_invocable_v<S&, T&&>;

struct Discard {
  void operator()(auto&& /*element*/) const noexcept {}
};

template <class T, Core C>
using CellQueueFor = CellQueue<C, Revocable<T> ? Moves::revocable : Moves::irrevocable>;

/// Moves elements into and out of a core's cells. This is the only code that does.
template <class T, Core C>
class ElementQueue : public CellQueueFor<T, C> {
  using Base = CellQueueFor<T, C>;

 public:
  using value_type = T;
  using Cell = platform::Cell<T>;
  using Base::core;
  using Base::dirties_lines;
  using typename Base::EmptyCells;
  using typename Base::FilledCell;
  using typename Base::FilledCells;

  ElementQueue(const typename C::Shape& shape, const QueueOptions& options)
      : Base(shape, StoragePlan(shape.capacity, platform::CellType::of<T>(), options)) {}
  ~ElementQueue() {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      while (clear() != 0) {  // An element's destructor may push another.
      }
    }
  }

  [[nodiscard]] Cell* cells(const auto& claim) const noexcept {
    return static_cast<Cell*>(core().cells(claim));
  }

  // Pushing.

  /// Pushes one element, on the fast path if it can.
  template <class Offer>
  [[nodiscard]] SLUICE_FAST_PATH Outcome put_one(Offer offer, Pusher pusher = Pusher::fresh) {
    EmptyCells empty;
    if (const FastPath fast = this->claim_quickly(empty, pusher); fast != FastPath::done)
        [[unlikely]]
      return put_one_slowly(offer, pusher, fast);
    fill_one(offer, empty);
    const FastPath fast = core().publish_quickly(empty);
    if (fast == FastPath::done) [[likely]]
      return Outcome::ok;
    // The slow path gets only the slot, so that the rest of `empty` can stay in registers.
    if constexpr (BoundedCore<C>)
      return publish_one(offer, empty.front(), pusher, fast);
    else
      return publish_one(offer, empty, pusher);
  }

  template <class Offer>
  [[nodiscard]] SLUICE_SLOW_PATH Outcome put_one_slowly(Offer offer, Pusher pusher,
                                                        FastPath so_far = FastPath::declined) {
    for (EmptyCells empty;; so_far = FastPath::declined) {
      Outcome outcome = this->claim(empty, 1, pusher, so_far);
      if (outcome != Outcome::ok) return outcome;
      fill_one(offer, empty);
      outcome = publish(offer, empty, pusher).outcome;
      if (!must_start_again(outcome)) return outcome;
    }
  }

  /// Pushes one element, waiting for room. For after an attempt that was `blocked`.
  template <class Offer>
  [[nodiscard]] SLUICE_SLOW_PATH Status wait_to_put(Offer offer, const Wait& wait = {}) {
    const typename Base::Admission admission(*this);
    if (!admission) return this->end_status();
    Waiter waiter(wait);
    EmptyCells empty;
    Outcome outcome = put_one_slowly(offer, Pusher::admitted);
    while (outcome == Outcome::blocked) {
      if (const Status status = this->await_room(empty, 1, waiter); status != Status::ok)
        return status;
      fill_one(offer, empty);
      outcome = publish(offer, empty, Pusher::admitted).outcome;
    }
    return this->status_of(outcome, Status::full);
  }

  /// One step of a batch: 1 to `most` elements. With a `waiter` it waits for room, and must have
  /// been admitted. The caller keeps `empty` between steps, as a
  /// core may keep state in it.
  template <class Offer>
  [[nodiscard]] Transferred put(Offer offer, std::size_t most, EmptyCells& empty, Pusher pusher,
                                Waiter* waiter) {
    if constexpr (!Offer::kNothrow) most = 1;
    for (Outcome outcome = this->claim(empty, most, pusher);;) {
      if (outcome == Outcome::ok) {
        fill(offer, empty);
        const Attempt made = publish(offer, empty, pusher);
        if (made.count != 0) return {made.count, Status::ok};
        outcome = made.outcome;
      }
      if (must_start_again(outcome)) {
        outcome = this->claim(empty, most, pusher);
      } else if (outcome == Outcome::ended || waiter == nullptr) {
        return {0, this->status_of(outcome, Status::full)};
      } else if (const Status status = this->await_room(empty, most, *waiter);
                 status != Status::ok) {
        return {0, status};
      } else {
        outcome = Outcome::ok;
      }
    }
  }

  // Popping.

  /// The element moves once, straight into the caller's Result.
  template <Blocking kBlocking>
  [[nodiscard]] SLUICE_FAST_PATH Result<T> pop(const auto&... wait) {
    static_assert(std::is_move_constructible_v<T>,
                  "sluice: this element cannot be moved, so use it in its cell with borrow()");
    const auto claimed = this->template claim_one<kBlocking>(wait...);
    if (claimed.status != Status::ok) [[unlikely]]
      return Result<T>(claimed.status);
    const ReleaseGuard guard(*this, claimed.cell);
    if constexpr (C::kTraits.lookahead != 0)
      prefetch_to_read(&guard.cell(), C::kTraits.lookahead, 1);
    return Result<T>(std::in_place, std::move(guard.cell().get()));
  }

  /// Gives a claimed element to `take`, for a producer that drops it. The cell's cache lines are
  /// not dirtied for another core, as this one is likely to fill it next.
  SLUICE_FAST_PATH void evict(FilledCell filled, auto take) {
    this->return_permits(1);
    Cell& cell = cells(filled)[filled.slot];
    const Finally release([&] {
      cell.destroy();
      core().release(filled);
    });
    prefetch_to_write(&cell, C::kTraits.lookahead, 1);
    take(std::move(cell.get()));
  }

  /// Destroys a borrowed element and releases its cell.
  SLUICE_FAST_PATH void give_back(FilledCell filled) noexcept {
    release<Touched::some>(filled, cells(filled)[filled.slot]);
  }

  void drain(FilledCells& filled, Sink<T> auto& sink) noexcept {
    do {
      Cell* const array = cells(filled);
      if (dirties_lines()) dirty_passed_lines(filled);
      filled.for_each_run([&](SlotRun run) { drain(array + run.first, run.count, sink); });
    } while (core().release(filled));
  }

  std::size_t clear() noexcept {
    const std::size_t stored = this->size();
    std::size_t dropped = 0;
    for (Discard discard; dropped < stored;) {
      FilledCells filled;
      if (this->claim_first(filled, stored - dropped) != Outcome::ok) break;
      dropped += filled.size();
      drain(filled, discard);
    }
    return dropped;
  }

 private:
  /// How much of an element its consumer is known to have read.
  enum class Touched { all, some };

  /// Destroys a claimed element and releases its cell, however the scope is left.
  class ReleaseGuard {
   public:
    SLUICE_FAST_PATH ReleaseGuard(ElementQueue& queue, FilledCell filled) noexcept
        : queue_(queue), filled_(filled), cell_(queue.cells(filled)[filled.slot]) {}
    SLUICE_FAST_PATH ~ReleaseGuard() { queue_.template release<Touched::all>(filled_, cell_); }
    ReleaseGuard(const ReleaseGuard&) = delete;
    ReleaseGuard& operator=(const ReleaseGuard&) = delete;

    [[nodiscard]] Cell& cell() const noexcept { return cell_; }

   private:
    ElementQueue& queue_;
    FilledCell filled_;
    Cell& cell_;
  };

  [[nodiscard]] static bool must_start_again(Outcome published) noexcept {
    return !BoundedCore<C> && published == Outcome::blocked;
  }

  template <class Offer>
  SLUICE_FAST_PATH void fill_one(const Offer& offer, const EmptyCells& empty) {
    Cell& cell = cells(empty)[empty.front()];
    if constexpr (Offer::kNothrow) return offer.build(0, cell);
    Rollback give_up([&] {
      this->abandon(empty);
      core().room().pass_on();  // This push may have been woken for the room.
    });
    offer.build(0, cell);
    give_up.dismiss();
  }

  template <class Offer>
  void fill(Offer offer, const EmptyCells& empty) {
    if constexpr (Offer::kNothrow) {
      Cell* const array = cells(empty);
      empty.for_each_run([&](SlotRun run) {
        fill(offer, array + run.first, run.count);
        offer.elements += run.count;
      });
    } else {
      fill_one(offer, empty);
    }
  }
  SLUICE_FAST_PATH static void fill(auto offer, Cell* run, std::size_t count) noexcept {
    if constexpr (MovesAsBytes<T>) {
      if (count != 1) return Cell::copy_in(run, offer.elements, count);
    }
    for (std::size_t i = 0; i != count; ++i) offer.build(i, run[i]);
  }

  // For a filled cell that the fast path could not publish.
  template <class Offer>
  [[nodiscard]] SLUICE_SLOW_PATH Outcome publish_one(Offer offer, std::size_t slot, Pusher pusher,
                                                     FastPath so_far) {
    EmptyCells empty = C::resume(slot);
    return publish(offer, empty, pusher, so_far).outcome;
  }
  template <class Offer>
  [[nodiscard]] SLUICE_FAST_PATH Outcome publish_one(Offer offer, const EmptyCells& empty,
                                                     Pusher pusher) {
    take_back(offer, 0, EmptyCells(empty));
    return put_one_slowly(offer, pusher);
  }

  /// Publishes filled cells, and gives the offer back the elements that the core refuses.
  template <class Offer>
  [[nodiscard]] Attempt publish(const Offer& offer, EmptyCells& empty, Pusher pusher,
                                FastPath so_far = FastPath::declined) {
    const Attempt made = Base::publish(empty, pusher, so_far);
    if (empty.empty()) [[likely]]
      return made;
    if constexpr (!Revocable<T> && !BoundedCore<C>) return relocate(empty);
    take_back(offer, made.count, empty);
    return made;
  }

  template <class Offer>
  SLUICE_COLD_PATH void take_back(const Offer& offer, std::size_t next,
                                  const EmptyCells& empty) noexcept {
    empty.for_each_run([&](SlotRun run) {
      for (std::size_t slot = run.first; slot != run.end(); ++slot) {
        Cell& cell = cells(empty)[slot];
        offer.take_back(next++, cell.get());
        cell.destroy();
      }
    });
    this->abandon(empty);
  }

  /// Its segment was closed, and the element cannot go back to the caller. So it moves to a new
  /// cell.
  [[nodiscard]] SLUICE_COLD_PATH Attempt relocate(EmptyCells& empty) {
    Rollback give_up([&] {
      cells(empty)[empty.front()].destroy();
      this->abandon(empty);
    });
    do {
      EmptyCells next;
      static_cast<void>(core().claim(next, 1, Pusher::reserved, FastPath::declined));  // GATE4
      const Finally abandon([&] { core().abandon(next); });
      Cell& from = cells(empty)[empty.front()];
      cells(next)[next.front()].emplace(std::move(from.get()));
      from.destroy();
      std::swap(empty, next);
    } while (Base::publish(empty, Pusher::reserved).count == 0);
    give_up.dismiss();
    return {1, Outcome::ok};
  }

  SLUICE_FAST_PATH void drain(Cell* run, std::size_t count, Sink<T> auto& sink) const noexcept {
    const Finally lines([&] {
      if (dirties_lines()) dirty_lines(run, count);
    });
    if constexpr (MovesAsBytes<T> && requires(const T* block) { sink.take_block(block, count); }) {
      if (count != 1) {
        return Cell::copy_out(run, count, [&](const T* block) { sink.take_block(block, count); });
      }
    }
    for (std::size_t i = 0; i != count; ++i) {
      sink(std::move(run[i].get()));
      run[i].destroy();
    }
  }

  template <Touched kTouched>
  SLUICE_FAST_PATH void release(FilledCell filled, Cell& cell) noexcept {
    cell.destroy();
    if (dirties_lines()) {
      kTouched == Touched::all || sizeof(T) <= kLineBytes ? dirty_lines(&cell, 1)
                                                          : dirty_first_line(&cell);
      dirty_passed_lines(filled);
    }
    core().release(filled);
  }

  SLUICE_FAST_PATH void dirty_passed_lines(const auto& filled) const noexcept {
    if constexpr (requires { core().dirty_passed_lines(filled); })
      core().dirty_passed_lines(filled);
  }
};

}  // namespace sluice::detail
