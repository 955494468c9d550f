#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/records/compression.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/record.hpp>

namespace sluice {

struct RecordReaderOptions {
  Compression compression = Compression::none;
  /// A record that claims more is DataLoss, before any memory is set aside for it.
  std::size_t max_record_bytes = kDefaultMaxRecordBytes;
  /// If set, damage is reported here instead of being thrown, and the rest of the file is skipped.
  std::function<void(const DataLoss&)> on_data_loss = {};
};

/// Reads one TFRecord file, or pipe, from start to end and checks every checksum. For one thread at
/// a time; QueuedRecordReader can be shared. Memory follows the longest record that really arrives.
class RecordReader {
 public:
  /// Throws std::filesystem::filesystem_error if the file cannot be opened.
  explicit RecordReader(const std::filesystem::path& path, RecordReaderOptions options = {});
  RecordReader(RecordReader&&) noexcept;
  RecordReader& operator=(RecordReader&&) noexcept;
  ~RecordReader();

  /// The next record, valid until the next read; nothing at the end of the file.
  ///
  /// Exceptions: DataLoss once every good record has been delivered, filesystem_error if the
  ///             system cannot read the file. Each later read throws the same again.
  [[nodiscard]] std::optional<std::string_view> next();

  /// Copies of the next `count` records; fewer at the end of the file or before an error, which the
  /// next read then throws.
  [[nodiscard]] RecordBatch read_up_to(std::size_t count);

  /// Where the next record starts, in uncompressed bytes.
  [[nodiscard]] std::uint64_t offset() const noexcept;

  /// "path:offset" of the record that was read last.
  [[nodiscard]] std::string key() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sluice
