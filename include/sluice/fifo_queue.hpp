#pragma once

#include <cstddef>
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
      : BasicQueue<detail::Ring<T>>(std::in_place,
                                    detail::RingShape::for_capacity(capacity, sizeof(T))) {}
};

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::FifoQueue<T>> = true;
