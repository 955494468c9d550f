// Reads `Label` and a 42x42 `image_raw` from TFRecord files in shuffled batches, for some epochs.
// feed() is the whole job; the rest stands in for a training program.
//
//   shuffled_batches PATTERN [EPOCHS [none|gzip|zlib]]

#include <charconv>
#include <cstdint>
#include <exception>
#include <iostream>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <unistd.h>

#include <sluice/records/records.hpp>
#include <sluice/sluice.hpp>

namespace {

using namespace sluice;

StageReport feed(const std::string& pattern, std::optional<Compression> compression,
                 std::size_t epochs, auto& train) {
  Collections collections;
  auto names = string_input_producer(collections, match_files(pattern), {.num_epochs = epochs});
  auto records = per_thread_source([=] { return QueuedRecordReader(names.queue(), {compression}); },
                                   [](QueuedRecordReader& reader) { return reader.read(); });
  auto batches = shuffle_batch(collections, records, {.batch_size = 128, .num_threads = 4});
  Coordinator coordinator;
  start_queue_runners(collections, coordinator);

  for (const std::vector<Record>& batch : batches) {  // Ends with the epochs; throws any error.
    const auto [labels, images] = parse_example(batch, ScalarFeature<std::int64_t>{"Label"},
                                                RawFeature<std::uint8_t>{"image_raw", {42, 42}});
    train(labels, images);  // N, and N x 42 x 42.
  }
  return stage_report(collections);
}

/// Adds up what it is fed, and counts it on one line of the terminal meanwhile.
class Trainer {
 public:
  void operator()(const Tensor<std::int64_t>& labels, const Tensor<std::uint8_t>& images) {
    records_ += labels.rows();
    for (const std::int64_t label : labels.values) label_sum_ += static_cast<std::uint64_t>(label);
    pixel_sum_ = std::accumulate(images.values.begin(), images.values.end(), pixel_sum_);
    if (batches_++ % 64 == 0)
      show("batch " + std::to_string(batches_) + ", " + std::to_string(records_) + " records");
  }

  void clear_progress() const { show(""); }

  void print_totals() const {
    std::cout << records_ << " records in " << batches_ << " batches; labels add up to "
              << static_cast<std::int64_t>(label_sum_) << ", pixels to " << pixel_sum_ << '\n';
  }

 private:
  void show(const std::string& progress) const {
    if (on_terminal_) std::cerr << "\r\033[K" + progress;
  }

  bool on_terminal_ = ::isatty(STDERR_FILENO) != 0;
  std::uint64_t batches_ = 0;
  std::uint64_t records_ = 0;
  std::uint64_t label_sum_ = 0;
  std::uint64_t pixel_sum_ = 0;
};

std::size_t parse_epochs(const std::string& text) {
  std::size_t epochs = 0;
  const char* const end = text.c_str() + text.size();
  if (std::from_chars(text.c_str(), end, epochs).ptr != end || epochs == 0) {
    throw std::invalid_argument("EPOCHS must be a number from 1 up, not '" + text +
                                "' (a pattern needs quotes)");
  }
  return epochs;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || argc > 4 || std::string_view(argv[1]) == "--help") {
    std::cerr << "usage: shuffled_batches 'PATTERN' [EPOCHS [none|gzip|zlib]]\n";
    return 2;
  }
  Trainer trainer;
  try {
    const std::size_t epochs = parse_epochs(argc > 2 ? argv[2] : "1");
    const auto compression = argc > 3 ? std::optional(parse_compression(argv[3])) : std::nullopt;
    const StageReport report = feed(argv[1], compression, epochs, trainer);
    trainer.clear_progress();
    trainer.print_totals();
    std::cout << report;
  } catch (const std::exception& error) {
    trainer.clear_progress();
    std::cerr << "shuffled_batches: " << error.what() << '\n';
    return 1;
  }
}
