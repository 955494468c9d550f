#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>

#include <sluice/records/compression.hpp>

#include "file.hpp"

namespace sluice::detail {

/// A cause of DataLoss, on its way up to where the file and offset are known.
class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr const char* kCutHeader = "the file ends inside a record's header";

/// What a file that begins with `start` holds, if it is a record file at all. An intact header
/// decides first, as a record's length may look like gzip's or zlib's magic number.
[[nodiscard]] std::optional<Compression> apparent_compression(std::string_view start) noexcept;

/// A window that slides over the uncompressed bytes of a file.
class InputStream {
 public:
  /// Without a `compression`, the file's first bytes decide it.
  InputStream(const std::filesystem::path& path, std::optional<Compression> compression);
  ~InputStream();
  InputStream(const InputStream&) = delete;
  InputStream& operator=(const InputStream&) = delete;

  /// At least the next `count` bytes, or all that remain. Valid until the next call. The window
  /// grows only as bytes arrive, so `count` need not be trusted.
  ///
  /// Throws Damage if the compressed stream breaks before `count` bytes. Whatever it throws, no
  /// byte is lost, and it can be called again.
  [[nodiscard]] std::string_view peek(std::size_t count, const ReadWait& limit = {}) {
    if (window_.size() < count) fill(count, limit);
    return window_;
  }

  void skip(std::size_t count) noexcept {
    window_.remove_prefix(count);
    offset_ += count;
  }

  /// Skips bytes that need not have been read, and keeps none. False if the file ends first.
  [[nodiscard]] bool pass_over(std::uint64_t count);

  /// Drops what was read ahead, as the file may have changed. False unless it is a plain file.
  [[nodiscard]] bool reread();

  /// Whether `count` more bytes may come. Only a plain file can tell that they will not.
  [[nodiscard]] bool may_hold(std::uint64_t count) const;

  [[nodiscard]] std::uint64_t offset() const noexcept { return offset_; }
  [[nodiscard]] const File& file() const noexcept { return file_; }

 private:
  class Inflater;

  [[nodiscard]] bool detect_compression(const ReadWait& limit);
  void fill(std::size_t count, const ReadWait& limit);
  void grow(std::size_t count);

  bool is_compression_known_;
  std::unique_ptr<Inflater> inflater_;  // Null for a plain file.
  File file_;  // Opened once nothing else can fail, as a pipe's writer notices a close.
  std::span<char> buffer_;    // Owned; from realloc().
  std::string_view window_;   // The part of `buffer_` that is read but not yet skipped.
  std::uint64_t offset_ = 0;  // Of `window_`.
};

}  // namespace sluice::detail
