#pragma once

// How each kind of feature spec is read. A Column has
//   parse(feature)          the result for a single record,
//   start(rows)             an empty result for a batch,
//   append(feature, batch)  one more row of it,
//   finish(batch)           the result, if that is not the batch as it stands.

#include <cstddef>
#include <utility>
#include <vector>

#include <sluice/records/detail/encoded_feature.hpp>
#include <sluice/records/feature_spec.hpp>

namespace sluice::detail {

template <class Spec>
class Column;

/// Whether `Spec` is a spec, and asks for an `Encoded`.
template <class Spec, class Encoded>
concept Reads =
    requires(const Spec& spec, const Encoded& encoded) { Column<Spec>(spec).parse(encoded); };

template <class Spec, class Batch>
[[nodiscard]] auto finished(const Column<Spec>& column, Batch batch) {
  if constexpr (requires { column.finish(std::move(batch)); }) {
    return column.finish(std::move(batch));
  } else {
    return batch;
  }
}

template <class T>
void append_ragged_row(const EncodedFeature& feature, Ragged<T>& rows) {
  append_values(feature, rows.values);
  rows.row_splits.push_back(rows.values.size());
}

template <class T>
class Column<ScalarFeature<T>> {
 public:
  explicit Column(const ScalarFeature<T>& spec) noexcept : spec_(spec) {}

  [[nodiscard]] T parse(const EncodedFeature& feature) const {
    if (feature.kind == FeatureKind::none && spec_.default_value) return *spec_.default_value;
    return only_value<T>(feature);
  }
  [[nodiscard]] Tensor<T> start(std::size_t rows) const { return reserve_rows<T>(rows, {}); }
  void append(const EncodedFeature& feature, Tensor<T>& batch) const {
    batch.values.push_back(parse(feature));
  }

 private:
  const ScalarFeature<T>& spec_;
};

template <class T>
class Column<VarLenFeature<T>> {
 public:
  explicit Column(const VarLenFeature<T>& /*spec*/) noexcept {}

  [[nodiscard]] std::vector<T> parse(const EncodedFeature& feature) const {
    std::vector<T> values;
    append_values(feature, values);
    return values;
  }
  [[nodiscard]] Ragged<T> start(std::size_t rows) const {
    Ragged<T> batch;
    batch.row_splits.reserve(rows + 1);
    return batch;
  }
  void append(const EncodedFeature& feature, Ragged<T>& batch) const {
    append_ragged_row(feature, batch);
  }
};

template <class T>
void append_row(const FixedLenFeature<T>& spec, const EncodedFeature& feature,
                std::vector<T>& values) {
  if (feature.kind == FeatureKind::none && spec.default_value) {
    values.insert(values.end(), spec.default_value->begin(), spec.default_value->end());
  } else {
    append_exactly(feature, value_count(spec.shape), values);
  }
}

template <class T>
void append_row(const RawFeature<T>& spec, const EncodedFeature& feature, std::vector<T>& values) {
  append_raw(raw_bytes(feature, spec.shape, sizeof(T)), spec.byte_order, values);
}

/// The column of a spec whose every row fills its `shape`.
template <class Spec, class T>
class ShapedColumn {
 public:
  explicit ShapedColumn(const Spec& spec) noexcept : spec_(spec) {}

  [[nodiscard]] Tensor<T> parse(const EncodedFeature& feature) const {
    Tensor<T> tensor{.shape = spec_.shape, .values = {}};
    append(feature, tensor);
    return tensor;
  }
  [[nodiscard]] Tensor<T> start(std::size_t rows) const {
    return reserve_rows<T>(rows, spec_.shape);
  }
  void append(const EncodedFeature& feature, Tensor<T>& batch) const {
    append_row(spec_, feature, batch.values);
  }

 private:
  const Spec& spec_;
};

template <class T>
class Column<FixedLenFeature<T>> : public ShapedColumn<FixedLenFeature<T>, T> {
 public:
  explicit Column(const FixedLenFeature<T>& spec) : Column::ShapedColumn(spec) {
    if (spec.default_value) require_default_fits(spec.name, spec.default_value->size(), spec.shape);
  }
};

template <class T>
class Column<RawFeature<T>> : public ShapedColumn<RawFeature<T>, T> {
 public:
  using ShapedColumn<RawFeature<T>, T>::ShapedColumn;
};

}  // namespace sluice::detail
