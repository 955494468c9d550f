#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <sluice/records/record_writer.hpp>

#include "appending.hpp"
#include "file.hpp"
#include "zlib_calls.hpp"

namespace sluice::detail {

/// Compresses what is written to a file, as a new stream or as the rest of `continued`.
class Deflater {
 public:
  Deflater(const RecordWriterOptions& options, const std::optional<StreamEnd>& continued)
      : gzip_(options.compression == Compression::gzip), continued_(continued) {
    constexpr int kDefaultMemoryLevel = 8;
    // Negative bits ask for bare blocks, without a header or a trailer.
    const int bits = continued ? -continued->window_bits : window_bits(options.compression);
    require_zlib_ok(deflateInit2(&stream_, options.level, Z_DEFLATED, bits, kDefaultMemoryLevel,
                                 Z_DEFAULT_STRATEGY));
  }
  ~Deflater() { deflateEnd(&stream_); }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;

  void write(std::string_view bytes, int flush, File& file) {
    if (continued_) add_to_trailer(bytes);
    std::span<char> room;
    do {
      room = compressed_;
      zlib_step(deflate, stream_, flush, bytes, room);
      file.write({compressed_.data(), compressed_.size() - room.size()});
    } while (room.empty() || !bytes.empty());
    if (continued_ && flush == Z_FINISH) write_trailer(file);
  }

 private:
  void add_to_trailer(std::string_view bytes) noexcept {
    continued_->checksum = static_cast<std::uint32_t>((gzip_ ? crc32_z : adler32_z)(
        continued_->checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
    continued_->length += static_cast<std::uint32_t>(bytes.size());
  }

  /// gzip ends with the checksum and the length, little-endian; zlib with the checksum, big-endian.
  void write_trailer(File& file) const {
    auto trailer =
        std::bit_cast<std::array<char, 8>>(std::array{continued_->checksum, continued_->length});
    if (!gzip_) std::reverse(trailer.begin(), trailer.begin() + 4);
    file.write({trailer.data(), gzip_ ? 8U : 4U});
  }

  bool gzip_;
  std::optional<StreamEnd> continued_;
  z_stream stream_{};
  std::array<char, kWriteBytes> compressed_;
};

}  // namespace sluice::detail
