#pragma once

#include <ranges>
#include <utility>

#include <sluice/basic_queue.hpp>  // IWYU pragma: export
#include <sluice/detail/unbounded/chain.hpp>

namespace sluice {

/// A FIFO that is never full, for any number of producers and consumers. Its memory follows its
/// size, up and down. The calls are in basic_queue.hpp.
///
/// It is lock-free but for the allocator. A push that cannot allocate throws std::bad_alloc, and
/// leaves its value with the caller.
template <class T>
class UnboundedQueue : public BasicQueue<detail::Chain<T>> {
 public:
  UnboundedQueue() : BasicQueue<detail::Chain<T>>(std::in_place) {}
};

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::UnboundedQueue<T>> = true;
