#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/queue/range_elements.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// Offers a range's elements in order, until one is refused. `put(offer, most, count)` puts in 1 to
/// `most` of them and adds their number to `count`, or else says why not.
template <class T, class Range>
Transferred push_range(Range&& range, auto&& put) {
  using Element = ElementOf<Range, T>;
  static_assert(std::constructible_from<T, Element>,
                "sluice: push_many cannot copy the queue's elements from this range. To move "
                "them, it needs the queue's own element type, in std::move(container) or a "
                "subrange of move iterators");
  Transferred pushed;
  const auto put_array = [&](auto first) {
    const auto size = static_cast<std::size_t>(std::ranges::distance(range));
    while (pushed.count < size && pushed.status == Status::ok) {
      const decltype(first) rest{first.elements + pushed.count};
      pushed.status = put(rest, size - pushed.count, pushed.count);
    }
  };
  const auto put_one = [&](T&& element) {
    pushed.status = put(MoveOffer<T>{std::addressof(element)}, 1, pushed.count);
  };

  if constexpr (MovingArrayOf<Range, T>) {
    put_array(MoveOffer<T>{std::to_address(std::ranges::begin(range).base())});
  } else if constexpr (ArrayOf<Range, T> && std::same_as<Element, T&&>) {
    put_array(MoveOffer<T>{std::ranges::data(range)});
  } else if constexpr (ArrayOf<Range, T> && std::is_nothrow_copy_constructible_v<T>) {
    put_array(CopyOffer<T>{std::ranges::data(range)});
  } else {
    // They are not side by side, or their making may throw, and so must precede the claim.
    const auto end = std::ranges::end(range);
    for (auto next = std::ranges::begin(range); next != end; ++next) {
      if constexpr (std::same_as<Element, T&&>) {
        put_one(std::ranges::iter_move(next));
      } else {
        T element(static_cast<Element>(*next));
        put_one(std::move(element));
      }
      if (pushed.status != Status::ok) break;
    }
  }
  return pushed;
}

}  // namespace sluice::detail
