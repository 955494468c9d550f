#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/records/record_writer.hpp>

#include "deflater.hpp"
#include "file.hpp"

namespace sluice::detail {

/// Frames records, and takes them through a buffer and a compressor to a file.
//
// OUTPUT1. No byte that a file had before an append is changed. Records go after its end or, where
//     TensorFlow would not read them there, into a copy that takes its place at the first flush.
// OUTPUT2. An append of no record leaves the file as it was.
class OutputStream {
 public:
  OutputStream(const std::filesystem::path& path, const RecordWriterOptions& options);
  OutputStream(const OutputStream&) = delete;
  OutputStream& operator=(const OutputStream&) = delete;

  void write(std::string_view record);
  void flush();
  void close();

  /// Whether close() has nothing to write.
  [[nodiscard]] bool is_complete() const noexcept { return !has_unflushed_ && !needs_trailer_; }
  /// From now on, a write throws if another process has written to the file.
  void note_fork() noexcept { forked_ = true; }
  [[nodiscard]] File& file() noexcept { return copy_ ? *copy_->file : *file_; }
  [[nodiscard]] const std::string& path() const noexcept { return file_->path(); }

 private:
  /// A hidden file beside the original, removed again unless `file` is taken.
  struct Copy {
    explicit Copy(const File& original);
    ~Copy();

    std::unique_ptr<File> file;
    pid_t made_by;
  };

  void prepare_append(Compression compression);
  void frame(std::string_view record);
  void add_with_checksum(std::string_view bytes);
  void drain(int flush);
  void emit(std::string_view bytes, int flush);

  std::unique_ptr<Deflater> deflater_;  // Null for a plain file.
  std::unique_ptr<File> file_;
  std::optional<Copy> copy_;
  std::string buffer_;
  bool has_unflushed_ = false;
  bool needs_trailer_ = false;
  bool forked_ = false;
};

}  // namespace sluice::detail
