#pragma once

#include <array>
#include <string_view>
#include <tuple>
#include <type_traits>

#include <sluice/records/detail/sequence_column.hpp>
#include <sluice/records/parse_example.hpp>

namespace sluice {

/// FixedLenSequenceFeature or VarLenSequenceFeature, for a feature list.
template <class Spec>
concept FeatureListSpec = detail::Reads<Spec, detail::EncodedFeatureList>;

/// The spec of a feature list, or of a feature of the context.
template <class Spec>
concept SequenceSpec = FeatureSpec<Spec> || FeatureListSpec<Spec>;

namespace detail {

struct LocateInSequence {
  template <class Spec>
  using Encoded = std::conditional_t<FeatureListSpec<Spec>, EncodedFeatureList, EncodedFeature>;

  template <class... Specs>
  [[nodiscard]] auto operator()(std::string_view record, const Specs&... specs) const {
    std::array<EncodedFeature, (0 + ... + int{FeatureSpec<Specs>})> context;
    std::array<EncodedFeatureList, (0 + ... + int{FeatureListSpec<Specs>})> lists;
    // Each spec takes the next element of the array for its kind.
    [[maybe_unused]] std::tuple next(context.data(), lists.data());
    const std::tuple<Encoded<Specs>&...> in_spec_order{*std::get<Encoded<Specs>*>(next)++ =
                                                           Encoded<Specs>{.name = specs.name}...};
    find_features(record, context, lists);
    return std::tuple<Encoded<Specs>...>(in_spec_order);
  }
};

}  // namespace detail

/// Parses one tf.train.SequenceExample, a Record or just its bytes, into a tuple with a result for
/// each spec. Specs for the context and for feature lists may come in any order:
///
///     auto [label, frames] = parse_single_sequence_example(
///         record, ScalarFeature<std::int64_t>{"label"},
///         FixedLenSequenceFeature<float>{"mel", {80}});
///
/// Exceptions: as parse_single_example(). A ParseError also names the step.
template <SerializedExample Serialized, SequenceSpec... Specs>
[[nodiscard]] auto parse_single_sequence_example(const Serialized& record, const Specs&... specs) {
  return detail::parse_one(detail::LocateInSequence(), record, specs...);
}

/// Parses many into a tuple with one batch for each spec, as parse_example() does.
template <SerializedExamples Records, SequenceSpec... Specs>
[[nodiscard]] auto parse_sequence_example(const Records& records, const Specs&... specs) {
  return detail::parse_many(detail::LocateInSequence(), records, specs...);
}

}  // namespace sluice
