#pragma once

// What an item counts for against a stage's `capacity_bytes`.

#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>

namespace sluice {

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool kIsInstanceOf = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsInstanceOf<Template<Args...>, Template> = true;

template <class T>
concept OwningPointer = (kIsInstanceOf<T, std::unique_ptr> || kIsInstanceOf<T, std::shared_ptr>) &&
                        requires(const T& pointer) { sizeof(typename T::element_type), *pointer; };

inline constexpr int kDeepestNesting = 6;  // Ends the search in a type that contains itself.

/// The bytes that `value` owns outside itself. The return type is void if they are not known.
template <int Depth, class T>
auto heap_bytes(const T& value);

template <class T, int Depth>
concept HasKnownHeapBytes =
    requires(const std::remove_cvref_t<T>& value) { +detail::heap_bytes<Depth>(value); };

template <int Depth, class... Parts>
auto heap_bytes_of_all(const Parts&... parts) {
  if constexpr ((HasKnownHeapBytes<Parts, Depth> && ...)) {
    return (std::size_t{0} + ... + detail::heap_bytes<Depth>(parts));
  }
}

template <int Depth, class Range>
auto bytes_of_elements(const Range& range) {
  using Element = std::ranges::range_value_t<const Range>;
  if constexpr (HasKnownHeapBytes<Element, Depth>) {
    std::size_t bytes = static_cast<std::size_t>(std::ranges::size(range)) * sizeof(Element);
    if constexpr (!std::is_trivially_destructible_v<Element>) {
      for (const auto& element : range) bytes += detail::heap_bytes<Depth>(element);
    }
    return bytes;
  }
}

template <int Depth, class T>
auto heap_bytes(const T& value) {
  if constexpr (requires { std::size_t{owned_bytes(value)}; }) {
    return std::size_t{owned_bytes(value)};
  } else if constexpr (std::is_trivially_destructible_v<T>) {
    return std::size_t{0};
  } else if constexpr (Depth == kDeepestNesting) {
    return;
  } else if constexpr (kIsInstanceOf<T, std::tuple> || kIsInstanceOf<T, std::pair>) {
    return std::apply([](const auto&... parts) { return heap_bytes_of_all<Depth + 1>(parts...); },
                      value);
  } else if constexpr (kIsInstanceOf<T, std::optional> || OwningPointer<T>) {
    if constexpr (HasKnownHeapBytes<decltype(*value), Depth + 1>) {
      constexpr std::size_t kPointee = OwningPointer<T> ? sizeof(decltype(*value)) : 0;
      return value ? kPointee + detail::heap_bytes<Depth + 1>(*value) : 0;
    }
  } else if constexpr (std::ranges::forward_range<const T> && std::ranges::sized_range<const T>) {
    if constexpr (std::is_lvalue_reference_v<std::ranges::range_reference_t<const T>> ||
                  std::is_scalar_v<std::ranges::range_value_t<const T>>) {
      return bytes_of_elements<Depth + 1>(value);
    }
  }
}

}  // namespace detail

/// A type whose memory sluice can count: one that owns none; a string, container, tuple, pair,
/// optional or smart pointer of such types; or one that has, in its own namespace,
///
///     std::size_t owned_bytes(const Sample& sample) { return sample.image.size(); }
///
/// That function must not throw, and a move must not change its answer.
template <class T>
concept Measurable = detail::HasKnownHeapBytes<T, 0>;

/// The item's own size and that of all that it owns. Containers count their elements, not their
/// spare capacity, so the answer is the same on every run.
template <Measurable T>
[[nodiscard]] std::size_t item_bytes(const T& item) {
  return sizeof(T) + detail::heap_bytes<0>(item);
}

}  // namespace sluice
