// What holds for any records, any features and any place that a file is cut or damaged.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <span>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <sluice/records/example_builder.hpp>
#include <sluice/records/list_features.hpp>
#include <sluice/records/parse_example.hpp>
#include <sluice/records/parse_sequence_example.hpp>
#include <sluice/records/sequence_example_builder.hpp>

#include "scratch.hpp"

namespace sluice::testing {
namespace {

Compression any_compression() {
  return *rc::gen::element(Compression::none, Compression::gzip, Compression::zlib);
}

template <class N>
N any_below(N limit) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(N{0}, limit));
}

/// Few and short, so that every byte of their file can be tried.
Strings few_records() { return *rc::gen::resize(6, rc::gen::arbitrary<Strings>()); }

/// Where the record after the first `count` starts.
std::uint64_t offset_after(const Strings& records, std::size_t count) {
  std::uint64_t offset = 0;
  for (std::size_t index = 0; index < count; ++index) offset += 16 + records[index].size();
  return offset;
}

void assert_true_prefix(const Reading& reading, const Strings& records, const std::string& path) {
  RC_ASSERT(reading.records.size() <= records.size());
  RC_ASSERT(std::equal(reading.records.begin(), reading.records.end(), records.begin()));
  if (!reading.loss) return;
  RC_ASSERT(reading.loss->path() == path);
  RC_ASSERT(reading.loss->offset() == offset_after(records, reading.records.size()));
}

RC_GTEST_PROP(RecordFile, RoundTripsThroughAnyCompressionFlushesAndBatchSizes, ()) {
  Strings records = *rc::gen::scale(0.3, rc::gen::arbitrary<Strings>());
  if (!records.empty() && any_below(4) == 0) {  // Carries the rest across the buffers' ends.
    records[any_below(records.size())].append(131'072 - any_below(std::size_t{300}), 'x');
  }
  const Compression compression = any_compression();
  const ScratchFolder folder;
  const std::string path = folder.path("file");

  RecordWriter writer(path, {.compression = compression, .level = any_below(10)});
  for (const std::string& record : records) {
    writer.write(record);
    if (any_below(8) == 0) writer.flush();
  }
  writer.close();

  Strings read;
  RecordReader reader(path, {compression});
  for (RecordBatch batch; !(batch = reader.read_up_to(1 + any_below(std::size_t{5}))).empty();) {
    for (std::size_t index = 0; index < batch.size(); ++index) {
      RC_ASSERT(batch.key(index) == path + ":" + std::to_string(offset_after(read, read.size())));
      read.emplace_back(batch[index]);
    }
  }
  RC_ASSERT(read == records);
}

RC_GTEST_PROP(RecordFile, CutAnywhereGivesTheGoodRecordsThenDataLoss, ()) {
  const Strings records = few_records();
  const Compression compression = any_compression();
  const ScratchFolder folder;
  const std::string path = folder.path("file");

  // A flush marks how much of the file a record needs, compressed or not.
  std::vector<std::uintmax_t> ends;
  RecordWriter writer(path, {compression});
  for (const std::string& record : records) {
    writer.write(record);
    writer.flush();
    ends.push_back(std::filesystem::file_size(path));
  }
  writer.close();

  for (std::uintmax_t size = std::filesystem::file_size(path); size-- > 1;) {
    std::filesystem::resize_file(path, size);
    const Reading reading = read_all(path, {compression});
    assert_true_prefix(reading, records, path);
    const auto whole = std::ranges::upper_bound(ends, size) - ends.begin();
    RC_ASSERT(std::ssize(reading.records) >= whole);
    const bool is_a_shorter_file =
        compression == Compression::none && std::ranges::binary_search(ends, size);
    RC_ASSERT(reading.loss.has_value() != is_a_shorter_file);
  }
}

RC_GTEST_PROP(RecordFile, AFlippedBitNeverChangesOrSilentlyDropsARecord, ()) {
  Strings records = few_records();
  records.emplace_back("last");
  const Compression compression = any_compression();
  const ScratchFolder folder;
  std::string bytes = content_of(folder.put_records("file", records, compression));
  char& victim = bytes[any_below(bytes.size())];
  victim = static_cast<char>(victim ^ (1 << any_below(8)));

  const Reading reading = read_all(folder.put("file", bytes), {compression});
  assert_true_prefix(reading, records, folder.path("file"));
  // Some bits of a compressed file, such as its time stamp, mean nothing.
  RC_ASSERT(reading.loss || (compression != Compression::none && reading.records == records));
}

RC_GTEST_PROP(RecordFile, GrowsByAnyAppendsAndIsReadFromAnyRecord, ()) {
  const Compression compression = any_compression();
  const ScratchFolder folder;
  const std::string path = folder.path("file");
  Strings records;
  for (int appends = 1 + any_below(5); appends > 0; --appends) {
    RecordWriter writer(path, {.compression = compression, .level = any_below(10), .append = true});
    RC_ASSERT(read_all(path, {compression}).records == records);
    for (const std::string& record : few_records()) writer.write(records.emplace_back(record));
    writer.close();
  }

  const std::size_t first = any_below(records.size() + 1);
  const Reading rest =
      read_all(path, {.compression = compression, .start_offset = offset_after(records, first)});
  RC_ASSERT(!rest.loss);
  RC_ASSERT(std::ranges::equal(rest.records, std::span(records).subspan(first)));
}

RC_GTEST_PROP(Example, RoundTripsAnyFeatures, ()) {
  using Ints = std::vector<std::int64_t>;
  using Bits = std::vector<std::uint32_t>;
  const auto names =
      *rc::gen::scale(0.1, rc::gen::unique<Strings>(rc::gen::arbitrary<std::string>()));
  std::map<std::string, Ints> ints;
  std::map<std::string, Bits> floats;  // As bits, so that every NaN counts.
  std::map<std::string, Strings> strings;

  ExampleBuilder builder;
  for (const std::string& name : names) {
    if (const int kind = any_below(3); kind == 0) {
      builder.set_int64_list(name, ints[name] = *rc::gen::arbitrary<Ints>());
    } else if (kind == 1) {
      std::vector<float> values;
      for (const auto bits : floats[name] = *rc::gen::arbitrary<Bits>()) {
        values.push_back(std::bit_cast<float>(bits));
      }
      builder.set_float_list(name, values);
    } else {
      builder.set_bytes_list(name,
                             strings[name] = *rc::gen::scale(0.3, rc::gen::arbitrary<Strings>()));
    }
  }
  const std::string record = builder.build();

  RC_ASSERT(list_features(record).size() == names.size());
  for (const auto& [name, values] : ints) {
    const auto [any, fixed] =
        parse_single_example(record, VarLenFeature<std::int64_t>{name},
                             FixedLenFeature<std::int64_t>{name, {values.size()}});
    RC_ASSERT(any == values && fixed.values == values);
  }
  for (const auto& [name, bits] : floats) {
    const auto [values] = parse_single_example(record, VarLenFeature<float>{name});
    RC_ASSERT(std::ranges::equal(values, bits, {}, std::bit_cast<std::uint32_t, float>));
  }
  for (const auto& [name, values] : strings) {
    RC_ASSERT(std::get<0>(parse_single_example(record, VarLenFeature<std::string>{name})) ==
              values);
  }
}

template <class T>
using Steps = std::vector<std::vector<T>>;

template <class T>
void assert_lists_round_trip(rc::Gen<T> value) {
  const auto step = rc::gen::resize(3, rc::gen::container<std::vector<T>>(std::move(value)));
  const auto rows = *rc::gen::resize(
      5, rc::gen::container<std::vector<Steps<T>>>(rc::gen::container<Steps<T>>(step)));
  const std::string name = *rc::gen::arbitrary<std::string>();
  const std::size_t width = any_below(std::size_t{3});

  Strings records;
  std::vector<Tensor<T>> cut_rows;  // With each step cut or filled to `width`.
  for (const Steps<T>& row : rows) {
    Ragged<T> ragged;
    Tensor<T>& cut = cut_rows.emplace_back(Tensor<T>{{row.size(), width}, {}});
    for (std::vector<T> values : row) {
      ragged.values.insert(ragged.values.end(), values.begin(), values.end());
      ragged.row_splits.push_back(ragged.values.size());
      values.resize(width);
      cut.values.insert(cut.values.end(), values.begin(), values.end());
    }
    records.push_back(
        SequenceExampleBuilder().set_steps(name, ragged).set_steps(name + "cut", cut).build());

    const std::vector<FeatureView> steps = list_feature_lists(records.back()).at(0).steps();
    RC_ASSERT(std::ranges::equal(steps, row, {}, &FeatureView::values<T>));
    RC_ASSERT(parse_single_sequence_example(records.back(), VarLenSequenceFeature<T>{name},
                                            FixedLenSequenceFeature<T>{name + "cut", {width}}) ==
              std::tuple(ragged, cut));
  }

  const auto [any, fixed] = parse_sequence_example(
      records, VarLenSequenceFeature<T>{name}, FixedLenSequenceFeature<T>{name + "cut", {width}});
  RC_ASSERT(any.rows() == rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    RC_ASSERT(any.length(row) == rows[row].size());
    for (std::size_t index = 0; index < any.length(row); ++index) {
      RC_ASSERT(std::ranges::equal(any.step(row, index), rows[row][index]));
    }
  }
  if (!rows.empty()) RC_ASSERT(fixed == stack_padded(cut_rows));
}

RC_GTEST_PROP(SequenceExample, RoundTripsAnyStepsSinglyAndInPaddedBatches, ()) {
  assert_lists_round_trip(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::int64_t>()));
  assert_lists_round_trip(rc::gen::arbitrary<std::string>());
}

}  // namespace
}  // namespace sluice::testing
