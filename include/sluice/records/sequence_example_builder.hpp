#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/records/example_builder.hpp>
#include <sluice/records/feature.hpp>
#include <sluice/records/tensor.hpp>

namespace sluice {

/// A range whose elements are each a value for a list of `T`, or a range of such values.
template <class Steps, class T>
concept StepsOf = std::ranges::input_range<Steps> &&
                  (ValuesOf<Steps, T> || ValuesOf<std::ranges::range_reference_t<Steps>, T>);

/// Builds a serialized tf.train.SequenceExample:
///
///     SequenceExampleBuilder()
///         .set_context(ExampleBuilder().set_bytes("speaker", "ada"))
///         .set_int64_steps("tokens", {3, 1, 4})  // One value a step.
///         .set_float_steps("frames", frames)     // A vector of vectors, say.
///         .build();
///
/// As with ExampleBuilder, values are copied at once, setting a name again replaces its steps, and
/// 2 GiB or more is a std::length_error.
class SequenceExampleBuilder {
 public:
  /// Sets the features that belong to the whole sequence.
  SequenceExampleBuilder& set_context(const ExampleBuilder& context) {
    context_ = context.build();
    return *this;
  }

  /// Sets the feature list `name` to steps of integers.
  template <StepsOf<std::int64_t> Steps = std::initializer_list<std::int64_t>>
  SequenceExampleBuilder& set_int64_steps(std::string_view name, Steps&& steps) {
    return set<std::int64_t>(name, steps);
  }
  /// Sets the feature list `name` to steps of 32-bit floats.
  template <StepsOf<float> Steps = std::initializer_list<float>>
  SequenceExampleBuilder& set_float_steps(std::string_view name, Steps&& steps) {
    return set<float>(name, steps);
  }
  /// Sets the feature list `name` to steps of strings of bytes.
  template <StepsOf<std::string> Steps = std::initializer_list<std::string_view>>
  SequenceExampleBuilder& set_bytes_steps(std::string_view name, Steps&& steps) {
    return set<std::string>(name, steps);
  }

  /// Sets the feature list `name` to a step for each row of a Tensor or a Ragged.
  template <template <class> class Rows, FeatureValue T>
    requires std::same_as<Rows<T>, Tensor<T>> || std::same_as<Rows<T>, Ragged<T>>
  SequenceExampleBuilder& set_steps(std::string_view name, const Rows<T>& rows) {
    std::string list;
    for (std::size_t index = 0; index < rows.rows(); ++index) {
      add_step(list, detail::encode_feature(rows.row(index)));
    }
    return store(name, std::move(list));
  }

  /// Returns the serialized record. Names are sorted, so equal contents give equal bytes.
  [[nodiscard]] SLUICE_API std::string build() const;

 private:
  template <class T, class Steps>
  SequenceExampleBuilder& set(std::string_view name, Steps& steps) {
    std::string list;
    for (auto&& step : steps) {
      if constexpr (ValuesOf<Steps, T>) {
        const auto value = detail::stored_as<T>(step);
        add_step(list, detail::encode_feature(std::span(&value, 1)));
      } else {
        add_step(list, detail::encode_feature(detail::collect<T>(step)));
      }
    }
    return store(name, std::move(list));
  }

  SLUICE_API static void add_step(std::string& list, std::string_view feature);
  SLUICE_API SequenceExampleBuilder& store(std::string_view name, std::string list);

  std::string context_;  // A serialized Example, whose one field is the context's too.
  std::map<std::string, std::string> lists_;  // Each value is a serialized FeatureList.
};

}  // namespace sluice
