#pragma once

// How the caller's ranges and output iterators meet a Core.

#include <concepts>
#include <exception>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>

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

/// A Sink that writes to an output iterator. A core cannot stop halfway through the elements it has
/// claimed, so an exception is held until it has finished.
template <class T, class Output>
class OutputSink {
 public:
  explicit OutputSink(Output output) : output_(std::move(output)) {}

  void operator()(T&& element) noexcept {
    if constexpr (kCannotThrow) {
      write(std::move(element));
    } else if (!failure_) {
      try {
        write(std::move(element));
      } catch (...) {
        failure_ = std::current_exception();
      }
    }
  }

  [[nodiscard]] bool failed() const noexcept { return !kCannotThrow && failure_; }
  void rethrow_failure() const {
    if (failed()) std::rethrow_exception(failure_);
  }

 private:
  static constexpr bool kCannotThrow =
      noexcept(*std::declval<Output&>() = std::declval<T>()) && noexcept(++std::declval<Output&>());

  void write(T&& element) {
    *output_ = std::move(element);
    ++output_;
  }

  Output output_;
  std::exception_ptr failure_;
};

}  // namespace sluice::detail
