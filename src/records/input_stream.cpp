#include "input_stream.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>
#include <string>

#include "zlib_calls.hpp"

namespace sluice::detail {
namespace {

/// Enough to make system calls rare, and little enough to still be in the cache when it is parsed.
constexpr std::size_t kReadBytes = std::size_t{128} << 10;

}  // namespace

/// Decompresses a file of any number of streams, one after another, as `cat` joins them.
class InputStream::Inflater {
 public:
  Inflater(File& file, Compression compression) : file_(file), compression_(compression) {
    require_zlib_started(inflateInit2(&stream_, window_bits(compression)));
  }
  ~Inflater() { inflateEnd(&stream_); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  /// As File::read_some. Damage is thrown only after all the bytes before it have been returned.
  std::size_t read_some(std::span<char> room) {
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

  bool read_input() {
    input_ = {compressed_.data(), file_.read_some(compressed_)};
    return !input_.empty();
  }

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

  File& file_;
  Compression compression_;
  z_stream stream_{};
  State state_ = State::between_streams;
  const char* problem_ = "";
  std::array<char, kReadBytes / 2> compressed_;
  std::string_view input_;  // The part of `compressed_` that zlib has yet to see.
};

InputStream::InputStream(const std::filesystem::path& path, Compression compression)
    : file_(path, File::Mode::read) {
  if (compression != Compression::none) inflater_ = std::make_unique<Inflater>(file_, compression);
}

InputStream::~InputStream() { std::free(buffer_.data()); }

bool InputStream::may_hold(std::size_t count) const {
  if (count <= window_.size() || inflater_) return true;
  const std::optional<std::uint64_t> size = file_.size();
  return !size || count <= *size - std::min(*size, offset_);
}

void InputStream::fill(std::size_t count) {
  if (!window_.empty()) std::memmove(buffer_.data(), window_.data(), window_.size());
  window_ = {buffer_.data(), window_.size()};
  while (window_.size() < count) {
    if (window_.size() == buffer_.size()) grow(count);
    // Reading far ahead would only leave more for the next memmove.
    const std::size_t end = std::min(buffer_.size(), std::max(count, window_.size() + kReadBytes));
    const std::span<char> room = buffer_.first(end).subspan(window_.size());
    const std::size_t arrived = inflater_ ? inflater_->read_some(room) : file_.read_some(room);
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
