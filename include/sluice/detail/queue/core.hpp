#pragma once

// What a queue's non-blocking core supplies. Waiting, closing and batching are built on it once, in
// basic_queue.hpp.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/closure.hpp>
#include <sluice/detail/wait/event.hpp>
#include <sluice/detail/wait/operation.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// One attempt on a core. `count` is positive exactly when the outcome is `ok`.
struct Attempt {
  std::size_t count;
  Outcome outcome;
};

/// Adjacent storage slots.
struct SlotRun {
  [[nodiscard]] std::size_t end() const noexcept { return first + count; }
  [[nodiscard]] bool empty() const noexcept { return count == 0; }

  std::size_t first = 0;
  std::size_t count = 0;
};

/// Elements that a push moves from, and can put back if it has to start again.
template <class T>
struct MoveOffer {
  T* elements;

  void store(std::size_t i, platform::Cell<T>& cell) const noexcept {
    cell.emplace(std::move(elements[i]));
  }
  void take_back(std::size_t i, platform::Cell<T>& cell) const noexcept {
    if constexpr (std::is_nothrow_move_assignable_v<T>) {
      elements[i] = std::move(cell.get());
    } else {
      std::destroy_at(elements + i);
      std::construct_at(elements + i, std::move(cell.get()));
    }
    cell.destroy();
  }
};

/// Elements that a push copies, where that cannot throw.
template <class T>
struct CopyOffer {
  const T* elements;

  void store(std::size_t i, platform::Cell<T>& cell) const noexcept { cell.emplace(elements[i]); }
  void take_back(std::size_t /*i*/, platform::Cell<T>& cell) const noexcept { cell.destroy(); }
};

/// Where a pop puts its elements. The core destroys each one afterwards.
template <class S, class T>
concept Sink = std::is_nothrow_invocable_v<S&, T&&>;

struct Discard {
  void operator()(auto&& /*element*/) const noexcept {}
};

/// Every call is lock-free. The write that makes room or elements available is seq_cst and is
/// followed by a notification of `room()` or `elements()`; the loads behind `blocked` are seq_cst.
template <class C, class T = typename C::value_type>
concept Core = requires(C core, const C view, MoveOffer<T> offer, void (&sink)(T&&) noexcept,
                        std::size_t n, Pusher pusher, Closure closure) {
  // Stores one element, or the first 1 to n, unless the closure refuses this pusher.
  { core.put_one(offer, pusher) } -> std::same_as<Outcome>;
  { core.put(offer, n, pusher) } -> std::same_as<Attempt>;
  // Takes one element; 1 to n; or all n or none.
  { core.take_one(sink) } -> std::same_as<Outcome>;
  { core.take(sink, n) } -> std::same_as<Attempt>;
  { core.take_exactly(sink, n) } -> std::same_as<Outcome>;

  // Ordered with every push by one atomic. The caller notifies.
  core.shut(closure);
  { view.closure() } -> std::same_as<Closure>;

  { core.room() } -> std::same_as<Event&>;
  { core.elements() } -> std::same_as<Event&>;

  // Changes whenever a pop takes effect. It orders nothing.
  { view.progress() } -> std::same_as<std::uint64_t>;
  { view.size() } -> std::same_as<std::size_t>;
  { view.capacity() } -> std::same_as<std::size_t>;
  // The most that take_exactly() can ever get before the core is sealed.
  { view.largest_batch() } -> std::same_as<std::size_t>;
};

}  // namespace sluice::detail
