#include "input_stream.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>
#include <string>

#include "framing.hpp"
#include "zlib_calls.hpp"

namespace sluice::detail {
namespace {

/// Enough to make system calls rare, and little enough to still be in the cache when it is parsed.
constexpr std::size_t kReadBytes = std::size_t{128} << 10;

/// RFC 1950: deflate, a window of up to 32 KiB, no dictionary, and a multiple of 31.
bool has_zlib_header(std::string_view start) noexcept {
  if (start.size() < 2) return false;
  const unsigned cmf = static_cast<unsigned char>(start[0]);
  const unsigned flags = static_cast<unsigned char>(start[1]);
  const bool is_deflate = (cmf & 0x0f) == Z_DEFLATED;
  const bool window_fits = cmf >> 4 <= 7;
  const bool has_dictionary = (flags & 0x20) != 0;
  return is_deflate && window_fits && !has_dictionary && (cmf * 256 + flags) % 31 == 0;
}

}  // namespace

std::optional<Compression> apparent_compression(std::string_view start) noexcept {
  static_assert(File::kFirstBytes == kHeaderBytes);
  if (decode_header(start)) return Compression::none;
  if (start.size() < kHeaderBytes) {
    // Only an empty zlib stream is so short. It ends with the Adler-32 of no bytes, which is 1.
    const bool is_whole = start.size() >= 8 && start.ends_with(std::string_view("\0\0\0\1", 4));
    if (!is_whole) return std::nullopt;
  }
  if (start.starts_with("\x1f\x8b")) return Compression::gzip;
  return has_zlib_header(start) ? std::optional(Compression::zlib) : std::nullopt;
}

/// Decompresses a file of any number of streams, one after another, as `cat` joins them.
class InputStream::Inflater {
 public:
  explicit Inflater(Compression compression) : compression_(compression), stream_(compression) {}

  /// As File::read_some. Damage is thrown only after all the bytes before it have been returned.
  std::size_t read_some(File& file, std::span<char> room, const ReadWait& limit) {
    const auto read_input = [&] {
      input_ = {compressed_.data(), file.read_some(compressed_, limit)};
      return !input_.empty();
    };
    std::span<char> unused = room;
    while (unused.size() == room.size()) {
      if (state_ == State::damaged) throw_damage(std::string("is damaged (") + problem_ + ")");
      if (state_ == State::between_streams && input_.empty() && !read_input()) return 0;
      if (!inflate_into(unused) && !read_input()) throw_damage("is cut short");
    }
    return room.size() - unused.size();
  }

 private:
  enum class State { between_streams, in_stream, damaged };

  /// False if nothing can be done without more input.
  bool inflate_into(std::span<char>& room) {
    state_ = State::in_stream;
    switch (const int code = zlib_step(inflate, stream_, Z_NO_FLUSH, input_, room)) {
      case Z_OK: break;
      case Z_BUF_ERROR: return false;
      case Z_MEM_ERROR: throw std::bad_alloc();
      case Z_STREAM_END:
        inflateReset(&stream_);
        state_ = State::between_streams;
        break;
      default:
        problem_ = stream_.msg != nullptr ? stream_.msg : zError(code);
        state_ = State::damaged;
    }
    return true;
  }

  [[noreturn]] void throw_damage(const std::string& how) const {
    throw Damage("the " + std::string(to_string(compression_)) + " stream " + how);
  }

  Compression compression_;
  InflateStream stream_;
  State state_ = State::between_streams;
  const char* problem_ = "";
  std::array<char, kReadBytes / 2> compressed_;
  std::string_view input_;  // The part of `compressed_` that zlib has yet to see.
};

InputStream::InputStream(const std::filesystem::path& path, std::optional<Compression> compression)
    : is_compression_known_(compression.has_value()),
      inflater_(compression.value_or(Compression::none) == Compression::none
                    ? nullptr
                    : std::make_unique<Inflater>(*compression)),
      file_(path, File::Mode::read) {}

InputStream::~InputStream() { std::free(buffer_.data()); }

bool InputStream::pass_over(std::uint64_t count) {
  if (count >= window_.size() + kReadBytes && !inflater_ && file_.size()) {
    if (!may_hold(count)) return false;
    file_.seek(offset_ + count);
    window_ = {};
    offset_ += count;
    return true;
  }
  while (count > 0 && !peek(1).empty()) {
    const auto step = static_cast<std::size_t>(std::min<std::uint64_t>(count, window_.size()));
    skip(step);
    count -= step;
  }
  return count == 0;
}

bool InputStream::reread() {
  if (inflater_ || !file_.size()) return false;
  file_.seek(offset_);
  window_ = {};
  return true;
}

bool InputStream::may_hold(std::uint64_t count) const {
  if (count <= window_.size() || inflater_) return true;
  const std::optional<std::uint64_t> size = file_.size();
  return !size || count <= *size - std::min(*size, offset_);
}

/// False while the file is empty.
bool InputStream::detect_compression(const ReadWait& limit) {
  const std::string_view start = file_.peek_first_bytes(limit);
  if (start.empty()) return false;
  const std::optional<Compression> apparent = apparent_compression(start);
  if (!apparent && start.size() < kHeaderBytes) throw Damage(kCutHeader);
  if (apparent && apparent != Compression::none) inflater_ = std::make_unique<Inflater>(*apparent);
  is_compression_known_ = true;
  return true;
}

void InputStream::fill(std::size_t count, const ReadWait& limit) {
  if (!is_compression_known_ && !detect_compression(limit)) return;
  if (!window_.empty()) std::memmove(buffer_.data(), window_.data(), window_.size());
  window_ = {buffer_.data(), window_.size()};
  while (window_.size() < count) {
    if (window_.size() == buffer_.size()) grow(count);
    // Reading far ahead would only leave more for the next memmove.
    const std::size_t end = std::min(buffer_.size(), std::max(count, window_.size() + kReadBytes));
    const std::span<char> room = buffer_.first(end).subspan(window_.size());
    const std::size_t arrived =
        inflater_ ? inflater_->read_some(file_, room, limit) : file_.read_some(room, limit);
    if (arrived == 0) return;
    window_ = {buffer_.data(), window_.size() + arrived};
  }
}

void InputStream::grow(std::size_t count) {
  // At most doubling, as `count` may be a lie. realloc() moves a large block by remapping its
  // pages, so a long record is never in memory twice.
  const std::size_t size = std::max(kReadBytes, std::min(count, 2 * buffer_.size()));
  char* const larger = static_cast<char*>(std::realloc(buffer_.data(), size));
  if (larger == nullptr) throw std::bad_alloc();
  buffer_ = {larger, size};
  window_ = {larger, window_.size()};
}

}  // namespace sluice::detail
