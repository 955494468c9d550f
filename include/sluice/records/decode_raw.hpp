#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include <sluice/platform/compiler.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/tensor.hpp>

namespace sluice {

/// A number type of which every bit pattern is a value: any but `bool`.
template <class T>
concept RawValue = std::is_arithmetic_v<T> && !std::same_as<T, bool>;

namespace detail {

/// Fills `values`, which are `width` bytes each. Throws ParseError unless `bytes` is just as long.
SLUICE_API void copy_raw(std::string_view bytes, std::span<std::byte> values, std::size_t width,
                         std::endian order);

/// How many values of `width` bytes there are in `bytes`. Throws ParseError if some are left over.
[[nodiscard]] SLUICE_API std::size_t raw_count(std::string_view bytes, std::size_t width);

[[noreturn]] SLUICE_API void throw_unequal_lengths(std::size_t index, std::size_t found,
                                                   std::size_t first);

template <RawValue T>
void append_raw(std::string_view bytes, std::endian order, std::vector<T>& values) {
  if constexpr (std::same_as<T, unsigned char>) {  // May alias anything, so one pass is enough.
    const T* const first = reinterpret_cast<const T*>(bytes.data());
    values.insert(values.end(), first, first + bytes.size());
  } else {
    const std::size_t count = raw_count(bytes, sizeof(T));
    values.resize(values.size() + count);
    copy_raw(bytes, std::as_writable_bytes(std::span(values).last(count)), sizeof(T), order);
  }
}

}  // namespace detail

/// Reads `bytes` as numbers of type `T`. Throws ParseError unless the length is a multiple of
/// `sizeof(T)`.
template <RawValue T>
[[nodiscard]] std::vector<T> decode_raw(std::string_view bytes,
                                        std::endian order = std::endian::little) {
  std::vector<T> values;
  detail::append_raw(bytes, order, values);
  return values;
}

/// Reads each string as one row of a Tensor. Throws ParseError unless they are equally long.
template <RawValue T, std::ranges::forward_range Strings>
  requires std::ranges::sized_range<Strings> &&
           std::convertible_to<std::ranges::range_reference_t<const Strings>, std::string_view>
[[nodiscard]] Tensor<T> decode_raw(const Strings& strings,
                                   std::endian order = std::endian::little) {
  const auto length_of = [](std::string_view bytes) { return bytes.size(); };
  const std::size_t rows = std::ranges::size(strings);
  const std::size_t length = rows == 0 ? 0 : length_of(*std::ranges::begin(strings));
  for (std::size_t index = 0; const auto& string : strings) {
    if (length_of(string) != length)
      detail::throw_unequal_lengths(index, length_of(string), length);
    ++index;
  }
  Tensor<T> tensor = detail::reserve_rows<T>(rows, {length / sizeof(T)});
  for (const auto& string : strings) detail::append_raw(string, order, tensor.values);
  return tensor;
}

/// As decode_raw(), into numbers that are already there, such as a std::array in a queue's element.
/// Throws ParseError unless `bytes` fills them exactly.
template <std::ranges::contiguous_range Values>
  requires RawValue<std::ranges::range_value_t<Values>>
void decode_raw_into(std::string_view bytes, Values&& values,
                     std::endian order = std::endian::little) {
  detail::copy_raw(bytes, std::as_writable_bytes(std::span(values)),
                   sizeof(std::ranges::range_value_t<Values>), order);
}

}  // namespace sluice
