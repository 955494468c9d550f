#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <map>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/platform/compiler.hpp>
#include <sluice/records/decode_raw.hpp>

namespace sluice {

/// A range of values for a feature of type `T`: integers for std::int64_t, floating-point numbers
/// for float, or strings for std::string.
template <class Values, class T>
concept ValuesOf =
    std::ranges::input_range<Values> &&
    ((std::same_as<T, std::int64_t> && std::integral<std::ranges::range_value_t<Values>>) ||
     (std::same_as<T, float> && std::floating_point<std::ranges::range_value_t<Values>>) ||
     (std::same_as<T, std::string> &&
      std::convertible_to<std::ranges::range_reference_t<Values>, std::string_view>));

namespace detail {

/// `value` as a list of `T` stores it. Throws std::range_error if that would be another number.
template <class T, class Value>
[[nodiscard]] T stored_as(const Value& value) {
  if constexpr (std::integral<Value> && std::numeric_limits<Value>::digits > 63) {
    const auto stored = static_cast<std::int64_t>(value);
    if (static_cast<Value>(stored) != value || (stored < 0 && value > 0)) {
      throw std::range_error(
          "a number is outside the range of an int64 feature; cast it to std::int64_t to store its "
          "bits");
    }
  } else if constexpr (std::floating_point<Value> && !std::same_as<Value, float>) {
    if (std::isfinite(value) && std::isinf(static_cast<float>(value))) {
      throw std::range_error("a number is outside the range of a float feature");
    }
  }
  return static_cast<T>(value);
}

template <class T, class Values>
[[nodiscard]] std::vector<T> collect(Values& values) {
  std::vector<T> collected;
  if constexpr (std::ranges::sized_range<Values>) collected.reserve(std::ranges::size(values));
  for (auto&& value : values) collected.push_back(stored_as<T>(value));
  return collected;
}

// A serialized Feature.
[[nodiscard]] SLUICE_API std::string encode_feature(std::span<const std::int64_t> values);
[[nodiscard]] SLUICE_API std::string encode_feature(std::span<const float> values);
[[nodiscard]] SLUICE_API std::string encode_feature(std::span<const std::string_view> values);
[[nodiscard]] SLUICE_API std::string encode_feature(std::span<const std::string> values);

}  // namespace detail

/// Builds a serialized tf.train.Example:
///
///     writer.write(ExampleBuilder().set_int64("Label", 3).set_raw("image_raw", pixels).build());
///
/// Values are copied at once. Setting a name again replaces its values, so one builder can serve
/// record after record. A list is any range, or values in braces.
///
/// A feature or record of 2 GiB or more, which no protobuf reader accepts, is a std::length_error.
/// A number outside the range of its feature's type is a std::range_error.
class ExampleBuilder {
 public:
  /// Sets the feature `name` to one integer.
  ExampleBuilder& set_int64(std::string_view name, std::int64_t value) {
    return set(name, std::span<const std::int64_t>(&value, 1));
  }
  template <std::integral Number>
  ExampleBuilder& set_int64(std::string_view name, Number value) {
    return set_int64(name, detail::stored_as<std::int64_t>(value));
  }
  /// Sets the feature `name` to one number, rounded to 32 bits.
  template <std::floating_point Number>
  ExampleBuilder& set_float(std::string_view name, Number value) {
    return set_float(name, detail::stored_as<float>(value));
  }
  ExampleBuilder& set_float(std::string_view name, float value) {
    return set(name, std::span<const float>(&value, 1));
  }
  /// Sets the feature `name` to one string of bytes.
  ExampleBuilder& set_bytes(std::string_view name, std::string_view value) {
    return set(name, std::span<const std::string_view>(&value, 1));
  }

  /// Sets the feature `name` to a list of integers.
  template <ValuesOf<std::int64_t> Values = std::initializer_list<std::int64_t>>
  ExampleBuilder& set_int64_list(std::string_view name, Values&& values) {
    return set(name, detail::collect<std::int64_t>(values));
  }

  /// Sets the feature `name` to a list of numbers, each rounded to 32 bits.
  template <ValuesOf<float> Values = std::initializer_list<float>>
  ExampleBuilder& set_float_list(std::string_view name, Values&& values) {
    return set(name, detail::collect<float>(values));
  }

  /// Sets the feature `name` to a list of strings of bytes.
  template <ValuesOf<std::string> Values = std::initializer_list<std::string_view>>
  ExampleBuilder& set_bytes_list(std::string_view name, Values&& values) {
    return set(name, detail::collect<std::string>(values));
  }

  /// Sets the feature `name` to one string: the bytes of `values`, little-endian. RawFeature and
  /// decode_raw() read it.
  template <std::ranges::contiguous_range Values>
    requires RawValue<std::ranges::range_value_t<Values>>
  ExampleBuilder& set_raw(std::string_view name, const Values& values) {
    static_assert(std::endian::native == std::endian::little);
    const auto bytes = std::as_bytes(std::span(values));
    return set_bytes(name, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  /// Returns the serialized record. Features are sorted by name, so equal features give equal
  /// bytes.
  [[nodiscard]] SLUICE_API std::string build() const;

 private:
  ExampleBuilder& set(std::string_view name, const auto& values) {
    return store(name, detail::encode_feature(values));
  }
  SLUICE_API ExampleBuilder& store(std::string_view name, std::string feature);

  std::map<std::string, std::string> features_;  // Each value is a serialized Feature.
};

}  // namespace sluice
