#pragma once

// What reserve() and borrow() return. A handle must not outlive its queue.

#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>

#include <sluice/detail/queue/element_queue.hpp>
#include <sluice/detail/queue/misuse.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>  // IWYU pragma: export
#include <sluice/wait.hpp>

namespace sluice {

template <class T, detail::Core C>
class BasicQueue;

/// An empty cell in which to build an element, or the Status that says why there is none.
///
/// The element takes its place in the order at commit(), so a reservation delays no other push or
/// pop. close() lets it finish, as it does a waiting push.
template <class T, detail::Core C>
class [[nodiscard]] Reservation {
 public:
  /// Holds no cell, and its status is `empty`, as after a commit or a move.
  Reservation() noexcept = default;
  Reservation(Reservation&& other) noexcept : state_(std::exchange(other.state_, {})) {}
  Reservation& operator=(Reservation&& other) noexcept {
    Reservation replaced(std::move(other));
    std::swap(state_, replaced.state_);
    return *this;
  }
  SLUICE_FAST_PATH ~Reservation() { reset(); }

  /// Whether it holds a cell.
  explicit operator bool() const noexcept { return state_.status == Status::ok; }
  /// `ok` while it holds a cell; otherwise why it does not.
  [[nodiscard]] Status status() const noexcept { return state_.status; }

  /// Builds the element from `args`, after destroying any that it had built.
  ///
  /// Exceptions: StatusError if it holds no cell; and those of `T`, which leave the cell empty.
  template <class... Args>
    requires std::constructible_from<T, Args...>
  SLUICE_FAST_PATH T& emplace(Args&&... args) {
    vacate().emplace(std::forward<Args>(args)...);
    state_.is_built = true;
    return **this;
  }
  /// Builds the element by default-initialisation, so nothing is zeroed. Otherwise as emplace().
  SLUICE_FAST_PATH T& emplace_for_overwrite() {
    vacate().emplace_for_overwrite();
    state_.is_built = true;
    return **this;
  }

  /// The element, which must have been built and not yet committed. That is not checked.
  [[nodiscard]] T& operator*() const noexcept { return state_.cell->get(); }
  /// A pointer to the element that `operator*` gives.
  T* operator->() const noexcept { return std::addressof(**this); }

  /// Adds the element, which must have been built. If pushes have filled the queue since the
  /// reservation, its size passes its capacity.
  ///
  /// Returns:  `ok`; `cancelled`, and then the element stays in the handle; or, if the handle has
  ///           no cell, its status().
  /// Progress: lock-free.
  [[nodiscard]] SLUICE_FAST_PATH Status commit() noexcept {
    if (!*this) [[unlikely]]
      return status();
    if (!state_.is_built) [[unlikely]]
      detail::abort_for("a reservation was committed before its emplace()");
    const Status status = state_.queue->commit(state_.slot);
    if (status == Status::ok) [[likely]]
      std::exchange(state_, {}).queue->leave_reserved();
    return status;
  }

  /// Destroys the element, if there is one, and gives the cell back.
  SLUICE_FAST_PATH void reset() noexcept {
    if (*this) drop(std::exchange(state_, {}));
  }

 private:
  friend BasicQueue<T, C>;
  using Queue = detail::ElementQueue<T, C>;

  struct State {
    Queue* queue = nullptr;
    platform::Cell<T>* cell = nullptr;
    std::size_t slot = 0;
    Status status = Status::empty;
    bool is_built = false;
  };

  SLUICE_FAST_PATH Reservation(Queue& queue, const auto&... wait) noexcept {
    const auto [slot, status] = queue.reserve(wait...);
    state_ = {&queue, queue.cells(C::resume(slot)) + slot, slot, status};
    if constexpr (C::kTraits.lookahead != 0)
      platform::prefetch_to_write(state_.cell, C::kTraits.lookahead * sizeof(T));
  }

  SLUICE_FAST_PATH platform::Cell<T>& vacate() {
    if (!*this) [[unlikely]]
      platform::throw_error(StatusError(status()));
    if (std::exchange(state_.is_built, false)) state_.cell->destroy();
    return *state_.cell;
  }

  SLUICE_SLOW_PATH static void drop(State state) noexcept {
    if (state.is_built) state.cell->destroy();
    state.queue->drop(state.slot);
    state.queue->leave_reserved();
  }

  State state_;
};

/// An element that has left the queue but is still in its cell, or the Status that says why there
/// is none. The element is destroyed, and the cell freed, when the handle is destroyed or reset.
template <class T, detail::Core C>
class [[nodiscard]] Borrowed {
 public:
  /// Holds no element, and its status is `empty`, as after a move.
  Borrowed() noexcept = default;
  Borrowed(Borrowed&& other) noexcept : state_(std::exchange(other.state_, {})) {}
  Borrowed& operator=(Borrowed&& other) noexcept {
    Borrowed replaced(std::move(other));
    std::swap(state_, replaced.state_);
    return *this;
  }
  SLUICE_FAST_PATH ~Borrowed() { reset(); }

  /// Whether it holds an element.
  explicit operator bool() const noexcept { return state_.status == Status::ok; }
  /// `ok` while it holds an element; otherwise why it does not.
  [[nodiscard]] Status status() const noexcept { return state_.status; }

  /// The element, which may be changed or moved from. It is not checked that there is one.
  [[nodiscard]] T& operator*() const noexcept {
    return state_.queue->cells(state_.filled)[state_.filled.slot].get();
  }
  /// A pointer to the element that `operator*` gives.
  T* operator->() const noexcept { return std::addressof(**this); }

  /// Destroys the element, if there is one, and gives the cell back.
  SLUICE_FAST_PATH void reset() noexcept {
    if (!*this) return;
    const State state = std::exchange(state_, {});
    state.queue->give_back(state.filled);
  }

 private:
  friend BasicQueue<T, C>;
  using Queue = detail::ElementQueue<T, C>;

  struct State {
    Queue* queue = nullptr;
    typename C::FilledCell filled{};
    Status status = Status::empty;
  };

  SLUICE_FAST_PATH Borrowed(Queue& queue, auto claimed) noexcept
      : state_{&queue, claimed.cell, claimed.status} {
    if (!*this) return;
    queue.core().keep(state_.filled);
    if constexpr (C::kTraits.lookahead != 0)
      platform::prefetch_to_read(std::addressof(**this), C::kTraits.lookahead * sizeof(T));
  }

  State state_;
};

}  // namespace sluice
