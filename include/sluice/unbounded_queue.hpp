#pragma once

#include <ranges>

#include <sluice/basic_queue.hpp>  // IWYU pragma: export
#include <sluice/detail/unbounded/unbounded_core.hpp>

namespace sluice {

/// A FIFO that is never full, for any number of producers and consumers. It allocates as it grows,
/// and frees as it shrinks. See BasicQueue for the calls.
///
/// It is lock-free, unless the allocator takes a lock. A push that cannot allocate throws
/// std::bad_alloc, and leaves its value with the caller.
template <class T>
class UnboundedQueue : public BasicQueue<T, detail::UnboundedCore> {
 public:
  /// What the constructor takes.
  using Options = QueueOptions;

  UnboundedQueue() : UnboundedQueue(QueueOptions{}) {}
  /// Throws std::invalid_argument for `real_time`.
  explicit UnboundedQueue(const QueueOptions& options)
      : BasicQueue<T, detail::UnboundedCore>({}, options) {}
};

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::UnboundedQueue<T>> = true;
