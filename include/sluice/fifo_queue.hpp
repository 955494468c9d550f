#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <ranges>
#include <utility>

#include <sluice/basic_queue.hpp>
#include <sluice/detail/fifo/ring.hpp>
#include <sluice/status.hpp>  // IWYU pragma: export
#include <sluice/wait.hpp>    // IWYU pragma: export

namespace sluice {

/// A bounded queue for any number of producers and consumers. Elements leave in the order their
/// pushes took effect. Only the constructor allocates. The calls are in basic_queue.hpp.
///
/// `T` is any type whose move constructor and destructor are noexcept.
template <class T>
class FifoQueue : public BasicQueue<detail::Ring<T>> {
 public:
  /// Holds exactly `capacity` elements. Throws std::invalid_argument for 0 or an impossible number.
  explicit FifoQueue(std::size_t capacity)
      : FifoQueue(std::in_place, detail::RingShape::for_capacity(capacity, sizeof(T))) {}

  /// Adds `value`. While the queue is full, it first drops the oldest element, and gives that to
  /// `on_drop`. It never waits.
  ///
  /// Returns:    `ok`, `closed` or `cancelled`; or `full` if suspended threads hold all the
  ///             capacity. Only `ok` moves from `value`.
  /// Progress:   lock-free.
  /// Exceptions: those of `on_drop` and of `T`'s copy. `value` has then not been added.
  template <std::invocable<T&&> OnDrop = detail::Discard>
  [[nodiscard]] Status push_overwrite(T&& value, OnDrop&& on_drop = {}) {
    for (;;) {
      // NOLINTNEXTLINE(bugprone-use-after-move): a refused value is untouched
      if (const Status status = this->try_push(std::move(value)); status != Status::full)
        return status;
      std::optional<T> oldest;
      const auto keep = [&](T&& element) noexcept { oldest.emplace(std::move(element)); };
      if (this->core().take_if_full(keep) == detail::Outcome::ended) return Status::full;
      if (oldest) std::invoke(on_drop, *std::move(oldest));
    }
  }
  template <std::invocable<T&&> OnDrop = detail::Discard>
  [[nodiscard]] Status push_overwrite(const T& value, OnDrop&& on_drop = {}) {
    return push_overwrite(T(value), on_drop);
  }

 protected:
  FifoQueue(std::in_place_t tag, const detail::RingShape& shape)
      : BasicQueue<detail::Ring<T>>(tag, shape) {}
};

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::FifoQueue<T>> = true;
