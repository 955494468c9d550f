#pragma once

#include <array>
#include <span>
#include <string_view>

#include "file.hpp"
#include "zlib_calls.hpp"

namespace sluice::detail {

/// Compresses what is written to a file, as one stream.
class Deflater {
 public:
  Deflater(Compression compression, int level) {
    constexpr int kDefaultMemoryLevel = 8;
    require_zlib_ok(deflateInit2(&stream_, level, Z_DEFLATED, window_bits(compression),
                                 kDefaultMemoryLevel, Z_DEFAULT_STRATEGY));
  }
  ~Deflater() { deflateEnd(&stream_); }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;

  void write(std::string_view bytes, int flush, File& file) {
    std::span<char> room;
    do {
      room = compressed_;
      zlib_step(deflate, stream_, flush, bytes, room);
      file.write({compressed_.data(), compressed_.size() - room.size()});
    } while (room.empty() || !bytes.empty());
  }

 private:
  z_stream stream_{};
  std::array<char, kWriteBytes> compressed_;
};

}  // namespace sluice::detail
