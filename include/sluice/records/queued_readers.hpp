#pragma once

// Readers that take their files from a queue of names, which must outlive them.
//
// Any number of threads may share a reader, taking turns, or have one each on the same queue and
// read in parallel. Either way each record is delivered once. A read blocks, and
//
//   returns `ok`; `closed` once the names have ended; or `timeout` or `stopped` if its Wait ends
//           while it waits for a name or for its turn, or passes over empty files;
//   throws  the cause of a cancelled queue (StatusError if it has none) once the names are drained;
//           filesystem_error for a file that cannot be opened or read; the next read moves on.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <sluice/critical_section.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/records/record.hpp>
#include <sluice/records/record_reader.hpp>

namespace sluice {

/// Reads the TFRecord files that `names` yields, one after another.
///
/// Damage is thrown as DataLoss after the file's good records, and by every later read until
/// reset(). With `on_data_loss` set it is reported there, during a read, and the next file follows.
class QueuedRecordReader {
 public:
  explicit QueuedRecordReader(FifoQueue<std::string>& names, RecordReaderOptions options = {});

  /// The next record, with the key "path:offset".
  Result<Record> read(const Wait& wait = {});

  /// From 1 to `count` records, all of one file. An error comes only after the records before it.
  Result<RecordBatch> read_up_to(std::size_t count, const Wait& wait = {});

  /// Abandons the current file and restarts the counts. It waits for a read that is under way.
  void reset();

  /// Wait-free. A file is completed once a read finds nothing more in it.
  [[nodiscard]] std::uint64_t records_produced() const noexcept {
    return records_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t files_completed() const noexcept {
    return files_.load(std::memory_order_relaxed);
  }

 private:
  template <class T, class Take>
  Result<T> read_with(const Wait& wait, Take take);

  FifoQueue<std::string>& names_;
  const RecordReaderOptions options_;
  CriticalSection turn_;
  std::optional<RecordReader> file_;  // Guarded by `turn_`.
  platform::Atomic<std::uint64_t> records_{0};
  platform::Atomic<std::uint64_t> files_{0};
};

struct WholeFileReaderOptions {
  /// A longer file is a filesystem_error, before any memory is set aside for it.
  std::size_t max_file_bytes = kDefaultMaxRecordBytes;
};

/// Reads each file that `names` yields as one record. Threads that share it read in parallel.
class WholeFileReader {
 public:
  explicit WholeFileReader(FifoQueue<std::string>& names,
                           WholeFileReaderOptions options = {}) noexcept
      : names_(names), options_(options) {}

  /// The next file's path and content. An empty file is a record too.
  Result<Record> read(const Wait& wait = {});

  /// Wait-free.
  [[nodiscard]] std::uint64_t files_completed() const noexcept {
    return files_.load(std::memory_order_relaxed);
  }

 private:
  FifoQueue<std::string>& names_;
  const WholeFileReaderOptions options_;
  platform::Atomic<std::uint64_t> files_{0};
};

}  // namespace sluice
