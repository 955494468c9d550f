// tf.train.Example: the builder and the parsers, and what TensorFlow read from data/records.

#include <array>
#include <bit>
#include <cstdint>
#include <fstream>
#include <limits>
#include <numeric>
#include <sstream>

#include <gtest/gtest.h>

#include <sluice/records/example_builder.hpp>
#include <sluice/records/list_features.hpp>
#include <sluice/records/parse_example.hpp>
#include <sluice/records/sequence_example_builder.hpp>

#include "expectations.hpp"
#include "handmade.hpp"
#include "scratch.hpp"

namespace sluice::testing {
namespace {

using namespace std::literals;

template <class Spec>
auto parse(std::string_view record, const Spec& spec) {
  return std::get<0>(parse_single_example(record, spec));
}

template <class Spec>
::testing::AssertionResult refuses(std::string_view record, const Spec& spec,
                                   std::initializer_list<std::string_view> message) {
  return throws<ParseError>([&] { return parse(record, spec); }, message);
}

Ints ints_in(const std::string& entries) {
  return parse(example(entries), VarLenFeature<Int>{"k"});
}

const ScalarFeature<Int> kRequired{"k"};
const ScalarFeature<Int> kOptional{"k", -1};

TEST(ParseExample, GivesOneTypedResultForEachSpec) {
  const std::string record = ExampleBuilder()
                                 .set_int64("id", 7)
                                 .set_float_list("box", {1, 2, 3, 4})
                                 .set_bytes_list("tags", {"a", "", "c"})
                                 .set_raw("depth", std::array<std::uint16_t, 2>{1, 0x0203})
                                 .build();
  const auto [id, box, tags, depth, bytes] = parse_single_example(
      record, ScalarFeature<Int>{"id"}, FixedLenFeature<float>{"box", {2, 2}},
      VarLenFeature<std::string>{"tags"}, RawFeature<std::uint16_t>{"depth", {2}},
      ScalarFeature<std::string_view>{"depth"});
  EXPECT_EQ(id, 7);
  EXPECT_EQ(box, (Tensor<float>{{2, 2}, {1, 2, 3, 4}}));
  EXPECT_EQ(box.row(1)[0], 3);
  EXPECT_EQ(tags, (Strings{"a", "", "c"}));
  EXPECT_EQ(depth, (Tensor<std::uint16_t>{{2}, {1, 0x0203}}));
  EXPECT_EQ(bytes, "\1\0\3\2"sv);
}

TEST(ParseExample, AbsentMeansErrorDefaultOrEmpty) {
  const std::string other_case = ExampleBuilder().set_int64("K", 1).build();
  const std::string no_list = example(entry("k", ""));
  const std::string no_value = example(field(1, field(1, "k")));
  for (const std::string& record : {other_case, no_list, no_value, ""s}) {
    EXPECT_TRUE(refuses(record, kRequired, {"feature 'k' is missing"}));
    EXPECT_TRUE(refuses(record, FixedLenFeature<Int>{"k", {2}}, {"feature 'k' is missing"}));
    EXPECT_EQ(parse(record, kOptional), -1);
    EXPECT_EQ(parse(record, FixedLenFeature<Int>{"k", {2}, Ints{4, 5}}).values, (Ints{4, 5}));
    EXPECT_EQ(parse(record, VarLenFeature<Int>{"k"}), Ints{});
  }
}

TEST(ParseExample, AWrongCountIsAnErrorEvenWithADefault) {
  for (const Ints& values : {Ints{}, Ints{1, 2, 3}}) {
    const std::string record = ExampleBuilder().set_int64_list("k", values).build();
    const std::string has = "feature 'k' has " + std::to_string(values.size()) + " values";
    EXPECT_TRUE(refuses(record, kOptional, {has, "not 1"}));
    EXPECT_TRUE(refuses(record, FixedLenFeature<Int>{"k", {2}, Ints{0, 0}}, {has, "not 2"}));
    EXPECT_EQ(parse(record, VarLenFeature<Int>{"k"}), values);
  }
}

TEST(ParseExample, AnotherTypeIsAnErrorEvenIfEmpty) {
  for (const Floats& values : {Floats{}, Floats{1}}) {
    const std::string record = ExampleBuilder().set_float_list("k", values).build();
    EXPECT_TRUE(refuses(record, kOptional, {"feature 'k' holds float, not int64"}));
    EXPECT_TRUE(refuses(record, VarLenFeature<std::string>{"k"}, {"holds float, not bytes"}));
  }
}

TEST(ParseExample, ABadSpecIsRefusedWhetherOrNotItIsNeeded) {
  const std::string record = ExampleBuilder().set_int64_list("k", {1, 2}).build();
  constexpr std::size_t kHuge = std::numeric_limits<std::size_t>::max();
  EXPECT_TRUE(throws<std::invalid_argument>(
      [&] { return parse(record, FixedLenFeature<Int>{"k", {2}, Ints{0}}); }, {"default", "'k'"}));
  EXPECT_TRUE(throws<std::invalid_argument>(
      [&] { return parse(record, FixedLenFeature<Int>{"k", {kHuge, kHuge}}); }, {"too large"}));
}

// A shape may itself come from a record. No machine has room for this one.
TEST(ParseExample, AShapeThatTheRecordCannotFillIsNotAllocated) {
  const std::string record = ExampleBuilder().set_int64("k", 1).set_bytes("px", "ab").build();
  const Shape huge{1 << 28, 1 << 28};
  EXPECT_TRUE(refuses(record, FixedLenFeature<Int>{"k", huge}, {"'k' has 1 value, not"}));
  EXPECT_TRUE(refuses(record, RawFeature<char>{"px", huge}, {"'px' has 2 bytes"}));
}

TEST(ParseExample, BrokenProtobufIsAnErrorWhateverTheDefaults) {
  const std::string record = ExampleBuilder().set_int64("k", 1).build();
  for (std::size_t size = 1; size < record.size(); ++size) {
    EXPECT_TRUE(refuses(record.substr(0, size), kOptional, {"not a tf.train.Example"}));
  }
  EXPECT_TRUE(refuses("hello world", kOptional, {"not a tf.train.Example"}));
}

TEST(ParseExample, AnotherMessageIsAnErrorWhateverTheDefaults) {
  const std::string one = ExampleBuilder().set_int64("k", 1).build();
  const std::string two = ExampleBuilder().set_int64("k", 1).set_float("w", 1).build();
  const std::string list_of_examples = field(1, two) + field(1, two) + field(2, one);
  const std::string bare_features = entry("8k", int64_list(varint_field(1, 1)));  // '8' is a tag.
  for (const std::string& record : {list_of_examples, field(1, one), bare_features,
                                    field(1, varint_field(1, 5) + field(2, "text")),
                                    example(field(1, varint_field(1, 5) + field(2, "")))}) {
    EXPECT_TRUE(refuses(record, kOptional, {"not a tf.train.Example", "other message"}));
    EXPECT_TRUE(throws<ParseError>([&] { return list_features(record); }, {"other message"}));
    EXPECT_TRUE(throws<ParseError>([&] { return list_feature_lists(record); }, {"other message"}));
  }
  EXPECT_EQ(parse(ExampleBuilder().build(), kOptional), -1);
}

TEST(ParseExample, ALengthIsNotCutTo32Bits) {
  const std::string entries = entry("k", int64_list(varint_field(1, 5)));
  const std::string length = static_cast<char>(0x80 | entries.size()) + "\x80\x80\x80\x10"s;
  EXPECT_TRUE(refuses("\x0a" + length + entries, kRequired, {"ends inside a field"}));
}

TEST(ParseExample, GroupsMustEndAsTheyBeganAndNotNestTooDeeply) {
  const std::string record = ExampleBuilder().set_int64("k", 5).build();
  const auto nested = [](std::size_t n) { return std::string(n, '\x2b') + std::string(n, '\x2c'); };
  EXPECT_EQ(parse(nested(100) + record, kRequired), 5);
  for (const std::string& broken : {nested(101), "\x2b"s, "\x2c"s, "\x2b\x34"s}) {
    EXPECT_TRUE(refuses(record + broken, kRequired, {"not a tf.train.Example"}));
  }
}

TEST(ParseExample, OnlyTheFeaturesAskedForNeedBeWellFormed) {
  const std::string record =
      example(entry("cut", int64_list(field(1, "\x80"))) +
              entry("odd", int64_list("\x0d"
                                      "1234")) +
              entry("junk", "\xff") + entry("k", int64_list(varint_field(1, 5))));
  EXPECT_EQ(parse(record, kRequired), 5);
  for (const std::string name : {"cut", "odd", "junk"}) {
    EXPECT_TRUE(refuses(record, VarLenFeature<Int>{name}, {name + "' is malformed"}));
  }
}

TEST(ParseExample, TheLastListOfANameWins) {
  const std::string one = entry("k", int64_list(varint_field(1, 1)));
  EXPECT_EQ(ints_in(entry("k", field(1, field(1, "bytes"))) + one), Ints{1});
  EXPECT_EQ(ints_in(one + entry("k", int64_list(""))), Ints{});
  EXPECT_EQ(ints_in(one + entry("k", "")), Ints{1});
}

// TensorFlow drops values from, or refuses, the valid protobuf in the next three tests.

TEST(ParseExample, PackedAndUnpackedRunsAllCount) {
  const std::string packed = field(1, "\1\2");
  const std::string single = varint_field(1, 3);
  EXPECT_EQ(ints_in(entry("k", int64_list(packed + packed + single))), (Ints{1, 2, 1, 2, 3}));
  EXPECT_EQ(ints_in(entry("k", int64_list(single + packed))), (Ints{3, 1, 2}));

  const std::string floats = field(1, "\0\0\x80\x3f"s) + "\x0d\0\0\0\x40"s;
  EXPECT_EQ(parse(example(entry("k", field(2, floats + floats))), VarLenFeature<float>{"k"}),
            (Floats{1, 2, 1, 2}));
}

TEST(ParseExample, UnknownFieldsAreSkippedAtEveryDepth) {
  const std::string unknown = varint_field(9, 1) + field(10, "?") +
                              "\xc0\xa3\x09\x01"  // Field 19000.
                              "\x2b\x08\x01\x2c"  // A group.
                              "\x0d\1\1\1\1";     // Field 1, under a wire type that it never has.
  const std::string feature = unknown + int64_list(unknown + varint_field(1, 5));
  const std::string features = unknown + field(1, unknown + field(2, feature) + field(1, "k"));
  EXPECT_EQ(parse(unknown + example(features), kRequired), 5);
}

TEST(ParseExample, ListsOfOneFeatureMergeUntilTheKindChanges) {
  const auto list = [](char value) { return int64_list(varint_field(1, value)); };
  EXPECT_EQ(ints_in(entry("k", list(1) + field(1, "") + list(2) + list(3))), (Ints{2, 3}));
  EXPECT_EQ(ints_in(field(1, field(1, "k") + field(2, list(1)) + field(2, list(2)))), (Ints{1, 2}));
}

TEST(ParseExample, ABatchIsContiguous) {
  const Strings records{ExampleBuilder()
                            .set_int64("k", 1)
                            .set_bytes("px", "abcd")
                            .set_int64_list("v", {1, 2})
                            .build(),
                        ExampleBuilder().set_bytes("px", "efgh").build()};
  const auto [k, pixels, v, pair] =
      parse_example(records, kOptional, RawFeature<char>{"px", {2, 2}}, VarLenFeature<Int>{"v"},
                    FixedLenFeature<Int>{"v", {2}, Ints{8, 9}});
  EXPECT_EQ(k, (Tensor<Int>{{2}, {1, -1}}));
  EXPECT_EQ(pixels.shape, (Shape{2, 2, 2}));
  EXPECT_EQ(std::string(pixels.values.begin(), pixels.values.end()), "abcdefgh");
  EXPECT_EQ(v, (Ragged<Int>{{1, 2}, {0, 2, 2}}));
  EXPECT_TRUE(v.row(1).empty());
  EXPECT_EQ(pair, (Tensor<Int>{{2, 2}, {1, 2, 8, 9}}));
  EXPECT_EQ(std::get<0>(parse_example(Strings{}, kOptional)).shape, Shape{0});
}

TEST(ParseExample, TheBadRecordOfABatchIsNamed) {
  const ScratchFolder folder;
  const Strings records{ExampleBuilder().set_int64("k", 1).build(), ""};
  const std::vector<Record> keyed{{"here:0", records[0]}, {"there:9", ""}};
  const RecordBatch batch = RecordReader(folder.put_records("f", records)).read_up_to(2);
  EXPECT_TRUE(
      throws<ParseError>([&] { return parse_example(records, kRequired); }, {"record 1 ", "'k'"}));
  EXPECT_TRUE(throws<ParseError>([&] { return parse_example(keyed, kRequired); }, {"there:9: "}));
  EXPECT_TRUE(throws<ParseError>([&] { return parse_example(batch, kRequired); }, {"/f:30: "}));
  EXPECT_TRUE(
      throws<ParseError>([&] { return parse_single_example(keyed[1], kRequired); }, {"there:9: "}));
}

TEST(ParseExample, RawBytesMustFillTheirShape) {
  const std::string record = ExampleBuilder().set_bytes("px", "12345").build();
  EXPECT_TRUE(refuses(record, RawFeature<char>{"px", {2, 2}}, {"'px' has 5 bytes", "[2, 2]"}));
  EXPECT_TRUE(refuses(record, RawFeature<std::uint16_t>{"px", {2}}, {"'px' has 5 bytes"}));
}

TEST(ListFeatures, FindsEveryNameOnceAndKeepsItTextInMessages) {
  const std::string record =
      example(entry("z", int64_list("")) + entry("\xff", "") + entry("\33[2J", field(2, "")) +
              entry("z", field(1, field(1, "v"))));
  const std::vector<FeatureView> features = list_features(record);
  ASSERT_EQ(features.size(), 3U);
  EXPECT_TRUE(throws<ParseError>([&] { return features[0].values<Int>(); }, {"'\\x1b[2J'"}));
  EXPECT_EQ(features[1].values<std::string>(), Strings{"v"});
  EXPECT_EQ(features[2].name(), "\xff");
  EXPECT_EQ(features[2].kind(), FeatureKind::none);
}

TEST(ExampleBuilder, WritesWhatProtobufWouldAndReplacesByName) {
  EXPECT_EQ(ExampleBuilder()
                .set_bytes("k", "old")
                .set_int64_list("k", {1, 2})
                .set_float_list("a", {})
                .build(),
            example(entry("a", field(2, "")) + entry("k", int64_list(field(1, "\1\2")))));
}

TEST(DecodeRaw, ReadsEitherByteOrder) {
  using Words = std::vector<std::uint16_t>;
  EXPECT_EQ(decode_raw<std::uint16_t>("\1\2\3\4"), (Words{0x0201, 0x0403}));
  EXPECT_EQ(decode_raw<std::uint16_t>("\1\2\3\4"s, std::endian::big), (Words{0x0102, 0x0304}));
  EXPECT_EQ(decode_raw<float>("\0\0\x80\x3f"sv), Floats{1});
  EXPECT_EQ(decode_raw<float>(""), Floats{});
  EXPECT_TRUE(throws<ParseError>([] { return decode_raw<float>("12345"); }, {"5 bytes", "4-byte"}));
}

TEST(DecodeRaw, FillsAnArrayExactlyOrNotAtAll) {
  std::array<std::uint16_t, 2> words{};
  decode_raw_into("\1\2\3\4", words, std::endian::big);
  EXPECT_TRUE(throws<ParseError>([&] { decode_raw_into("123456", words); }, {"6 bytes, not 4"}));
  EXPECT_EQ(stack(std::vector{words, words}),
            (Tensor<std::uint16_t>{{2, 2}, {0x0102, 0x0304, 0x0102, 0x0304}}));
}

TEST(DecodeRaw, ABatchNeedsEqualLengths) {
  EXPECT_EQ(decode_raw<std::uint8_t>(Strings{"\1\2", "\3\4"}),
            (Tensor<std::uint8_t>{{2, 2}, {1, 2, 3, 4}}));
  EXPECT_TRUE(throws<ParseError>([] { return decode_raw<std::uint8_t>(Strings{"ab", "c"}); },
                                 {"string 1"}));
}

TEST(Stack, JoinsNumbersAndTensorsOfOneShape) {
  struct Sample {
    Int label;
    Tensor<float> point;
  };
  std::vector<Sample> samples{{7, {{2}, {1, 2}}}, {8, {{2}, {3, 4}}}};
  EXPECT_EQ(stack(samples, &Sample::label), (Tensor<Int>{{2}, {7, 8}}));
  EXPECT_EQ(stack(samples, &Sample::point), (Tensor<float>{{2, 2}, {1, 2, 3, 4}}));
  samples[1].point.shape = {1, 2};
  EXPECT_TRUE(throws<std::invalid_argument>([&] { return stack(samples, &Sample::point); },
                                            {"item 1", "[1, 2]"}));
}

/// Checks the lines of data/records/expected.txt, which describes its own format.
class TensorFlowsReading : public ::testing::Test {
 protected:
  static constexpr const char* kFolder = "data/records/";

  template <class T>
  T word() {
    T value{};
    EXPECT_TRUE(line >> value);
    return value;
  }

  std::uint64_t hex_word() { return std::stoull(word<std::string>(), nullptr, 16); }

  std::string bytes_word() {
    const auto hex = word<std::string>();
    std::string bytes;
    for (std::size_t at = 1; at < hex.size(); at += 2) {
      bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    }
    return bytes;
  }

  static std::uint64_t digest(const Strings& records) {
    std::uint64_t hash = 0xcbf29ce484222325;
    const auto add = [&](std::uint64_t byte) { hash = (hash ^ (byte & 0xff)) * 0x100000001b3; };
    for (const std::string& record : records) {
      for (int shift = 0; shift < 64; shift += 8) add(record.size() >> shift);
      for (const char byte : record) add(static_cast<unsigned char>(byte));
    }
    return hash;
  }

  void check_file(const std::string& name) {
    const Reading reading = read_all(kFolder + name, {parse_compression(word<std::string>())});
    records = reading.records;
    std::size_t bytes = 0;
    for (const std::string& record : records) bytes += record.size();
    EXPECT_EQ(records.size(), word<std::size_t>());
    EXPECT_EQ(bytes, word<std::size_t>());
    EXPECT_EQ(digest(records), hex_word());

    const bool tensorflow_misses_it =
        name == "truncated_header.tfrecord" || name == "no_trailer.tfrecord.gz";
    EXPECT_EQ(reading.loss.has_value(), word<std::string>() == "data_loss" || tensorflow_misses_it);
    EXPECT_EQ(reading.end_offset, word<std::uint64_t>());
    if (!reading.loss) return;
    EXPECT_EQ(reading.loss->path(), kFolder + name);
    EXPECT_EQ(reading.loss->offset(), reading.end_offset);
  }

  void check_images() {
    const auto [labels, images] = parse_example(records, ScalarFeature<Int>{"Label"},
                                                RawFeature<std::uint8_t>{"image_raw", {42, 42}});
    EXPECT_EQ(std::accumulate(labels.values.begin(), labels.values.end(), Int{0}), word<Int>());
    EXPECT_EQ(std::accumulate(images.values.begin(), images.values.end(), Int{0}), word<Int>());
  }

  template <class T>
  void check_values(const std::string& record, const std::string& key, auto check_next) {
    const std::vector<T> values = parse(record, VarLenFeature<T>{key});
    ASSERT_EQ(values.size(), word<std::size_t>());
    for (const T& value : values) check_next(value);
  }

  void check_feature() {
    const std::string& record = records.at(word<std::size_t>());
    const std::string key = bytes_word();
    if (const auto type = word<std::string>(); type == "int64") {
      check_values<Int>(record, key, [&](Int value) { EXPECT_EQ(value, word<Int>()); });
    } else if (type == "float") {
      check_values<float>(record, key, [&](float value) {
        EXPECT_EQ(std::bit_cast<std::uint32_t>(value), hex_word());
      });
    } else {
      check_values<std::string>(record, key,
                                [&](const auto& value) { EXPECT_EQ(value, bytes_word()); });
    }
  }

  std::istringstream line;
  Strings records;  // Of the last `file` line, which the lines after it speak of.
};

TEST_F(TensorFlowsReading, HoldsLineByLine) {
  std::ifstream expected(kFolder + "expected.txt"s);
  int checked = 0;
  for (std::string text; std::getline(expected, text);) {
    if (text.starts_with('#')) continue;
    SCOPED_TRACE(text);
    line = std::istringstream(text);
    const auto kind = word<std::string>();
    const auto name = word<std::string>();
    if (kind == "file") check_file(name);
    if (kind == "images") check_images();
    if (kind == "feature") check_feature();
    if (kind == "invalid") {
      EXPECT_TRUE(refuses(records.at(word<std::size_t>()), kOptional, {}));
    }
    EXPECT_TRUE(line.eof()) << "part of the line was not checked";
    ++checked;
  }
  EXPECT_EQ(checked, 79);
}

TEST(Builders, RefuseANumberThatWouldBeStoredAsAnother) {
  constexpr std::uint64_t kLargest = std::numeric_limits<Int>::max();
  const std::vector<std::uint64_t> too_large{1, kLargest + 1};
  ExampleBuilder builder;
  builder.set_int64_list("n", std::vector{kLargest}).set_float("f", HUGE_VAL);
  EXPECT_TRUE(throws<std::range_error>([&] { builder.set_int64_list("n", too_large); }, {"int64"}));
  EXPECT_TRUE(throws<std::range_error>([&] { builder.set_int64("n", kLargest + 1); }));
  EXPECT_TRUE(throws<std::range_error>([&] { builder.set_float("f", 1e300); }, {"float"}));
  EXPECT_TRUE(throws<std::range_error>([&] { builder.set_float_list("f", std::vector{-1e39}); }));
  EXPECT_TRUE(
      throws<std::range_error>([&] { SequenceExampleBuilder().set_int64_steps("n", too_large); }));
  EXPECT_EQ(
      parse_single_example(builder.build(), ScalarFeature<Int>{"n"}, ScalarFeature<float>{"f"}),
      std::tuple(std::numeric_limits<Int>::max(), HUGE_VALF));
}

}  // namespace
}  // namespace sluice::testing
