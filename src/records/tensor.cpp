#include <algorithm>
#include <stdexcept>

#include <sluice/records/padding.hpp>
#include <sluice/records/tensor.hpp>
#include <sluice/records/tensor_conversions.hpp>

namespace sluice::detail {

std::size_t value_count(const Shape& shape) {
  std::size_t count = 1;
  for (const std::size_t length : shape) {
    if (__builtin_mul_overflow(count, length, &count)) {
      throw std::invalid_argument("the shape " + describe(shape) + " is too large");
    }
  }
  return count;
}

std::string describe(const Shape& shape) {
  std::string text = "[";
  for (const std::size_t length : shape) {
    if (text.size() > 1) text += ", ";
    text += length == kInferred ? "?" : std::to_string(length);
  }
  return text + "]";
}

void throw_unequal_shapes(std::size_t index, const Shape& found, const Shape& first) {
  throw std::invalid_argument("stack: item " + std::to_string(index) + " has the shape " +
                              describe(found) + ", but item 0 has " + describe(first));
}

std::vector<std::size_t> lengths_between(const std::vector<std::size_t>& splits) {
  std::vector<std::size_t> lengths(splits.size() - 1);
  for (std::size_t row = 0; row < lengths.size(); ++row)
    lengths[row] = splits[row + 1] - splits[row];
  return lengths;
}

std::size_t longest(const std::vector<std::size_t>& lengths) noexcept {
  return lengths.empty() ? 0 : std::ranges::max(lengths);
}

void widen_to_hold(Shape& largest, std::size_t index, const Shape& shape, std::size_t count) {
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument("stack_padded: item " + std::to_string(index) + " has the shape " +
                                describe(shape) + ", but " + why);
  };
  if (index == 0) largest = shape;
  if (shape.size() != largest.size()) refuse("item 0 has rank " + std::to_string(largest.size()));
  if (count != value_count(shape)) refuse(std::to_string(count) + " values");
  for (std::size_t i = 0; i < shape.size(); ++i) largest[i] = std::max(largest[i], shape[i]);
}

Shape inferred(Shape shape, std::size_t count) {
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument("reshape: " + why + " the shape " + describe(shape));
  };
  Shape known = shape;
  const std::size_t unknown = std::erase(known, kInferred);
  const std::size_t product = value_count(known);
  if (unknown > 1 || (unknown == 1 && product == 0)) refuse("no one length can be inferred for");
  if (unknown == 1 ? count % product != 0 : count != product) {
    refuse(std::to_string(count) + " values do not fill");
  }
  if (unknown == 1) *std::ranges::find(shape, kInferred) = count / product;
  return shape;
}

void throw_does_not_fit(std::size_t index, const std::string& value) {
  throw std::range_error("cast: value " + std::to_string(index) + " is " + value +
                         ", which the new type cannot hold");
}

}  // namespace sluice::detail
