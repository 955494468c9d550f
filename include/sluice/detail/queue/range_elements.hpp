#pragma once

// What push_many() may do with the caller's range: move or copy, one by one or as an array.

#include <array>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <ranges>
#include <type_traits>

namespace sluice::detail {

template <class Range>
inline constexpr bool kIsArray = std::is_array_v<Range>;
template <class T, std::size_t N>
inline constexpr bool kIsArray<std::array<T, N>> = true;

/// Not being a std::ranges::view proves nothing: spans from before C++20 do not say what they are.
template <class Range>
concept KnownOwner = kIsArray<Range> || requires { typename Range::allocator_type; };

/// Its elements can be changed through a const one, as through a pointer.
template <class Range>
concept ShallowlyConst = std::same_as<std::ranges::range_reference_t<const Range>,
                                      std::ranges::range_reference_t<Range>>;

/// A range of move-only elements owns them, unless it can be copied as a view can. Many containers
/// declare a copy that would not compile, so a view must also be trivially destructible, or
/// shallowly const.
template <class Range>
concept OwnerOfMoveOnly = !std::is_copy_constructible_v<std::ranges::range_value_t<Range>> &&
                          !(std::is_copy_constructible_v<Range> &&
                            (std::is_trivially_destructible_v<Range> || ShallowlyConst<Range>));

/// Does this argument give its elements away? Only an rvalue that owns them does.
template <class Range, class Plain = std::remove_cvref_t<Range>>
inline constexpr bool kGivesElements =
    !std::is_lvalue_reference_v<Range> && !std::ranges::view<Plain> &&
    !std::ranges::borrowed_range<Range> && (KnownOwner<Plain> || OwnerOfMoveOnly<Plain>);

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

template <class Iterator>
concept ReadsAhead = requires { typename Iterator::istream_type; } &&
                     !requires { typename Iterator::streambuf_type; };

/// Its next element is still there if a push stops short of it. That holds for a pair of iterators
/// that can be copied, even single-pass ones, except std::istream_iterator, which reads ahead.
template <class Range, class Iterator = std::ranges::iterator_t<Range>>
concept Restartable = std::ranges::forward_range<Range> ||
                      (std::ranges::enable_borrowed_range<std::remove_cvref_t<Range>> &&
                       std::copyable<Iterator> && !ReadsAhead<Iterator>);

/// A subrange of move iterators over an array.
template <class Range, class T>
concept MovingArrayOf =
    kIsMoveIterator<std::ranges::iterator_t<Range>> && std::ranges::sized_range<Range> &&
    std::contiguous_iterator<typename std::ranges::iterator_t<Range>::iterator_type> &&
    std::same_as<std::ranges::range_reference_t<Range>, T&&>;

}  // namespace sluice::detail
