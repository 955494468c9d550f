// Writes a TFRecord file of made-up 42x42 images, such as shuffled_batches reads. Record i has
//
//   Label      i % 10              image_raw  the bytes i, i + 1, i + 2, ... (modulo 256)
//   offsets    -i, i * 2^40        weight     i / 4                tags  "made up", "#i"
//
//   write_images FILE [none|gzip|zlib]

#include <array>
#include <cstdint>
#include <exception>
#include <iostream>
#include <numeric>
#include <string>
#include <string_view>

#include <sluice/records/example_builder.hpp>
#include <sluice/records/record_writer.hpp>

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3 || std::string_view(argv[1]) == "--help") {
    std::cerr << "usage: write_images FILE [none|gzip|zlib]\n";
    return 2;
  }
  const sluice::Compression compression = sluice::parse_compression(argc > 2 ? argv[2] : "none");

  sluice::RecordWriter writer(argv[1], {.compression = compression});
  std::array<std::uint8_t, std::size_t{42} * 42> pixels{};
  for (std::int64_t i = 0; i < 1000; ++i) {
    std::iota(pixels.begin(), pixels.end(), static_cast<std::uint8_t>(i));
    writer.write(sluice::ExampleBuilder()
                     .set_int64("Label", i % 10)
                     .set_raw("image_raw", pixels)
                     .set_int64_list("offsets", {-i, i << 40})
                     .set_float("weight", static_cast<float>(i) / 4)
                     .set_bytes_list("tags", {"made up", '#' + std::to_string(i)})
                     .build());
  }
  writer.close();  // Throws if anything did not reach the file.
} catch (const std::exception& error) {
  std::cerr << "write_images: " << error.what() << '\n';
  return 1;
}
