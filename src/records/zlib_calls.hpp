#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#define ZLIB_CONST
#include <zlib.h>

#include <sluice/records/compression.hpp>

namespace sluice::detail {

/// zlib picks the container by this parameter.
[[nodiscard]] inline int window_bits(Compression compression) noexcept {
  return compression == Compression::gzip ? MAX_WBITS + 16 : MAX_WBITS;
}

inline void require_zlib_ok(int code) {
  if (code == Z_MEM_ERROR) throw std::bad_alloc();
  if (code != Z_OK) throw std::runtime_error(std::string("zlib failed: ") + zError(code));
}

/// A z_stream that is set up for inflate().
struct InflateStream : z_stream {
  explicit InflateStream(Compression compression) : z_stream{} {
    require_zlib_ok(inflateInit2(this, window_bits(compression)));
  }
  ~InflateStream() { inflateEnd(this); }
  InflateStream(const InflateStream&) = delete;
  InflateStream& operator=(const InflateStream&) = delete;
};

/// One call of inflate or deflate. Drops what it used from the front of `input` and of `output`.
inline int zlib_step(int (*step)(z_streamp, int), z_stream& stream, int flush,
                     std::string_view& input, std::span<char>& output) noexcept {
  constexpr std::size_t kMost = std::numeric_limits<uInt>::max();
  const auto offered = static_cast<uInt>(std::min(input.size(), kMost));
  const auto room = static_cast<uInt>(std::min(output.size(), kMost));
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = offered;
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = room;
  const int code = step(&stream, flush);
  input.remove_prefix(offered - stream.avail_in);
  output = output.subspan(room - stream.avail_out);
  return code;
}

}  // namespace sluice::detail
