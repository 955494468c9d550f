// tf.train.SequenceExample: the builder, the listing and the parsers.

#include <array>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/records/list_features.hpp>
#include <sluice/records/parse_sequence_example.hpp>
#include <sluice/records/sequence_example_builder.hpp>

#include "expectations.hpp"
#include "handmade.hpp"
#include "scratch.hpp"

namespace sluice::testing {
namespace {

using FixedSteps = FixedLenSequenceFeature<Int>;
using AnySteps = VarLenSequenceFeature<Int>;

std::string step_of(char value) { return field(1, int64_list(varint_field(1, value))); }
std::string with_lists(const std::string& entries) { return field(2, entries); }

template <class Spec>
auto parse_list(const std::string& record, const Spec& spec) {
  return std::get<0>(parse_single_sequence_example(record, spec));
}

::testing::AssertionResult refuses_list(const std::string& record, const FixedSteps& spec,
                                        std::initializer_list<std::string_view> message) {
  return throws<ParseError>([&] { return parse_list(record, spec); }, message);
}

TEST(SequenceExample, ContextAndListsComeInTheOrderOfTheSpecsAndMayShareAName) {
  const std::string record =
      SequenceExampleBuilder()
          .set_context(ExampleBuilder().set_int64("k", 7))
          .set_int64_steps("k", {3, 1, 4})
          .set_float_steps("frames", std::vector<std::array<double, 2>>{{1, 2}, {3, 4}})
          .set_bytes_steps("words", std::vector<Strings>{{"a", "b"}, {}, {"c"}})
          .build();
  const auto [tokens, k, frames, words] = parse_single_sequence_example(
      record, FixedSteps{"k"}, ScalarFeature<Int>{"k"},
      FixedLenSequenceFeature<float>{"frames", {2}}, VarLenSequenceFeature<std::string>{"words"});
  EXPECT_EQ(tokens, (Tensor<Int>{{3}, {3, 1, 4}}));
  EXPECT_EQ(k, 7);
  EXPECT_EQ(frames, (Tensor<float>{{2, 2}, {1, 2, 3, 4}}));
  EXPECT_EQ(words, (Ragged<std::string>{{"a", "b", "c"}, {0, 2, 2, 3}}));
}

TEST(SequenceExample, ABatchIsPaddedAndGivesEachRowsLength) {
  const auto record = [](const Tensor<Int>& steps) {
    return SequenceExampleBuilder().set_steps("k", steps).build();
  };
  const Strings records{record({{1, 2}, {1, 2}}), "", record({{2, 2}, {3, 4, 5, 6}})};
  const FixedSteps pairs{.name = "k", .shape = {2}, .allow_missing = true, .padding = -1};
  const auto [fixed, any] = parse_sequence_example(records, pairs, AnySteps{"k"});
  EXPECT_EQ(fixed.tensor, (Tensor<Int>{{3, 2, 2}, {1, 2, -1, -1, -1, -1, -1, -1, 3, 4, 5, 6}}));
  EXPECT_EQ(fixed.lengths, (Shape{1, 0, 2}));
  EXPECT_EQ(any, (RaggedSequences<Int>{{{1, 2, 3, 4, 5, 6}, {0, 2, 4, 6}}, {0, 1, 1, 3}}));
  EXPECT_EQ(pad(any, -1), fixed);
  EXPECT_EQ(std::get<0>(parse_sequence_example(Strings{}, pairs, AnySteps{"k"})).tensor.shape,
            (Shape{0, 0, 2}));
  EXPECT_TRUE(throws<ParseError>(
      [&] { return parse_sequence_example(records, FixedSteps{"k", {2}}, AnySteps{"k"}); },
      {"record 1 of the batch", "feature list 'k' is missing"}));
}

// As TensorFlow 2.19 reads them.
TEST(SequenceExample, AnEmptyListIsNotAMissingOneAndAStepWithNoListIsEmpty) {
  EXPECT_EQ(parse_list(with_lists(entry("k", "")), FixedSteps{"k"}).shape, Shape{0});
  const std::string gap = with_lists(entry("k", step_of(1) + field(1, "")));
  EXPECT_EQ(parse_list(gap, AnySteps{"k"}), (Ragged<Int>{{1}, {0, 1, 1}}));
  EXPECT_TRUE(refuses_list(gap, {"k"}, {"step 1 of feature list 'k' has 0 values, not 1"}));
}

TEST(SequenceExample, AnErrorNamesTheRecordTheListAndTheStep) {
  const Record mixed{"f:9", with_lists(entry("k", step_of(1) + field(1, field(2, ""))))};
  EXPECT_TRUE(
      throws<ParseError>([&] { return parse_single_sequence_example(mixed, AnySteps{"k"}); },
                         {"f:9: step 1 of feature list 'k' holds float, not int64"}));
  EXPECT_TRUE(refuses_list(with_lists(entry("k", "\xff")), {"k"}, {"list 'k' is malformed"}));
  EXPECT_TRUE(
      refuses_list(with_lists(entry("k", field(1, "\xff"))), {"k"}, {"step 0", "malformed"}));
  EXPECT_TRUE(refuses_list(mixed.value, {"k", {1 << 15, 1 << 15}}, {"has 1 value, not"}));
  EXPECT_TRUE(refuses_list(with_lists(varint_field(1, 1)), {"k", {}, true},
                           {"not a tf.train.SequenceExample"}));
}

TEST(SequenceExample, ListingSortsTheNamesAndTheLastOfANameWins) {
  const std::string halves = field(1, field(1, "a") + field(2, step_of(1)) + field(2, step_of(2)));
  const std::string record =
      with_lists(entry("z", step_of(9)) + halves) + with_lists(entry("z", ""));
  const std::vector<FeatureListView> lists = list_feature_lists(record);
  ASSERT_EQ(lists.size(), 2U);
  EXPECT_EQ(lists[0].name(), "a");
  ASSERT_EQ(lists[0].steps().size(), 2U);
  EXPECT_EQ(lists[0].steps()[1].kind(), FeatureKind::int64);
  EXPECT_EQ(lists[0].steps()[1].values<Int>(), Ints{2});
  EXPECT_TRUE(lists[1].steps().empty());
  EXPECT_TRUE(list_feature_lists(ExampleBuilder().set_int64("k", 1).build()).empty());
}

TEST(SequenceExampleBuilder, WritesWhatProtobufWouldAndReplacesByName) {
  const std::string word = field(1, field(1, field(1, "ab")));
  EXPECT_EQ(
      SequenceExampleBuilder()
          .set_int64_steps("k", {1})
          .set_bytes_steps("k", {"ab", "ab"})
          .set_float_steps("a", {})
          .set_context(ExampleBuilder().set_float_list("c", {}))
          .build(),
      example(entry("c", field(2, ""))) + with_lists(entry("a", "") + entry("k", word + word)));
}

}  // namespace
}  // namespace sluice::testing
