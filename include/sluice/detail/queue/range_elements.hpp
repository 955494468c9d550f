#pragma once

// What push_many() may do with the caller's range: move or copy, one by one or as an array.

#include <concepts>
#include <iterator>
#include <ranges>
#include <type_traits>

namespace sluice::detail {

/// Does this argument give its elements away? An rvalue container does. A view does not own them.
template <class Range>
inline constexpr bool kGivesElements =
    !std::is_lvalue_reference_v<Range> && !std::ranges::view<std::remove_cvref_t<Range>> &&
    !std::ranges::borrowed_range<Range>;

template <class Range>
using OfferedBy =
    std::conditional_t<kGivesElements<Range>, std::ranges::range_rvalue_reference_t<Range>,
                       std::ranges::range_reference_t<Range>>;

/// What push_many() builds each `T` from. It never moves from another type, as it could not undo
/// the conversion if the element were then refused.
template <class Range, class T, class Offered = OfferedBy<Range>>
using ElementOf =
    std::conditional_t<std::is_rvalue_reference_v<Offered> && !std::same_as<Offered, T&&>,
                       const std::remove_reference_t<Offered>&, Offered>;

template <class Range, class T>
concept ArrayOf = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                  std::same_as<std::ranges::range_value_t<Range>, T>;

template <class Iterator>
inline constexpr bool kIsMoveIterator = false;
template <class Base>
inline constexpr bool kIsMoveIterator<std::move_iterator<Base>> = true;

/// A subrange of move iterators over an array.
template <class Range, class T>
concept MovingArrayOf =
    kIsMoveIterator<std::ranges::iterator_t<Range>> && std::ranges::sized_range<Range> &&
    std::contiguous_iterator<typename std::ranges::iterator_t<Range>::iterator_type> &&
    std::same_as<std::ranges::range_reference_t<Range>, T&&>;

}  // namespace sluice::detail
