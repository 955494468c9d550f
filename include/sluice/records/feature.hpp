#pragma once

// The features of a serialized tf.train.Example, read in place.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/records/errors.hpp>

namespace sluice {

/// Which list a feature holds. `none` is a feature with no list at all.
enum class FeatureKind { none, bytes, float32, int64 };

/// "none", "bytes", "float" or "int64".
[[nodiscard]] std::string_view to_string(FeatureKind kind) noexcept;

/// What a feature's values are read as. A std::string_view points into the record.
template <class T>
concept FeatureValue = std::same_as<T, std::int64_t> || std::same_as<T, float> ||
                       std::same_as<T, std::string> || std::same_as<T, std::string_view>;

namespace detail {

/// Where a feature lies in a record. Its values have not been looked at.
struct EncodedFeature {
  std::string_view name;
  FeatureKind kind = FeatureKind::none;
  std::string_view entry = {};     // Its entry in the map of features.
  std::size_t replaced_lists = 0;  // The lists in `entry` that a later one of another kind voids.
};

/// Locates each of `wanted` by its name, in one pass. An absent one keeps the kind `none`.
void find_features(std::string_view record, std::span<EncodedFeature> wanted);

/// Throws ParseError unless the feature has exactly as many values as `values`, of that type.
template <FeatureValue T>
void read_exactly(const EncodedFeature& feature, std::span<T> values);

/// Throws ParseError if the feature has a list of another type.
template <FeatureValue T>
void append_values(const EncodedFeature& feature, std::vector<T>& values);

/// As "feature 'NAME'", with control characters escaped: a name may come from a file.
[[nodiscard]] std::string describe_feature(std::string_view name);

}  // namespace detail

/// One feature of a record, valid as long as the record is.
class FeatureView {
 public:
  explicit FeatureView(const detail::EncodedFeature& feature) noexcept : feature_(feature) {}

  [[nodiscard]] std::string_view name() const noexcept { return feature_.name; }
  [[nodiscard]] FeatureKind kind() const noexcept { return feature_.kind; }

  /// Throws ParseError if the list is malformed or of another type. No list gives no values.
  template <FeatureValue T>
  [[nodiscard]] std::vector<T> values() const {
    std::vector<T> all;
    detail::append_values(feature_, all);
    return all;
  }

 private:
  detail::EncodedFeature feature_;
};

/// Every feature of a record, sorted by name: for files whose layout is not known beforehand.
/// Throws ParseError if the record is not an Example.
[[nodiscard]] std::vector<FeatureView> list_features(std::string_view record);

}  // namespace sluice
