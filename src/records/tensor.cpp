#include <stdexcept>

#include <sluice/records/tensor.hpp>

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
    text += std::to_string(length);
  }
  return text + "]";
}

void throw_unequal_shapes(std::size_t index, const Shape& found, const Shape& first) {
  throw std::invalid_argument("stack: item " + std::to_string(index) + " has the shape " +
                              describe(found) + ", but item 0 has " + describe(first));
}

}  // namespace sluice::detail
