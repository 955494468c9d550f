#pragma once

#include <string_view>
#include <vector>

#include <sluice/platform/compiler.hpp>
#include <sluice/records/detail/encoded_feature.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/feature.hpp>

namespace sluice {

/// One feature of a record, or one step of a feature list. Valid as long as the record is.
class FeatureView {
 public:
  /// Not for users: see list_features().
  explicit FeatureView(const detail::EncodedFeature& feature) noexcept : feature_(feature) {}

  /// A step has the name of its list.
  [[nodiscard]] std::string_view name() const noexcept { return feature_.name; }
  /// Which list it holds.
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

/// One feature list of a tf.train.SequenceExample. Valid as long as the record is.
class FeatureListView {
 public:
  /// Not for users: see list_feature_lists().
  explicit FeatureListView(const detail::EncodedFeatureList& list) noexcept : list_(list) {}

  /// The feature list's key.
  [[nodiscard]] std::string_view name() const noexcept { return list_.name; }

  /// In order. Throws ParseError if the list is malformed.
  [[nodiscard]] SLUICE_API std::vector<FeatureView> steps() const;

 private:
  detail::EncodedFeatureList list_;
};

/// Every feature of an Example, or of a SequenceExample's context, sorted by name: for files whose
/// layout is not known beforehand. Throws ParseError if the record is neither.
[[nodiscard]] SLUICE_API std::vector<FeatureView> list_features(std::string_view record);

/// Every feature list of a SequenceExample, sorted by name. An Example has none. Throws ParseError
/// if the record is neither.
[[nodiscard]] SLUICE_API std::vector<FeatureListView> list_feature_lists(std::string_view record);

}  // namespace sluice
