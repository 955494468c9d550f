// File names -> TFRecord -> parse -> shuffle -> batch, in one pass over page-cached files, timed
// from building the pipeline to the end of the data. tf_data.py does the same work in TensorFlow.
//
// SLUICE_BENCH_RECORDS sets the number of records; each takes 1.8 kB in the temporary folder.

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>

#include <sluice/records/records.hpp>
#include <sluice/sluice.hpp>

#include "driver/suite.hpp"

namespace sluice::bench {
namespace {

constexpr std::size_t kFiles = 8;
constexpr std::size_t kBatch = 128;
constexpr std::size_t kFloor = 10'000;
constexpr std::size_t kCapacity = kFloor + 6 * kBatch;
constexpr std::size_t kRecordsAStep = 32;  // Few enough to stay in the cache until they are queued.
constexpr std::size_t kSide = 42;

using Image = std::array<std::uint32_t, kSide * kSide / sizeof(std::uint32_t)>;

template <class Word>
Word load(std::span<const std::byte> bytes) noexcept {
  Word word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

/// Takes in every pixel, and which label goes with which image, but not their order.
struct Checksum {
  std::uint64_t records = 0;
  std::uint64_t sum = 0;

  void add(std::int64_t label, std::span<const std::byte> image) noexcept {
    std::uint64_t pixels = load<std::uint32_t>(image.last(4));
    for (std::size_t at = 0; at + 8 <= sizeof(Image); at += 8) {
      pixels += load<std::uint64_t>(image.subspan(at));
    }
    ++records;
    sum += static_cast<std::uint64_t>(label + 1) * pixels;
  }

  friend bool operator==(const Checksum&, const Checksum&) = default;
};

std::size_t record_count() {
  const char* const setting = std::getenv("SLUICE_BENCH_RECORDS");  // NOLINT(concurrency-mt-unsafe)
  return setting != nullptr ? std::stoul(setting) : 200'000;
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (::mkdtemp(path.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), path);
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = std::filesystem::temp_directory_path() / "sluice-bench-XXXXXX";
};

struct Dataset {
  Dataset() {
    std::mt19937 random(1);
    Image image{};
    for (std::size_t file = 0; file < kFiles; ++file) {
      RecordWriter writer(files.emplace_back(folder.path + "/" + std::to_string(file)));
      for (std::size_t record = file, count = record_count(); record < count; record += kFiles) {
        const auto label = static_cast<std::int64_t>(record % 10);
        for (std::uint32_t& word : image) word = static_cast<std::uint32_t>(random());
        writer.write(
            ExampleBuilder().set_int64("Label", label).set_raw("image_raw", image).build());
        checksum.add(label, std::as_bytes(std::span(image)));
      }
      writer.close();
    }
  }

  TemporaryFolder folder;
  std::vector<std::string> files;
  Checksum checksum;
};

/// This process's peak memory. Unlike getrusage(), it leaves out the parent's.
double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

using Labels = Tensor<std::int64_t>;
using Images = Tensor<std::uint8_t>;

auto many_at_a_time(FifoQueue<std::string>& names, std::size_t count) {
  return per_thread_source(
      [&] { return QueuedRecordReader(names); },
      [count](QueuedRecordReader& reader) { return reader.read_up_to(count); });
}

/// Calls `use(labels, images)` for the tensors of each batch, as `Way` makes them.
template <class Way>
void for_each_batch(const auto& batches, auto use) {
  if constexpr (requires { Way::stacked(batches); }) {
    for (const auto& tensors : Way::stacked(batches)) std::apply(use, tensors);
  } else {
    for (const auto& batch : batches) std::apply(use, Way::tensors(batch));
  }
}

/// The reading threads parse, into elements that need no allocation.
struct ParseThenShuffle {
  struct Sample {
    std::int64_t label;
    std::array<std::uint8_t, kSide * kSide> image;
  };

  static void parse(const RecordBatch& records, std::vector<Sample>& samples) {
    const auto [labels, images] = parse_example(records, ScalarFeature<std::int64_t>{"Label"},
                                                ScalarFeature<std::string_view>{"image_raw"});
    for (std::size_t row = 0; row < records.size(); ++row) {
      Sample& sample = samples.emplace_back();
      sample.label = labels.values[row];
      decode_raw_into(images.values[row], sample.image);
    }
  }

  static auto source(FifoQueue<std::string>& names) {
    return transform_source(many_at_a_time(names, kRecordsAStep), parse);
  }

  static std::tuple<Labels, Images> tensors(const std::vector<Sample>& batch) {
    Images images = stack(batch, &Sample::image);
    images.shape = {batch.size(), kSide, kSide};
    return {stack(batch, &Sample::label), std::move(images)};
  }
};

/// The fast way: the same, but samples are parsed into their cells and stacked from them.
struct InCells {
  using Sample = ParseThenShuffle::Sample;

  static void parse(const RecordBatch& records, Cells<Sample>& samples) {
    const auto columns = parse_example(records, ScalarFeature<std::int64_t>{"Label"},
                                       ScalarFeature<std::string_view>{"image_raw"});
    for (std::size_t row = 0; row < records.size(); ++row) {
      samples.add([&](Sample& sample) {
        const auto& [labels, images] = columns;
        sample.label = labels.values[row];
        decode_raw_into(images.values[row], sample.image);
      });
    }
  }

  static auto source(FifoQueue<std::string>& names) {
    return transform_source(many_at_a_time(names, kRecordsAStep), parse);
  }

  static auto stacked(const Batches<Sample>& batches) {
    return StackedBatches(batches, &Sample::label, &Sample::image);
  }
};

/// The short way, as in the example. Keyed records are read one by one, and the consumer parses.
struct ShuffleThenParse {
  static auto source(FifoQueue<std::string>& names) {
    return per_thread_source([&] { return QueuedRecordReader(names); },
                             [](QueuedRecordReader& reader) { return reader.read(); });
  }

  static std::tuple<Labels, Images> tensors(const auto& batch) {
    return parse_example(batch, ScalarFeature<std::int64_t>{"Label"},
                         RawFeature<std::uint8_t>{"image_raw", {kSide, kSide}});
  }
};

/// The way for repeatable mode, where threads move elements in turn: long steps and small elements.
struct ShuffleStrings : ShuffleThenParse {
  static auto source(FifoQueue<std::string>& names) {
    return transform_source(many_at_a_time(names, kBatch),
                            [](const RecordBatch& records, std::vector<std::string>& strings) {
                              strings.insert(strings.end(), records.begin(), records.end());
                            });
  }
};

struct Setting {
  std::size_t threads;
  std::optional<std::uint64_t> seed = {};
};

template <class Way>
Checksum consume(const Dataset& data, const Setting& setting) {
  Collections collections;
  auto names =
      string_input_producer(collections, data.files, {.num_epochs = 1, .seed = setting.seed});
  auto batches = shuffle_batch(collections, Way::source(names.queue()),
                               {.batch_size = kBatch,
                                .num_threads = setting.threads,
                                .capacity = kCapacity,
                                .min_after_dequeue = kFloor,
                                .seed = setting.seed});
  Coordinator coordinator;
  start_queue_runners(collections, coordinator);

  Checksum checksum;
  for_each_batch<Way>(batches, [&](const Labels& labels, const Images& images) {
    for (std::size_t row = 0; row < labels.rows(); ++row) {
      checksum.add(labels.values[row], std::as_bytes(images.row(row)));
    }
  });
  coordinator.join();
  return checksum;
}

const Dataset& dataset() {
  static const Dataset kWrittenOnce;
  return kWrittenOnce;
}

/// Each is a row of its own, and so runs in a process whose memory nothing else has touched.
template <class Way>
void add_pipeline(const std::string& row, const Setting& setting) {
  add("pipeline/images/" + row + "/sluice", [setting](benchmark::State& state) {
    const Dataset& data = dataset();
    const auto start = std::chrono::steady_clock::now();
    const Checksum checksum = consume<Way>(data, setting);
    state.SetIterationTime(Seconds(std::chrono::steady_clock::now() - start).count());
    state.SetItemsProcessed(static_cast<std::int64_t>(checksum.records));
    state.counters["peak_MB"] = peak_megabytes();
    if (checksum != data.checksum) fail(state, "the batches are not what was written");
  });
}

const Suite kSuite([] {
  add_pipeline<InCells>("2readers", {.threads = 2});
  add_pipeline<InCells>("4readers", {.threads = 4});
  add_pipeline<ParseThenShuffle>("4readers_by_value", {.threads = 4});
  add_pipeline<ShuffleStrings>("4readers_seeded", {.threads = 4, .seed = 1});
  add_pipeline<ShuffleThenParse>("4readers_as_example", {.threads = 4});
});

}  // namespace
}  // namespace sluice::bench
