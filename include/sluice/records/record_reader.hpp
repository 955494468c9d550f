#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/records/compression.hpp>
#include <sluice/records/detail/read_wait.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/record.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice {

/// How record files are read.
struct RecordReaderOptions {
  /// Default: detected from each file's first bytes. If it is given, a file that is compressed in
  /// another way is DataLoss.
  std::optional<Compression> compression = std::nullopt;
  /// A record that claims more is DataLoss, before any memory is set aside for it.
  std::size_t max_record_bytes = kDefaultMaxRecordBytes;
  /// If set, damage is reported here instead of being thrown, and the rest of the file is skipped.
  /// Each reader calls its own copy, so those of several threads may run at once.
  std::function<void(const DataLoss&)> on_data_loss = {};
  /// Where to start: a value that RecordReader::offset() has returned for this file.
  std::uint64_t start_offset = 0;
};

/// Reads one TFRecord file, or pipe, from start to end and checks every checksum. For one thread at
/// a time; QueuedRecordReader can be shared. Its buffer grows only as bytes arrive, whatever length
/// a header claims.
class SLUICE_API RecordReader {
 public:
  static constexpr bool kAnyThread = true;  ///< See per_thread_source().

  /// Opens the file, and follows its headers up to `start_offset`.
  ///
  /// Exceptions: filesystem_error if it cannot be opened; std::invalid_argument if `start_offset`
  ///             is neither a record's start nor the end; DataLoss for damage on the way there.
  explicit RecordReader(const std::filesystem::path& path, RecordReaderOptions options = {});
  RecordReader(RecordReader&&) noexcept;
  RecordReader& operator=(RecordReader&&) noexcept;
  ~RecordReader();

  /// Returns the next record, valid until the next read; std::nullopt at the end of the file.
  ///
  /// Exceptions: DataLoss once every good record has been delivered, filesystem_error if the
  ///             system cannot read the file. Each later read throws the same again, until a cut
  ///             record is completed or removed. After std::bad_alloc no record is lost.
  ///             StatusError if it waits for a pipe on the thread of a runner that stops.
  [[nodiscard]] std::optional<std::string_view> next() {
    return view_record(detail::ReadWait(Wait()));
  }

  /// Copies of the next `count` records; fewer at the end of the file or before an error, which the
  /// next read then throws.
  [[nodiscard]] RecordBatch read_up_to(std::size_t count) {
    Result<RecordBatch> batch = read_up_to(count, {});
    return batch.status() == Status::closed ? RecordBatch() : std::move(batch).value();
  }

  /// Reads one record, or a batch, and gives up on an idle pipe when `wait` ends. Nothing is lost.
  /// Errors are as for next() and read_up_to().
  ///
  /// Returns: a copy of the record with its key, or from 1 to `count` records; else `closed` at the
  ///          end of the file, `timeout` or `stopped`.
  Result<Record> read(const Wait& wait = {}) { return copy_record(detail::ReadWait(wait)); }
  Result<RecordBatch> read_up_to(std::size_t count, const Wait& wait) {
    return copy_batch(count, detail::ReadWait(wait));
  }

  /// Where the next record starts, in uncompressed bytes.
  [[nodiscard]] std::uint64_t offset() const noexcept;

  /// "path:offset" of the record that was read last.
  [[nodiscard]] std::string key() const;

 private:
  class Impl;

  std::optional<std::string_view> view_record(const detail::ReadWait& limit);
  Result<Record> copy_record(const detail::ReadWait& limit);
  Result<RecordBatch> copy_batch(std::size_t count, const detail::ReadWait& limit);

  std::unique_ptr<Impl> impl_;
};

}  // namespace sluice
