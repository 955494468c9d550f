#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include <sluice/detail/util/prefetch.hpp>
#include <sluice/platform/cache_hints.hpp>
#include <sluice/records/detail/column.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/feature_spec.hpp>
#include <sluice/records/record.hpp>

namespace sluice {

/// ScalarFeature, FixedLenFeature, VarLenFeature or RawFeature.
template <class Spec>
concept FeatureSpec = detail::Reads<Spec, detail::EncodedFeature>;

/// A Record, or just its bytes.
template <class T>
concept SerializedExample = std::same_as<T, Record> || std::convertible_to<T, std::string_view>;

/// A sized range of serialized examples, such as a RecordBatch.
template <class Records>
concept SerializedExamples =
    std::ranges::sized_range<Records> && SerializedExample<std::ranges::range_value_t<Records>>;

namespace detail {

[[nodiscard]] inline std::string_view bytes_of(std::string_view record) noexcept { return record; }
[[nodiscard]] inline std::string_view bytes_of(const Record& record) noexcept {
  return record.value;
}

/// The best name there is for `record`, which is `records[index]`.
template <class Records, class Item>
[[nodiscard]] std::string name_of(const Records& records, const Item& record, std::size_t index) {
  if constexpr (std::same_as<Records, RecordBatch>) {
    return records.key(index);
  } else if constexpr (std::same_as<Item, Record>) {
    return record.key;
  } else {
    return "record " + std::to_string(index) + " of the batch";
  }
}

/// Records from a shuffle are scattered and no longer in the cache. Prefetching the start of a
/// later record lets the misses overlap.
template <class Records>
void prefetch_ahead(const Records& records, std::size_t index) noexcept {
  if constexpr (std::ranges::contiguous_range<Records>) {
    constexpr std::size_t kRecordsAhead = 2;
    constexpr std::size_t kMostBytes = 2048;  // The hardware prefetcher takes over from there.
    if (index + kRecordsAhead >= std::ranges::size(records)) return;
    const auto bytes =
        bytes_of(std::ranges::data(records)[index + kRecordsAhead]).substr(0, kMostBytes);
    for (std::size_t at = 0; at < bytes.size(); at += kLineBytes)
      platform::prefetch_to_read(bytes.data(), at);
  }
}

struct LocateInExample {
  template <class... Specs>
  [[nodiscard]] auto operator()(std::string_view record, const Specs&... specs) const {
    std::array<EncodedFeature, sizeof...(Specs)> features{EncodedFeature{.name = specs.name}...};
    find_features(record, features);
    return features;
  }
};

// In these, `locate(bytes, specs...)` gives a tuple or array with what each spec asks for.

template <class... Specs>
[[nodiscard]] auto parse_one(auto locate, std::string_view record, const Specs&... specs) {
  return std::apply(
      [&](const auto&... features) {
        return std::tuple<decltype(Column<Specs>(specs).parse(features))...>{
            Column<Specs>(specs).parse(features)...};
      },
      locate(record, specs...));
}

template <class... Specs>
[[nodiscard]] auto parse_one(auto locate, const Record& record, const Specs&... specs) {
  try {
    return parse_one(locate, record.value, specs...);
  } catch (const ParseError& error) {
    throw ParseError(record.key + ": " + error.what());
  }
}

template <class Records, class... Specs>
[[nodiscard]] auto parse_many(auto locate, const Records& records, const Specs&... specs) {
  return [&]<std::size_t... I>(std::index_sequence<I...>, const auto&... columns) {
    [[maybe_unused]] auto batches = std::make_tuple(columns.start(std::ranges::size(records))...);
    for (std::size_t index = 0; const auto& record : records) {
      prefetch_ahead(records, index);
      try {
        [[maybe_unused]] const auto features = locate(bytes_of(record), specs...);
        (columns.append(std::get<I>(features), std::get<I>(batches)), ...);
      } catch (const ParseError& error) {
        throw ParseError(name_of(records, record, index) + ": " + error.what());
      }
      ++index;
    }
    return std::make_tuple(finished(columns, std::move(std::get<I>(batches)))...);
  }(std::index_sequence_for<Specs...>{}, Column<Specs>(specs)...);
}

}  // namespace detail

/// Parses one tf.train.Example into a tuple with a result for each spec:
///
///     auto [label, image] = parse_single_example(record, ScalarFeature<std::int64_t>{"Label"},
///                                                RawFeature<std::uint8_t>{"image_raw", {42, 42}});
///
/// Features that were not asked for are not decoded. If a name is repeated, its last list counts.
///
/// Exceptions: ParseError names the feature, and a Record's key. std::invalid_argument is for a
///             default that does not fill its shape.
template <FeatureSpec... Specs>
[[nodiscard]] auto parse_single_example(std::string_view record, const Specs&... specs) {
  return detail::parse_one(detail::LocateInExample(), record, specs...);
}

template <FeatureSpec... Specs>
[[nodiscard]] auto parse_single_example(const Record& record, const Specs&... specs) {
  return detail::parse_one(detail::LocateInExample(), record, specs...);
}

/// Parses many records into a tuple with one contiguous batch for each spec. One bad record fails
/// them all; the ParseError gives its key, or else its index.
template <SerializedExamples Records, FeatureSpec... Specs>
[[nodiscard]] auto parse_example(const Records& records, const Specs&... specs) {
  return detail::parse_many(detail::LocateInExample(), records, specs...);
}

}  // namespace sluice
