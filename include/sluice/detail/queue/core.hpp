#pragma once

// What a queue's non-blocking core supplies: four steps on cells.
//
//   producer   claim empty cells    (fill them)     publish them   <- the push takes effect
//   consumer   claim filled cells   (empty them)    release them
//              ^ the pop takes effect
//
// A core never sees an element. Waiting and closing are built on it in cell_queue.hpp, and moving
// elements in element_queue.hpp.

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/arena.hpp>
#include <sluice/detail/queue/close_state.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/detail/wait/operation.hpp>
#include <sluice/event.hpp>

namespace sluice::detail {

/// One attempt on a core. `count` is positive exactly when the outcome is `ok`.
struct Attempt {
  std::size_t count;
  Outcome outcome;
};

/// Adjacent cells, by their numbers, which are called slots.
struct SlotRun {
  [[nodiscard]] std::size_t front() const noexcept { return first; }
  [[nodiscard]] std::size_t end() const noexcept { return first + count; }
  [[nodiscard]] std::size_t size() const noexcept { return count; }
  [[nodiscard]] bool empty() const noexcept { return count == 0; }
  void drop_front(std::size_t dropped) noexcept {
    first += dropped;
    count -= dropped;
  }
  SLUICE_FAST_PATH void for_each_run(auto&& visit) const { visit(*this); }

  std::size_t first = 0;
  std::size_t count = 0;
};

/// Cells that one call holds. They need not be adjacent.
template <class Cells>
concept Claim = requires(const Cells cells, void visit(SlotRun)) {
  { cells.size() } -> std::same_as<std::size_t>;
  cells.for_each_run(visit);
};

/// Every step is lock-free. A step that makes room or elements available then notifies `room()` or
/// `elements()`. Its write, and the loads of a step that says `blocked`, follow the event's
/// [sleep-or-see] rule, so no wake-up is lost.
template <class C>
concept Core = Claim<typename C::EmptyCells> && Claim<typename C::FilledCells> &&
               requires(C core, const C view, C::Shape shape, Arena arena, C::EmptyCells empty,
                        C::FilledCell one, C::FilledCells filled, std::size_t n, Pusher pusher,
                        FastPath so_far, CloseState close_state) {
                 { C::footprint(shape, arena.plan()) } -> std::same_as<std::size_t>;
                 C(shape, arena);

                 // 1. Claims 1 to n empty cells, if there is room and this pusher is admitted.
                 { core.claim(empty, n, pusher, so_far) } -> std::same_as<Outcome>;
                 // 2. Publishes as many as fit. The rest stay in `empty`, to be abandoned.
                 { core.publish(empty, pusher, so_far) } -> std::same_as<Attempt>;
                 core.abandon(empty);
                 // The fast path of those two: one try, for one cell.
                 { core.claim_quickly(empty, pusher) } -> std::same_as<FastPath>;
                 { core.publish_quickly(empty) } -> std::same_as<FastPath>;

                 // 3. Claims one filled cell; 1 to n; or all n or none.
                 { core.claim(one) } -> std::same_as<Outcome>;
                 { core.claim(filled, n) } -> std::same_as<Outcome>;
                 { core.claim_exactly(filled, n) } -> std::same_as<Outcome>;
                 // 4. Releases them. A long claim comes in parts: true means that `filled` now
                 // holds the next part.
                 core.release(one);
                 { core.release(filled) } -> std::same_as<bool>;
                 // Says that a handle will hold the cell after the call has returned.
                 core.keep(one);

                 // The array that a claim's slots index.
                 { view.cells(empty) } -> std::same_as<void*>;
                 { view.cells(one) } -> std::same_as<void*>;
                 { view.cells(filled) } -> std::same_as<void*>;

                 // One atomic orders this with each push. The caller notifies the events.
                 core.shut(close_state);
                 { view.close_state() } -> std::same_as<CloseState>;

                 { core.room() } -> std::same_as<Event&>;
                 { core.elements() } -> std::same_as<Event&>;

                 // Changes whenever a pop takes effect. It orders nothing.
                 { view.progress() } -> std::same_as<std::uint64_t>;
                 { view.size() } -> std::same_as<std::size_t>;
                 { view.capacity() } -> std::same_as<std::size_t>;
                 // Pops must leave this many elements until the core is sealed.
                 { view.floor() } -> std::same_as<std::size_t>;
               };

/// A core with a fixed array of cells. A reservation keeps one by its slot, and publishes it later.
/// Any other core allocates as it grows and is never full, so its `blocked` means "start again".
template <class C>
concept BoundedCore = Core<C> && requires(C core, C::EmptyCells empty, std::size_t slot) {
  core.keep(empty);
  { core.resume(slot) } -> std::same_as<typename C::EmptyCells>;
};

/// How a core differs, where the shared layers care.
struct CoreTraits {
  /// Cells are reused in address order, so it may pay for a pop to dirty their lines.
  bool sequential = true;
  /// How many cells ahead a single pop, or a handle, prefetches.
  std::size_t lookahead = 0;
  /// One thread pushes, and makes no read-modify-write.
  bool sole_producer = false;
};

}  // namespace sluice::detail
