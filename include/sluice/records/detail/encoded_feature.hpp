#pragma once

// The features of a serialized Example or SequenceExample, read in place. Each call throws
// ParseError for what is malformed, or is not of the type and number asked for.

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/platform/compiler.hpp>
#include <sluice/records/feature.hpp>
#include <sluice/records/tensor.hpp>

namespace sluice::detail {

/// Where a feature, or a step of a feature list, lies in a record. Its values are yet to be read.
struct EncodedFeature {
  std::string_view name;
  FeatureKind kind = FeatureKind::none;
  std::string_view bytes = {};  // A feature's entry in the map, or a step's Feature.
  std::size_t replaced_lists =
      0;  // How many lists in `bytes` a later one of another kind replaces.
  std::optional<std::size_t> step = {};
};

struct EncodedFeatureList {
  std::string_view name;
  std::optional<std::string_view> entry = {};  // In the map of feature lists, unless it is absent.
};

/// Locates each of `wanted` by its name, in one pass. An absent one keeps the kind `none`.
SLUICE_API void find_features(std::string_view record, std::span<EncodedFeature> wanted);

/// The same for a SequenceExample.
SLUICE_API void find_features(std::string_view record, std::span<EncodedFeature> context,
                              std::span<EncodedFeatureList> lists);

/// Sets `kind` and `replaced_lists` from `bytes`.
SLUICE_API void find_kind(EncodedFeature& feature);

/// Returns the number of steps. An absent list has none.
SLUICE_API std::size_t for_each_step(const EncodedFeatureList& list,
                                     FunctionRef<void(const EncodedFeature&)> visit);

[[noreturn]] SLUICE_API void throw_missing(const EncodedFeatureList& list);

// `T` is a FeatureValue. It is unconstrained because clang mangles a constraint and g++ does not.

template <class T>
[[nodiscard]] SLUICE_API T only_value(const EncodedFeature& feature);

/// Allocates no more than the record could fill, so `count` need not be trusted.
template <class T>
SLUICE_API void append_exactly(const EncodedFeature& feature, std::size_t count,
                               std::vector<T>& values);

/// Any number of values; none of an absent feature.
template <class T>
SLUICE_API void append_values(const EncodedFeature& feature, std::vector<T>& values);

/// The one bytes value, which must fill `shape` with numbers of `width` bytes.
[[nodiscard]] SLUICE_API std::string_view raw_bytes(const EncodedFeature& feature,
                                                    const Shape& shape, std::size_t width);

/// Throws std::invalid_argument, as this is the caller's mistake and not the record's.
SLUICE_API void require_default_fits(std::string_view name, std::size_t default_size,
                                     const Shape& shape);

}  // namespace sluice::detail
