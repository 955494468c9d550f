#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/basic_queue.hpp>  // IWYU pragma: export
#include <sluice/detail/fifo/fifo_core.hpp>
#include <sluice/detail/fifo/overwrite.hpp>

namespace sluice {

/// A bounded queue for any number of producers and consumers. Elements leave in the order their
/// pushes took effect. Only the constructor allocates. See BasicQueue for the calls.
template <class T>
class FifoQueue : public BasicQueue<T, detail::FifoCore> {
 public:
  /// Holds exactly `capacity` elements. Throws std::invalid_argument for 0, or for more
  /// than could fit in 64 TiB.
  explicit FifoQueue(std::size_t capacity, const QueueOptions& options = {})
      : FifoQueue(detail::RingShape::for_capacity(capacity, sizeof(T)), options) {}

  /// Adds `value`. If the queue is full it drops the oldest element, and gives that to `on_drop`.
  /// It drops a second only if the queue is still over its capacity with `value` in it: another
  /// push took the room, or a commit() had overfilled it. It never waits, and drops nothing if a
  /// close() refuses it.
  ///
  /// Returns:    `ok`, `closed` or `cancelled`; or `full` if other calls and handles hold every
  ///             cell. Only `ok` moves from `value`.
  /// Progress:   lock-free.
  /// Exceptions: those of `T` and of `on_drop`. `value` has then not been added, unless `on_drop`
  ///             threw for that second element.
  template <std::invocable<T&&> OnDrop = detail::Discard>
  [[nodiscard]] Status push_overwrite(T&& value, OnDrop&& on_drop = {}) {
    return detail::overwrite(this->internals(), detail::MoveOffer<T>{std::addressof(value)},
                             on_drop);
  }
  template <std::invocable<T&&> OnDrop = detail::Discard>
  [[nodiscard]] Status push_overwrite(const T& value, OnDrop&& on_drop = {}) {
    if constexpr (detail::CopyOffer<T>::kNothrow) {
      return detail::overwrite(this->internals(), this->copy_of(value), on_drop);
    } else {
      return push_overwrite(T(value), on_drop);  // A copy that throws has dropped nothing.
    }
  }

 protected:
  FifoQueue(const detail::RingShape& shape, const QueueOptions& options)
      : BasicQueue<T, detail::FifoCore>(shape, options) {}
};

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::FifoQueue<T>> = true;
