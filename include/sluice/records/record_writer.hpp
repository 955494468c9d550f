#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

#include <sluice/platform/compiler.hpp>
#include <sluice/records/compression.hpp>
#include <sluice/records/record.hpp>

namespace sluice {

/// The options of a RecordWriter.
struct RecordWriterOptions {
  /// How the whole file is compressed.
  Compression compression = Compression::none;
  int level = 6;        ///< zlib's: 0 stores, 1 is fastest, 9 smallest.
  bool append = false;  ///< Keeps the records that the file has, and adds to them.
  /// A longer record is refused, as a reader with the same limit would refuse it.
  std::size_t max_record_bytes = kDefaultMaxRecordBytes;
};

/// Writes one TFRecord file. For one thread at a time.
///
/// Every call throws std::filesystem::filesystem_error if the system refuses, as on a full disk,
/// and each later call throws the same again. Records are buffered, so only a close() that returns
/// shows that all of them were written.
class SLUICE_API RecordWriter {
 public:
  /// Creates the file, or empties it. It throws std::invalid_argument for a bad `level`, and
  /// filesystem_error if the file has a writer already; the file is then unchanged.
  ///
  /// With `append` it first reads the file through, and throws DataLoss if no reader would get to
  /// the new records. Whenever the process is killed, the records that were there can be read.
  explicit RecordWriter(const std::filesystem::path& path, RecordWriterOptions options = {});
  RecordWriter(RecordWriter&&) noexcept;
  RecordWriter& operator=(RecordWriter&&) noexcept;

  /// Closes the file if close() was not called. A failure can then only be printed, on stderr.
  ~RecordWriter();

  /// Appends one record. Throws std::logic_error after close(), and std::length_error for a record
  /// that is over `max_record_bytes`, which leaves the writer as it was.
  void write(std::string_view record);

  /// Hands every record so far to the system, where a reader sees it. It does not call fsync().
  void flush();

  /// Completes and closes the file. A second call does nothing.
  void close();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sluice
