#pragma once

// The Columns of feature lists. Each step is read as a feature is.

#include <cstddef>
#include <utility>
#include <vector>

#include <sluice/records/detail/column.hpp>
#include <sluice/records/padding.hpp>

namespace sluice::detail {

template <class T>
class Column<FixedLenSequenceFeature<T>> {
 public:
  explicit Column(const FixedLenSequenceFeature<T>& spec)
      : spec_(spec), width_(value_count(spec.shape)) {}

  [[nodiscard]] Tensor<T> parse(const EncodedFeatureList& list) const {
    Tensor<T> tensor{.shape = spec_.shape, .values = {}};
    tensor.shape.insert(tensor.shape.begin(), append_steps(list, tensor.values));
    return tensor;
  }

  /// The steps so far. Only the last row shows how far they must be padded.
  struct Unpadded {
    std::vector<T> values;
    std::vector<std::size_t> lengths;
  };

  [[nodiscard]] Unpadded start(std::size_t /*rows*/) const { return {}; }
  void append(const EncodedFeatureList& list, Unpadded& batch) const {
    batch.lengths.push_back(append_steps(list, batch.values));
  }
  [[nodiscard]] sluice::Padded<T> finish(Unpadded batch) const {
    return pad_rows(batch.values, std::move(batch.lengths), spec_.shape, spec_.padding);
  }

 private:
  /// Returns how many there were.
  std::size_t append_steps(const EncodedFeatureList& list, std::vector<T>& values) const {
    if (!list.entry && !spec_.allow_missing) throw_missing(list);
    return for_each_step(list,
                         [&](const EncodedFeature& step) { append_exactly(step, width_, values); });
  }

  const FixedLenSequenceFeature<T>& spec_;
  std::size_t width_;
};

template <class T>
class Column<VarLenSequenceFeature<T>> {
 public:
  explicit Column(const VarLenSequenceFeature<T>& /*spec*/) noexcept {}

  [[nodiscard]] Ragged<T> parse(const EncodedFeatureList& list) const {
    Ragged<T> steps;
    append_steps(list, steps);
    return steps;
  }
  [[nodiscard]] RaggedSequences<T> start(std::size_t /*rows*/) const { return {}; }
  void append(const EncodedFeatureList& list, RaggedSequences<T>& batch) const {
    append_steps(list, batch.steps);
    batch.row_splits.push_back(batch.steps.rows());
  }

 private:
  static void append_steps(const EncodedFeatureList& list, Ragged<T>& steps) {
    for_each_step(list, [&](const EncodedFeature& step) { append_ragged_row(step, steps); });
  }
};

}  // namespace sluice::detail
