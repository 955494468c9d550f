#pragma once

// How each kind of feature spec is read. A Column has
//   parse(feature)          the result for a single record,
//   start(rows)             an empty result for a batch,
//   append(feature, batch)  one more row of it.

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include <sluice/records/feature_spec.hpp>

namespace sluice::detail {

void require_default_fits(std::string_view name, std::size_t default_size, const Shape& shape);

/// The one bytes value of `feature`. Throws ParseError unless it fills `shape` exactly.
[[nodiscard]] std::string_view raw_bytes(const EncodedFeature& feature, const Shape& shape,
                                         std::size_t width);

template <class Spec>
class Column;

template <class T>
class Column<ScalarFeature<T>> {
 public:
  explicit Column(const ScalarFeature<T>& spec) noexcept : spec_(spec) {}

  [[nodiscard]] T parse(const EncodedFeature& feature) const {
    if (feature.kind == FeatureKind::none && spec_.default_value) return *spec_.default_value;
    T value{};
    read_exactly(feature, std::span<T>(&value, 1));
    return value;
  }
  [[nodiscard]] Tensor<T> start(std::size_t rows) const { return reserve_rows<T>(rows, {}); }
  void append(const EncodedFeature& feature, Tensor<T>& batch) const {
    batch.values.push_back(parse(feature));
  }

 private:
  const ScalarFeature<T>& spec_;
};

template <class T>
class Column<FixedLenFeature<T>> {
 public:
  explicit Column(const FixedLenFeature<T>& spec) : spec_(spec), count_(value_count(spec.shape)) {
    if (spec.default_value) require_default_fits(spec.name, spec.default_value->size(), spec.shape);
  }

  [[nodiscard]] Tensor<T> parse(const EncodedFeature& feature) const {
    Tensor<T> tensor{.shape = spec_.shape, .values = {}};
    append(feature, tensor);
    return tensor;
  }
  [[nodiscard]] Tensor<T> start(std::size_t rows) const {
    return reserve_rows<T>(rows, spec_.shape);
  }
  void append(const EncodedFeature& feature, Tensor<T>& batch) const {
    std::vector<T>& values = batch.values;
    if (feature.kind == FeatureKind::none && spec_.default_value) {
      values.insert(values.end(), spec_.default_value->begin(), spec_.default_value->end());
    } else {
      values.resize(values.size() + count_);
      read_exactly(feature, std::span(values).last(count_));
    }
  }

 private:
  const FixedLenFeature<T>& spec_;
  std::size_t count_;
};

template <class T>
class Column<VarLenFeature<T>> {
 public:
  explicit Column(const VarLenFeature<T>& /*spec*/) noexcept {}

  [[nodiscard]] std::vector<T> parse(const EncodedFeature& feature) const {
    return FeatureView(feature).values<T>();
  }
  [[nodiscard]] Ragged<T> start(std::size_t rows) const {
    Ragged<T> batch;
    batch.row_splits.reserve(rows + 1);
    return batch;
  }
  void append(const EncodedFeature& feature, Ragged<T>& batch) const {
    append_values(feature, batch.values);
    batch.row_splits.push_back(batch.values.size());
  }
};

template <class T>
class Column<RawFeature<T>> {
 public:
  explicit Column(const RawFeature<T>& spec) noexcept : spec_(spec) {}

  [[nodiscard]] Tensor<T> parse(const EncodedFeature& feature) const {
    Tensor<T> tensor{.shape = spec_.shape, .values = {}};
    append(feature, tensor);
    return tensor;
  }
  [[nodiscard]] Tensor<T> start(std::size_t rows) const {
    return reserve_rows<T>(rows, spec_.shape);
  }
  void append(const EncodedFeature& feature, Tensor<T>& batch) const {
    append_raw(raw_bytes(feature, spec_.shape, sizeof(T)), spec_.byte_order, batch.values);
  }

 private:
  const RawFeature<T>& spec_;
};

}  // namespace sluice::detail
