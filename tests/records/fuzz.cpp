// A libFuzzer target for the reader and the parser. Each input is tried as a file under every
// compression setting, and as an Example and a SequenceExample. tests/data/records is the starting
// corpus.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include <sluice/records/list_features.hpp>
#include <sluice/records/parse_example.hpp>
#include <sluice/records/parse_sequence_example.hpp>
#include <sluice/records/record_reader.hpp>

namespace {

using namespace sluice;

void require(bool holds) {
  if (!holds) std::abort();
}

void allowing_parse_error(auto parse) {
  try {
    static_cast<void>(parse());
  } catch (const ParseError&) {  // NOLINT(bugprone-empty-catch): the one acceptable failure
  }
}

/// The three ways to read a feature must agree.
template <FeatureValue T>
void cross_check(std::string_view record, const FeatureView& feature) {
  const std::string name(feature.name());
  allowing_parse_error([&] {
    const std::size_t count = feature.values<T>().size();
    const auto [any, fixed] = [&]() noexcept {
      return parse_single_example(record, VarLenFeature<T>{name},
                                  FixedLenFeature<T>{name, {count}});
    }();
    require(any.size() == count && fixed.values.size() == count);
  });
}

/// So must the ways to read a feature list.
template <FeatureValue T>
void cross_check(std::string_view record, const FeatureListView& list) {
  const std::string name(list.name());
  allowing_parse_error([&] {
    std::vector<std::size_t> lengths;
    for (const FeatureView& step : list.steps()) lengths.push_back(step.values<T>().size());
    const std::array twice{record, record};
    const auto [any] = [&]() noexcept {
      return parse_sequence_example(twice, VarLenSequenceFeature<T>{name});
    }();
    require(any.length(1) == lengths.size());
    for (std::size_t i = 0; i < lengths.size(); ++i) require(any.step(1, i).size() == lengths[i]);

    const Shape shape{lengths.empty() ? 0 : lengths[0]};
    const auto [fixed] = parse_sequence_example(twice, FixedLenSequenceFeature<T>{name, shape});
    require(fixed.tensor.shape == pad(any).tensor.shape);
  });
}

void parse_sequence(std::string_view record) {
  allowing_parse_error([&] {
    return parse_single_sequence_example(record, FixedLenSequenceFeature<float>{"f", {2}, true},
                                         VarLenFeature<float>{"f"},
                                         VarLenSequenceFeature<std::string>{"k"});
  });
  allowing_parse_error([&] {
    for (const FeatureListView& list : list_feature_lists(record)) {
      cross_check<std::string_view>(record, list);
      cross_check<float>(record, list);
      cross_check<std::int64_t>(record, list);
    }
  });
}

void parse(std::string_view record) {
  parse_sequence(record);
  allowing_parse_error([&] {
    return parse_single_example(record, ScalarFeature<std::int64_t>{"Label", 0},
                                VarLenFeature<float>{"f"},
                                RawFeature<std::uint16_t>{"k", {2}, std::endian::big});
  });
  allowing_parse_error([&] {
    for (const FeatureView& feature : list_features(record)) {
      switch (feature.kind()) {
        case FeatureKind::none: break;
        case FeatureKind::bytes: cross_check<std::string>(record, feature); break;
        case FeatureKind::float32: cross_check<float>(record, feature); break;
        case FeatureKind::int64: cross_check<std::int64_t>(record, feature); break;
      }
    }
  });
}

/// The path of an in-memory file that holds `bytes` until the next call.
std::string as_file(std::string_view bytes) {
  static const int descriptor = ::memfd_create("input", 0);
  require(::ftruncate(descriptor, 0) == 0);
  require(::pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return "/proc/self/fd/" + std::to_string(descriptor);
}

void read_file(const std::string& path, std::optional<Compression> compression) {
  std::uint64_t delivered = 0;
  const auto check = [&](const DataLoss& loss) { require(loss.offset() == delivered); };
  RecordReader reader(path, {.compression = compression, .on_data_loss = check});
  for (RecordBatch batch; !(batch = reader.read_up_to(3)).empty();) {
    for (const std::string_view record : batch) {
      delivered += record.size() + 16;
      parse(record);
    }
    require(reader.offset() == delivered);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  parse(input);
  const std::string path = as_file(input);
  for (const auto compression : {Compression::none, Compression::gzip, Compression::zlib}) {
    read_file(path, compression);
  }
  read_file(path, std::nullopt);
  return 0;
}
