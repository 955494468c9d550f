#pragma once

// Another type or another shape for a Tensor's values.

#include <cmath>
#include <concepts>
#include <cstddef>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include <sluice/platform/compiler.hpp>
#include <sluice/records/decode_raw.hpp>
#include <sluice/records/tensor.hpp>

namespace sluice {

/// In reshape(), the one length that follows from the others: TensorFlow's -1.
inline constexpr std::size_t kInferred = std::numeric_limits<std::size_t>::max();

namespace detail {

/// `shape` without kInferred. Throws std::invalid_argument unless `count` values fill it.
[[nodiscard]] SLUICE_API Shape inferred(Shape shape, std::size_t count);

[[noreturn]] SLUICE_API void throw_does_not_fit(std::size_t index, const std::string& value);

template <class To, class From>
[[nodiscard]] bool fits(From value) noexcept {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::floating_point<To>) {
    return true;
  } else if constexpr (std::floating_point<From>) {  // Both bounds are exact, and NaN fails both.
    return std::trunc(value) >= static_cast<From>(Limits::min()) &&
           value < std::ldexp(From{1}, Limits::digits);
  } else {
    return std::cmp_greater_equal(+value, +Limits::min()) &&
           std::cmp_less_equal(+value, +Limits::max());
  }
}

}  // namespace detail

/// Converts each value to `To`. A fraction is cut towards zero.
///
/// Exceptions: std::range_error for a value that the integer type `To` cannot hold, such as NaN.
template <RawValue To, RawValue From>
[[nodiscard]] Tensor<To> cast(const Tensor<From>& tensor) {
  for (std::size_t index = 0; index < tensor.values.size(); ++index) {
    const From value = tensor.values[index];
    if (!detail::fits<To>(value)) detail::throw_does_not_fit(index, std::to_string(value));
  }
  return {.shape = tensor.shape,
          .values = std::vector<To>(tensor.values.begin(), tensor.values.end())};
}

/// The same values, in the same order, under `shape`. Pass an rvalue and none is copied.
///
/// Exceptions: std::invalid_argument unless they fill it; `tensor` is then as it was.
template <class T>
[[nodiscard]] Tensor<T> reshape(Tensor<T>&& tensor, Shape shape) {
  tensor.shape = detail::inferred(std::move(shape), tensor.values.size());
  return std::move(tensor);
}

template <class T>
[[nodiscard]] Tensor<T> reshape(const Tensor<T>& tensor, Shape shape) {
  return reshape(Tensor<T>(tensor), std::move(shape));
}

}  // namespace sluice
