// A deflate stream is a run of blocks that start at any bit, and the first bit of each says whether
// it is the last (RFC 1951). Clearing that bit to append is the idea of Mark Adler's gzappend.

#include "appending.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "file.hpp"
#include "zlib_calls.hpp"

namespace sluice::detail {
namespace {

// What inflate(Z_BLOCK) says in `data_type`.
constexpr int kUnusedBits = 63;
constexpr int kInLastBlock = 64;
constexpr int kBetweenBlocks = 128;

/// TensorFlow can take a gzip stream that ends without giving a byte for the end of the file: an
/// empty one, or one whose last bytes, which hold no data, spill into its next buffer.
bool tensorflow_reads_past(std::uint64_t file_bytes, const StreamEnd& end) noexcept {
  constexpr std::uint64_t kItsBuffer = std::uint64_t{256} << 10;
  constexpr std::uint64_t kLongestEnding = 32;  // A flush, an empty last block and the trailer.
  return end.length != 0 && (file_bytes < kItsBuffer || file_bytes % kItsBuffer > kLongestEnding);
}

/// Clears the bits outside `keep` in the byte that holds bit `position`.
void mask_byte(File& file, std::uint64_t position, unsigned keep) {
  char byte = 0;
  file.seek(position / 8);
  static_cast<void>(file.read_some({&byte, 1}));
  byte = static_cast<char>(static_cast<unsigned char>(byte) & keep);
  file.seek(position / 8);
  file.write({&byte, 1});
}

}  // namespace

std::optional<StreamEnd> stream_to_continue(const std::filesystem::path& path,
                                            Compression compression) {
  File file(path, File::Mode::read);
  InflateStream stream(compression);
  std::vector<char> compressed(kWriteBytes);
  std::vector<char> discarded(kWriteBytes);
  StreamEnd end{.window_bits = MAX_WBITS};
  std::uint64_t file_bytes = 0;
  std::size_t streams = 0;
  while (const std::size_t count = file.read_some(compressed)) {
    file_bytes += count;
    for (std::string_view input(compressed.data(), count); !input.empty();) {
      std::span<char> room = discarded;
      const int code = zlib_step(inflate, stream, Z_BLOCK, input, room);
      if (code == Z_STREAM_END) {
        end.checksum = static_cast<std::uint32_t>(stream.adler);
        end.length = static_cast<std::uint32_t>(stream.total_out);
        ++streams;
        inflateReset(&stream);
        continue;
      }
      require_zlib_ok(code);
      if ((stream.data_type & kBetweenBlocks) == 0) continue;
      const auto unused = static_cast<unsigned>(stream.data_type & kUnusedBits);
      ((stream.data_type & kInLastBlock) != 0 ? end.end_bit : end.last_block_bit) =
          8 * (file_bytes - input.size()) - unused;
    }
  }

  if (compression == Compression::gzip) {
    return tensorflow_reads_past(file_bytes, end) ? std::nullopt : std::optional(end);
  }
  if (streams > 1) {
    throw std::invalid_argument("cannot append to " + file.path() +
                                ": it joins several zlib streams, and TensorFlow reads only one");
  }
  // The header limits how far back a block may refer. Raw deflate takes 9 for 8, and keeps to it.
  end.window_bits = std::max(9, 8 + (static_cast<unsigned char>(file.first_bytes()[0]) >> 4));
  return end;
}

void reopen_stream(const std::filesystem::path& path, const StreamEnd& end) {
  // An empty stored block replaces the trailer: three zero bits, zeros up to a whole byte, then a
  // length of 0 and its complement.
  constexpr std::string_view kStoredBlock{"\0\0\0\xff\xff", 5};
  const auto used = static_cast<unsigned>(end.end_bit % 8);
  const std::string_view rest = kStoredBlock.substr(used + 3 <= 8 ? 1 : 0);

  File file(path, File::Mode::update);
  mask_byte(file, end.end_bit, (1U << used) - 1);
  file.write(rest);
  std::filesystem::resize_file(path, end.end_bit / 8 + 1 + rest.size());
  mask_byte(file, end.last_block_bit, ~(1U << end.last_block_bit % 8));
  file.close();
}

}  // namespace sluice::detail
