#pragma once

// Contiguous typed batches.

#include <array>
#include <cstddef>
#include <functional>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/input/item_bytes.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice {

/// The length of each dimension, outermost first. No dimensions at all is one value.
using Shape = std::vector<std::size_t>;

/// Values in one block, row by row, as NumPy, PyTorch and BLAS take them.
template <class T>
struct Tensor {
  Shape shape;            ///< The length of each dimension.
  std::vector<T> values;  ///< As many as fill `shape`.

  /// The length of the first dimension: in a batch, the number of records.
  [[nodiscard]] std::size_t rows() const noexcept { return shape.empty() ? 1 : shape.front(); }

  /// One row's values. Unchecked: `index < rows()`.
  [[nodiscard]] std::span<const T> row(std::size_t index) const noexcept {
    const std::size_t width = values.size() / rows();
    return std::span(values).subspan(index * width, width);
  }

  friend bool operator==(const Tensor&, const Tensor&) = default;
};

/// Rows of differing lengths in one block. Row i runs from `row_splits[i]` to `row_splits[i + 1]`.
template <class T>
struct Ragged {
  std::vector<T> values;                   ///< Of all rows, one row after another.
  std::vector<std::size_t> row_splits{0};  ///< Where each row starts, and where the last ends.

  /// The number of rows.
  [[nodiscard]] std::size_t rows() const noexcept { return row_splits.size() - 1; }

  /// One row's values. Unchecked: `index < rows()`.
  [[nodiscard]] std::span<const T> row(std::size_t index) const noexcept {
    return std::span(values).subspan(row_splits[index], row_splits[index + 1] - row_splits[index]);
  }

  friend bool operator==(const Ragged&, const Ragged&) = default;
};

/// Rows of differing numbers of steps, which have differing lengths. Row i has the steps from
/// `row_splits[i]` to `row_splits[i + 1]`.
template <class T>
struct RaggedSequences {
  Ragged<T> steps;                         ///< Of all rows, one row after another.
  std::vector<std::size_t> row_splits{0};  ///< Each row's first step, and the number of steps.

  /// The number of rows.
  [[nodiscard]] std::size_t rows() const noexcept { return row_splits.size() - 1; }

  /// The number of steps. Unchecked: `row < rows()`.
  [[nodiscard]] std::size_t length(std::size_t row) const noexcept {
    return row_splits[row + 1] - row_splits[row];
  }

  /// One step's values. Unchecked: `index < length(row)`.
  [[nodiscard]] std::span<const T> step(std::size_t row, std::size_t index) const noexcept {
    return steps.row(row_splits[row] + index);
  }

  friend bool operator==(const RaggedSequences&, const RaggedSequences&) = default;
};

/// The memory that it owns, for item_bytes().
template <Measurable T>
[[nodiscard]] std::size_t owned_bytes(const Tensor<T>& tensor) {
  return item_bytes(tensor.shape) + item_bytes(tensor.values);
}
template <Measurable T>
[[nodiscard]] std::size_t owned_bytes(const Ragged<T>& ragged) {
  return item_bytes(ragged.values) + item_bytes(ragged.row_splits);
}
template <Measurable T>
[[nodiscard]] std::size_t owned_bytes(const RaggedSequences<T>& sequences) {
  return owned_bytes(sequences.steps) + item_bytes(sequences.row_splits);
}

namespace detail {

/// How many values fill `shape`. Throws std::invalid_argument if that overflows.
[[nodiscard]] SLUICE_API std::size_t value_count(const Shape& shape);

/// As "[42, 42]".
[[nodiscard]] SLUICE_API std::string describe(const Shape& shape);

[[noreturn]] SLUICE_API void throw_unequal_shapes(std::size_t index, const Shape& found,
                                                  const Shape& first);

/// A tensor shaped for `rows` rows, with room for their values but none in it yet.
template <class T>
[[nodiscard]] Tensor<T> reserve_rows(std::size_t rows, const Shape& row_shape) {
  Tensor<T> tensor{.shape = {rows}, .values = {}};
  for (const std::size_t length : row_shape) tensor.shape.push_back(length);
  tensor.values.reserve(value_count(tensor.shape));
  return tensor;
}

// What stack() takes for a row.

template <class T>
  requires std::is_arithmetic_v<T>
[[nodiscard]] std::span<const T> row_values(const T& number) noexcept {
  return {&number, 1};
}
template <class T, std::size_t N>
[[nodiscard]] std::span<const T> row_values(const std::array<T, N>& array) noexcept {
  return array;
}
template <class T>
[[nodiscard]] std::span<const T> row_values(const std::vector<T>& vector) noexcept {
  return vector;
}
template <class T>
[[nodiscard]] std::span<const T> row_values(const Tensor<T>& tensor) noexcept {
  return tensor.values;
}

template <class T>
  requires std::is_arithmetic_v<T>
[[nodiscard]] const Shape& row_shape(const T& /*number*/) {
  static const Shape& kShape = *new Shape;  // Never destroyed: stages may run during exit().
  return kShape;
}
template <class T, std::size_t N>
[[nodiscard]] const Shape& row_shape(const std::array<T, N>& /*array*/) {
  static const Shape& kShape = *new Shape{N};
  return kShape;
}
template <class T>
[[nodiscard]] Shape row_shape(const std::vector<T>& vector) {
  return {vector.size()};
}
template <class T>
[[nodiscard]] const Shape& row_shape(const Tensor<T>& tensor) noexcept {
  return tensor.shape;
}

template <class Items, class Projection>
using StackedValue = typename decltype(row_values(
    std::invoke(std::declval<Projection&>(), *std::declval<const Items&>().begin())))::value_type;

/// Builds a Tensor row by row.
template <class T>
class RowStack {
 public:
  /// `most` is how many rows there may be in all.
  void add(const auto& row, std::size_t most) {
    if (rows_ == 0) {
      row_shape_ = row_shape(row);
      stacked_ = reserve_rows<T>(most, row_shape_);
    } else if (row_shape(row) != row_shape_) {
      throw_unequal_shapes(rows_, row_shape(row), row_shape_);
    }
    const std::span<const T> values = row_values(row);
    stacked_.values.insert(stacked_.values.end(), values.begin(), values.end());
    ++rows_;
  }

  [[nodiscard]] Tensor<T> finish() && {
    if (rows_ == 0) return {.shape = {0}, .values = {}};
    stacked_.shape.front() = rows_;
    return std::move(stacked_);
  }

 private:
  Tensor<T> stacked_;
  Shape row_shape_;
  std::size_t rows_ = 0;
};

}  // namespace detail

/// Joins one number, std::array, std::vector or Tensor from each item into a Tensor with a row for
/// each:
///
///     Tensor<std::uint8_t> images = stack(batch, &Sample::image);
///
/// Its shape is [N], [N, the size] or [N, the tensors' shape...]. Throws
/// std::invalid_argument if the shapes differ.
template <std::ranges::sized_range Items, class Projection = std::identity>
[[nodiscard]] auto stack(const Items& items, Projection projection = {}) {
  detail::RowStack<detail::StackedValue<Items, Projection>> rows;
  const auto count = static_cast<std::size_t>(std::ranges::size(items));
  for (const auto& item : items) rows.add(std::invoke(projection, item), count);
  return std::move(rows).finish();
}

}  // namespace sluice
