#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/records/decode_raw.hpp>

namespace sluice {

/// Builds a serialized tf.train.Example:
///
///     writer.write(ExampleBuilder().set_int64("Label", 3).set_raw("image_raw", pixels).build());
///
/// Values are copied at once. Setting a name again replaces its values, so one builder can serve
/// record after record. A list is any range, or values in braces.
///
/// A feature or record of 2 GiB or more, which no protobuf reader accepts, is a std::length_error.
class ExampleBuilder {
 public:
  ExampleBuilder& set_int64(std::string_view name, std::int64_t value) {
    return set(name, std::span<const std::int64_t>(&value, 1));
  }
  ExampleBuilder& set_float(std::string_view name, float value) {
    return set(name, std::span<const float>(&value, 1));
  }
  ExampleBuilder& set_bytes(std::string_view name, std::string_view value) {
    return set(name, std::span<const std::string_view>(&value, 1));
  }

  template <std::ranges::input_range Values = std::initializer_list<std::int64_t>>
    requires std::integral<std::ranges::range_value_t<Values>>
  ExampleBuilder& set_int64_list(std::string_view name, Values&& values) {
    return set(name, collect<std::int64_t>(values));
  }

  /// Doubles are rounded to the 32 bits that the format has.
  template <std::ranges::input_range Values = std::initializer_list<float>>
    requires std::floating_point<std::ranges::range_value_t<Values>>
  ExampleBuilder& set_float_list(std::string_view name, Values&& values) {
    return set(name, collect<float>(values));
  }

  template <std::ranges::input_range Values = std::initializer_list<std::string_view>>
    requires std::convertible_to<std::ranges::range_reference_t<Values>, std::string_view>
  ExampleBuilder& set_bytes_list(std::string_view name, Values&& values) {
    return set(name, collect<std::string>(values));
  }

  /// One bytes value that spells `values`, little-endian: what RawFeature and decode_raw() read.
  template <std::ranges::contiguous_range Values>
    requires RawValue<std::ranges::range_value_t<Values>>
  ExampleBuilder& set_raw(std::string_view name, const Values& values) {
    static_assert(std::endian::native == std::endian::little);
    const auto bytes = std::as_bytes(std::span(values));
    return set_bytes(name, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  /// The record. Features are sorted by name, so equal features give equal bytes.
  [[nodiscard]] std::string build() const;

 private:
  template <class T, class Values>
  static std::vector<T> collect(Values& values) {
    std::vector<T> collected;
    if constexpr (std::ranges::sized_range<Values>) collected.reserve(std::ranges::size(values));
    for (auto&& value : values) collected.push_back(static_cast<T>(value));
    return collected;
  }

  ExampleBuilder& set(std::string_view name, std::span<const std::int64_t> values);
  ExampleBuilder& set(std::string_view name, std::span<const float> values);
  ExampleBuilder& set(std::string_view name, std::span<const std::string_view> values);
  ExampleBuilder& set(std::string_view name, std::span<const std::string> values);
  ExampleBuilder& store(std::string_view name, std::string feature);

  std::map<std::string, std::string> features_;  // Each value is a serialized Feature.
};

}  // namespace sluice
