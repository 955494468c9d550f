// Adds 100 made-up tf.train.SequenceExample records to a file, then reads back just those, in
// padded batches. Record i of the file has i % 7 steps, and
//
//   context  id  i
//   step s   tokens  i + s       frames  s, s / 2, -i       words  s % 3 times "w"
//
//   write_sequences FILE [none|gzip|zlib]

#include <array>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/records/records.hpp>

namespace {

using namespace sluice;

std::string made_up_sequence(std::int64_t id) {
  std::vector<std::int64_t> tokens;
  std::vector<std::array<float, 3>> frames;
  std::vector<std::vector<std::string>> words;
  for (std::int64_t step = 0; step < id % 7; ++step) {
    const auto time = static_cast<float>(step);
    tokens.push_back(id + step);
    frames.push_back({time, time / 2, static_cast<float>(-id)});
    words.emplace_back(static_cast<std::size_t>(step % 3), "w");
  }
  return SequenceExampleBuilder()
      .set_context(ExampleBuilder().set_int64("id", id))
      .set_int64_steps("tokens", tokens)
      .set_float_steps("frames", frames)
      .set_bytes_steps("words", words)
      .build();
}

void print_batches(RecordReader reader) {
  while (const auto records = reader.read_up_to(50, {})) {
    const auto [ids, frames] = parse_sequence_example(
        *records, ScalarFeature<std::int64_t>{"id"}, FixedLenSequenceFeature<float>{"frames", {3}});
    std::cout << "ids " << ids.values.front() << " to " << ids.values.back() << ": "
              << std::reduce(frames.lengths.begin(), frames.lengths.end()) << " steps, padded to "
              << frames.tensor.shape[1] << " a row\n";
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3 || std::string_view(argv[1]) == "--help") {
    std::cerr << "usage: write_sequences FILE [none|gzip|zlib]\n";
    return 2;
  }
  const std::filesystem::path path = argv[1];
  const Compression compression = parse_compression(argc > 2 ? argv[2] : "none");

  std::int64_t first = 0;
  std::uint64_t old_end = 0;
  if (exists(path)) {
    RecordReader old(path, {.compression = compression});
    while (old.next()) ++first;
    old_end = old.offset();
  }

  RecordWriter writer(path, {.compression = compression, .append = true});
  for (std::int64_t id = first; id < first + 100; ++id) writer.write(made_up_sequence(id));
  writer.close();

  print_batches(RecordReader(path, {.compression = compression, .start_offset = old_end}));
} catch (const std::exception& error) {
  std::cerr << "write_sequences: " << error.what() << '\n';
  return 1;
}
