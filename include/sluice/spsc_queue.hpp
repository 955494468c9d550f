#pragma once

#include <cstddef>
#include <ranges>
#include <utility>

#include <sluice/basic_queue.hpp>  // IWYU pragma: export
#include <sluice/detail/spsc/spsc_ring.hpp>

namespace sluice {

/// A bounded FIFO that one thread pushes to, and one pops from, at a time. Any thread may close it,
/// cancel it or ask about it. Only the constructor allocates. The calls are in basic_queue.hpp.
///
/// The single `try_` calls are wait-free, and make no read-modify-write and no fence while nobody
/// sleeps. A push happens before its pop, but the calls are not in the seq_cst order.
///
/// Unless NDEBUG is defined, pushes that overlap, or pops, abort with a message.
template <class T>
class SpscQueue : public BasicQueue<detail::SpscRing<T>> {
 public:
  /// Holds exactly `capacity` elements. Throws std::invalid_argument for 0 or an impossible number.
  explicit SpscQueue(std::size_t capacity)
      : BasicQueue<detail::SpscRing<T>>(std::in_place, capacity) {}
};

template <class T>
inline constexpr bool has_one_thread_each_side<SpscQueue<T>> = true;

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::SpscQueue<T>> = true;
