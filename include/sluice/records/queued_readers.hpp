#pragma once

// Readers that take their files from a queue of names, which must outlive them.
//
// Any number of threads may share a reader, taking turns, or have one each on the same queue and
// read in parallel. Either way each record is delivered once. A read blocks, and
//
//   returns `ok`; `closed` once the names have ended; or `timeout` or `stopped` if its Wait ends
//           while it waits for a name, its turn or an idle pipe, or passes over empty files;
//   throws  the cause of a cancelled queue (StatusError if it has none) once the names are drained;
//           filesystem_error for a file that cannot be opened or read, or a pipe whose name comes a
//           second time, and the next read moves on;
//           std::bad_alloc, and the next read tries the same again.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include <sluice/critical_section.hpp>
#include <sluice/detail/util/function_ref.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/records/detail/pipe_claims.hpp>
#include <sluice/records/detail/read_wait.hpp>
#include <sluice/records/name_queue.hpp>
#include <sluice/records/record.hpp>
#include <sluice/records/record_reader.hpp>

namespace sluice {

/// Reads the TFRecord files that `names` yields, one after another.
///
/// Damage is thrown as DataLoss after the file's good records, and by every later read until
/// reset(). With `on_data_loss` set it is reported there, during a read, and the next file follows.
/// An endless producer none of whose files has a record is a std::runtime_error.
class SLUICE_API QueuedRecordReader {
 public:
  static constexpr bool kAnyThread = true;  ///< See per_thread_source().

  /// `names` must outlive the reader. Throws std::invalid_argument if `start_offset` is set.
  template <NameQueue Queue>
  explicit QueuedRecordReader(Queue& names, RecordReaderOptions options = {})
      : QueuedRecordReader(detail::NameQueueRef(names), std::move(options)) {}

  /// Reads the next record, whose key is "path:offset". Returns `closed` once the names have ended,
  /// or `timeout` or `stopped`. Throws as queued_readers.hpp describes.
  Result<Record> read(const Wait& wait = {});

  /// As read(), for 1 to `count` records of one file. It returns the records before an error, and
  /// the next read throws that.
  Result<RecordBatch> read_up_to(std::size_t count, const Wait& wait = {});

  /// Abandons the current file, restarts the counts, and forgets which pipes it has read. It waits
  /// for a read that is under way.
  void reset();

  /// How many records have been read. Wait-free.
  [[nodiscard]] std::uint64_t records_produced() const noexcept {
    return records_.load(std::memory_order_relaxed);
  }
  /// How many files have been completed: a read has found nothing more in them. Wait-free.
  [[nodiscard]] std::uint64_t files_completed() const noexcept {
    return files_.load(std::memory_order_relaxed);
  }

 private:
  QueuedRecordReader(detail::NameQueueRef names, RecordReaderOptions options);

  static std::size_t count_of(const Record& /*record*/) noexcept { return 1; }
  static std::size_t count_of(const RecordBatch& batch) noexcept { return batch.size(); }
  template <class T, class Take>
  Result<T> read_with(const Wait& wait, Take take);
  void open_file();
  void leave_file() noexcept;
  /// Throws once every file of an endless producer has been found empty.
  void note_empty_file();

  const detail::NameQueueRef names_;
  const RecordReaderOptions options_;
  CriticalSection section_;          // Guards all but the counts.
  std::optional<std::string> name_;  // Kept until its file has ended, even if opening it throws.
  std::optional<RecordReader> file_;
  bool is_claimed_ = false;
  detail::PipeClaims pipes_;
  std::set<std::string> empty_files_;  // Since the last record, and only of an endless producer.
  platform::Atomic<std::uint64_t> records_{0};
  platform::Atomic<std::uint64_t> files_{0};
};

/// `take(file, wait)` gives a `T`, or `closed` at the end of the file.
template <class T, class Take>
Result<T> QueuedRecordReader::read_with(const Wait& wait, Take take) {
  const Wait overall = wait.started();  // One limit for all the waits below.
  if (const Status status = section_.lock(overall); status != Status::ok) return Result<T>(status);
  const std::scoped_lock lock(std::adopt_lock, section_);
  for (;;) {
    if (!name_) {
      Result<std::string> name = names_.next(overall);
      if (!name) return Result<T>(name.status());
      name_ = *std::move(name);
    }
    try {
      if (!file_) open_file();
      Result<T> taken = take(*file_, overall);
      if (taken) {
        records_.fetch_add(count_of(*taken), std::memory_order_relaxed);
        empty_files_.clear();
      }
      if (taken.status() != Status::closed) return taken;
    } catch (const std::filesystem::filesystem_error&) {
      leave_file();  // The error names it. After any other, the next read tries the same again.
      throw;
    }
    const bool was_empty = file_->offset() == 0;
    if (was_empty) note_empty_file();
    leave_file();
    files_.fetch_add(1, std::memory_order_relaxed);
    if (was_empty) {  // An endless supply of these never blocks, so nothing else ends the read.
      const Status status = detail::ReadWait(overall).status();
      if (status != Status::ok) return Result<T>(status);
    }
  }
}

inline Result<Record> QueuedRecordReader::read(const Wait& wait) {
  return read_with<Record>(wait,
                           [](RecordReader& file, const Wait& limit) { return file.read(limit); });
}

inline Result<RecordBatch> QueuedRecordReader::read_up_to(std::size_t count, const Wait& wait) {
  if (count == 0) return Result<RecordBatch>(std::in_place);
  return read_with<RecordBatch>(wait, [count](RecordReader& file, const Wait& limit) {
    return file.read_up_to(count, limit);
  });
}

inline void QueuedRecordReader::reset() {
  const std::scoped_lock lock(section_);
  leave_file();
  pipes_.clear();
  empty_files_.clear();
  records_.store(0, std::memory_order_relaxed);
  files_.store(0, std::memory_order_relaxed);
}

/// The options of a WholeFileReader.
struct WholeFileReaderOptions {
  /// A longer file is a filesystem_error, before any memory is set aside for it.
  std::size_t max_file_bytes = kDefaultMaxRecordBytes;
};

/// Reads each file that `names` yields as one record. Threads that share it read in parallel.
class SLUICE_API WholeFileReader {
 public:
  static constexpr bool kAnyThread = true;  ///< See per_thread_source().

  /// `names` must outlive the reader.
  template <NameQueue Queue>
  explicit WholeFileReader(Queue& names, WholeFileReaderOptions options = {})
      : WholeFileReader(detail::NameQueueRef(names), options) {}
  ~WholeFileReader();

  /// Reads the next file, as a Record of its path and its content, which may be empty. Returns
  /// `closed` once the names have ended, or `timeout` or `stopped`. Throws as queued_readers.hpp
  /// describes.
  Result<Record> read(const Wait& wait = {}) {
    const Wait overall = wait.started();
    return load(overall, detail::ReadWait(overall),
                [this](detail::FunctionRef<void()> change) { unfinished_lock_.execute(change); });
  }

  /// How many files have been read. Wait-free.
  [[nodiscard]] std::uint64_t files_completed() const noexcept {
    return files_.load(std::memory_order_relaxed);
  }

 private:
  class Loading;

  WholeFileReader(detail::NameQueueRef names, WholeFileReaderOptions options);

  /// `locked` calls a function under `unfinished_lock_`, in code that the caller's ThreadSanitizer
  /// sees.
  Result<Record> load(const Wait& wait, const detail::ReadWait& limit,
                      detail::FunctionRef<void(detail::FunctionRef<void()>)> locked);

  const detail::NameQueueRef names_;
  const WholeFileReaderOptions options_;
  detail::PipeClaims pipes_;
  CriticalSection unfinished_lock_;
  std::unique_ptr<Loading> unfinished_;  // A list of the files that reads have left half done.
  platform::Atomic<std::uint64_t> files_{0};
};

}  // namespace sluice
