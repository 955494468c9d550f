#pragma once

// What to ask of a tf.train.Example. A feature with no list counts as absent. One of another type
// is always an error, as is a wrong number of values, with or without a default.

#include <bit>
#include <optional>
#include <string>
#include <vector>

#include <sluice/records/decode_raw.hpp>
#include <sluice/records/feature.hpp>
#include <sluice/records/tensor.hpp>

namespace sluice {

/// Exactly one value. A record gives a `T`, a batch a Tensor of shape [N].
template <FeatureValue T>
struct ScalarFeature {
  std::string name;                     ///< The feature's key.
  std::optional<T> default_value = {};  ///< Stands in for an absent feature.
};

/// As many values as fill `shape`, row by row. A record gives a Tensor of that shape, a batch one
/// of [N, shape...].
template <FeatureValue T>
struct FixedLenFeature {
  std::string name;                                  ///< The feature's key.
  Shape shape = {};                                  ///< Of one record's values.
  std::optional<std::vector<T>> default_value = {};  ///< Must fill `shape` too.
};

/// Any number of values; none if absent. A record gives a std::vector, a batch a Ragged.
template <FeatureValue T>
struct VarLenFeature {
  std::string name;  ///< The feature's key.
};

/// One bytes value that holds the numbers of `shape`: parsing and decode_raw() in a single copy.
/// A record gives a Tensor of that shape, a batch one of [N, shape...].
template <RawValue T>
struct RawFeature {
  std::string name;                              ///< The feature's key.
  Shape shape = {};                              ///< Of one record's numbers.
  std::endian byte_order = std::endian::little;  ///< Of each number, as stored.
};

// What to ask of the feature lists of a SequenceExample. A step with no list has no values.

/// Any number of steps, each with as many values as fill `shape`. A record gives a Tensor of
/// [steps, shape...], a batch a Padded of [N, the most steps, shape...].
template <FeatureValue T>
struct FixedLenSequenceFeature {
  std::string name;            ///< The feature list's key.
  Shape shape = {};            ///< Of one step's values.
  bool allow_missing = false;  ///< An absent list has no steps, and is no error.
  T padding = {};              ///< Fills up a batch's shorter rows.
};

/// Any number of steps, each with any number of values; no steps if absent. A record gives a Ragged
/// with a row for each step, a batch a RaggedSequences.
template <FeatureValue T>
struct VarLenSequenceFeature {
  std::string name;  ///< The feature list's key.
};

}  // namespace sluice
