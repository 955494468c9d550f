#pragma once

#include <string_view>
#include <vector>

#include <sluice/platform/compiler.hpp>
#include <sluice/records/detail/encoded_feature.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/feature.hpp>

namespace sluice {

namespace detail {
struct ViewAccess;
}

/// One feature of a record, or one step of a feature list. Valid as long as the record is.
class FeatureView {
 public:
  /// The feature's key. A step has that of its list.
  [[nodiscard]] std::string_view name() const noexcept { return feature_.name; }
  /// Which list it holds.
  [[nodiscard]] FeatureKind kind() const noexcept { return feature_.kind; }

  /// Decodes the values. A feature of the kind `none` has none. Throws ParseError if the list is
  /// malformed or of another type.
  template <FeatureValue T>
  [[nodiscard]] std::vector<T> values() const {
    std::vector<T> all;
    detail::append_values(feature_, all);
    return all;
  }

 private:
  friend struct detail::ViewAccess;
  explicit FeatureView(const detail::EncodedFeature& feature) noexcept : feature_(feature) {}

  detail::EncodedFeature feature_;
};

/// One feature list of a tf.train.SequenceExample. Valid as long as the record is.
class FeatureListView {
 public:
  /// The feature list's key.
  [[nodiscard]] std::string_view name() const noexcept { return list_.name; }

  /// The steps, in order. Throws ParseError if the list is malformed.
  [[nodiscard]] SLUICE_API std::vector<FeatureView> steps() const;

 private:
  friend struct detail::ViewAccess;
  explicit FeatureListView(const detail::EncodedFeatureList& list) noexcept : list_(list) {}

  detail::EncodedFeatureList list_;
};

/// Every feature of an Example, or of a SequenceExample's context, sorted by name: for files whose
/// layout is not known beforehand. Throws ParseError if the record is neither.
[[nodiscard]] SLUICE_API std::vector<FeatureView> list_features(std::string_view record);

/// Every feature list of a SequenceExample, sorted by name. An Example has none. Throws ParseError
/// if the record is neither.
[[nodiscard]] SLUICE_API std::vector<FeatureListView> list_feature_lists(std::string_view record);

}  // namespace sluice
