#pragma once

#include <string_view>
#include <vector>

#include <sluice/records/detail/encoded_feature.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/feature.hpp>

namespace sluice {

class FeatureView;

/// Every feature of a record, sorted by name: for files whose layout is not known beforehand.
/// Throws ParseError if the record is not an Example.
[[nodiscard]] std::vector<FeatureView> list_features(std::string_view record);

/// One feature of a record, valid as long as the record is.
class FeatureView {
 public:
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
  friend std::vector<FeatureView> list_features(std::string_view record);

  explicit FeatureView(const detail::EncodedFeature& feature) noexcept : feature_(feature) {}

  detail::EncodedFeature feature_;
};

}  // namespace sluice
