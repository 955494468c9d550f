#pragma once

#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>

namespace sluice::detail {

/// What items() returns. Unlike a subrange, which gives its iterator away, it serves any number of
/// loops.
template <class Iterator>
class PopView : public std::ranges::view_base {
 public:
  explicit PopView(Iterator unused) noexcept(std::is_nothrow_move_constructible_v<Iterator>)
      : unused_(std::move(unused)) {}

  [[nodiscard]] Iterator begin() const { return unused_.restarted(); }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

 private:
  Iterator unused_;
};

}  // namespace sluice::detail

template <class Iterator>
inline constexpr bool std::ranges::enable_borrowed_range<sluice::detail::PopView<Iterator>> = true;
