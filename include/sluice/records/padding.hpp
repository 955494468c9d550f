#pragma once

// Rows of differing lengths, made into one dense tensor: TensorFlow's dynamic_pad.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/platform/compiler.hpp>
#include <sluice/records/tensor.hpp>

namespace sluice {

/// Rows that were filled up, at their ends, to the length of the longest.
template <class T>
struct Padded {
  Tensor<T> tensor;                  ///< The rows, with their padding.
  std::vector<std::size_t> lengths;  ///< Each row's length before padding, in dimension 1.

  friend bool operator==(const Padded&, const Padded&) = default;
};

/// The memory that it owns, for item_bytes().
template <Measurable T>
[[nodiscard]] std::size_t owned_bytes(const Padded<T>& padded) {
  return owned_bytes(padded.tensor) + item_bytes(padded.lengths);
}

namespace detail {

template <class T>
[[nodiscard]] Tensor<T> filled(Shape shape, const T& value) {
  std::vector<T> values(value_count(shape), value);
  return {.shape = std::move(shape), .values = std::move(values)};
}

[[nodiscard]] SLUICE_API std::vector<std::size_t> lengths_between(
    const std::vector<std::size_t>& splits);
[[nodiscard]] SLUICE_API std::size_t longest(const std::vector<std::size_t>& lengths) noexcept;

/// Widens `largest` to hold item `index`, which has `count` values. Throws std::invalid_argument if
/// the ranks differ, or if those do not fill `shape`.
SLUICE_API void widen_to_hold(Shape& largest, std::size_t index, const Shape& shape,
                              std::size_t count);

/// `values` are the steps of one row after another, and `lengths` say how many each row has.
template <class T>
[[nodiscard]] sluice::Padded<T> pad_rows(const std::vector<T>& values,
                                         std::vector<std::size_t> lengths, Shape shape,
                                         const T& padding) {
  const std::size_t width = value_count(shape);
  const std::size_t steps = longest(lengths);
  shape.insert(shape.begin(), {lengths.size(), steps});
  sluice::Padded<T> padded{filled(std::move(shape), padding), std::move(lengths)};
  const T* from = values.data();
  for (T* row = padded.tensor.values.data(); const std::size_t length : padded.lengths) {
    std::copy_n(from, length * width, row);
    from += length * width;
    row += steps * width;
  }
  return padded;
}

/// Copies a block into the corner of one that is no smaller in any dimension.
template <class T>
void copy_to_corner(std::span<const T> from, std::span<const std::size_t> from_shape,
                    std::span<T> to, std::span<const std::size_t> to_shape) {
  if (from.empty() || from_shape.size() <= 1) {
    std::ranges::copy(from, to.begin());
    return;
  }
  const std::size_t from_width = from.size() / from_shape[0];
  const std::size_t to_width = to.size() / to_shape[0];
  for (std::size_t row = 0; row < from_shape[0]; ++row) {
    copy_to_corner(from.subspan(row * from_width, from_width), from_shape.subspan(1),
                   to.subspan(row * to_width, to_width), to_shape.subspan(1));
  }
}

}  // namespace detail

/// Fills up each row with `padding`. The shape is [rows, the longest row].
template <class T>
[[nodiscard]] Padded<T> pad(const Ragged<T>& ragged, const std::type_identity_t<T>& padding = {}) {
  return detail::pad_rows(ragged.values, detail::lengths_between(ragged.row_splits), {}, padding);
}

/// Fills up each step, and each row, with `padding`. The shape is [rows, the most steps, the
/// longest step], and the lengths count steps.
template <class T>
[[nodiscard]] Padded<T> pad(const RaggedSequences<T>& sequences,
                            const std::type_identity_t<T>& padding = {}) {
  const Tensor<T> steps = pad(sequences.steps, padding).tensor;
  return detail::pad_rows(steps.values, detail::lengths_between(sequences.row_splits),
                          {steps.shape[1]}, padding);
}

/// As stack(), for a std::vector or a Tensor from each item whose shapes may differ:
///
///     Padded<std::int64_t> tokens = stack_padded(batch, &Sentence::tokens);
///
/// Pads each dimension to its greatest length. `T` is deduced, as the type of the rows' values.
/// Throws std::invalid_argument if the ranks differ.
template <std::ranges::forward_range Items, class Projection = std::identity,
          class T = detail::StackedValue<Items, Projection>>
[[nodiscard]] Padded<T> stack_padded(const Items& items, Projection projection = {},
                                     const std::type_identity_t<T>& padding = {}) {
  Padded<T> padded;
  Shape largest{0};
  for (const auto& item : items) {
    const auto& row = std::invoke(projection, item);
    const Shape& shape = detail::row_shape(row);
    detail::widen_to_hold(largest, padded.lengths.size(), shape, detail::row_values(row).size());
    padded.lengths.push_back(shape.empty() ? 1 : shape[0]);
  }

  Shape shape = largest;
  shape.insert(shape.begin(), padded.lengths.size());
  padded.tensor = detail::filled<T>(std::move(shape), padding);
  const std::size_t width = detail::value_count(largest);
  for (std::span<T> rest = padded.tensor.values; const auto& item : items) {
    const auto& row = std::invoke(projection, item);
    detail::copy_to_corner<T>(detail::row_values(row), detail::row_shape(row), rest.first(width),
                              largest);
    rest = rest.subspan(width);
  }
  return padded;
}

}  // namespace sluice
