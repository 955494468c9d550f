#pragma once

// Readers that take their files from a queue of names, which must outlive them.
//
// Any number of threads may share a reader, taking turns, or have one each on the same queue and
// read in parallel. Either way each record is delivered once. A read blocks, and
//
//   returns `ok`; `closed` once the names have ended; or `timeout` or `stopped` if its Wait ends
//           while it waits for a name, its turn or an idle pipe, or passes over empty files;
//   throws  the cause of a cancelled queue (StatusError if it has none) once the names are drained;
//           filesystem_error for a file that cannot be opened or read, and the next read moves on;
//           std::bad_alloc, and the next read tries the same again.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <sluice/critical_section.hpp>
#include <sluice/detail/util/function_ref.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/records/detail/until.hpp>
#include <sluice/records/name_queue.hpp>
#include <sluice/records/record.hpp>
#include <sluice/records/record_reader.hpp>

namespace sluice {

/// Reads the TFRecord files that `names` yields, one after another.
///
/// Damage is thrown as DataLoss after the file's good records, and by every later read until
/// reset(). With `on_data_loss` set it is reported there, during a read, and the next file follows.
/// Names that go round and round without giving a record are a std::runtime_error.
class SLUICE_API QueuedRecordReader {
 public:
  static constexpr bool kAnyThread = true;  ///< See per_thread_source().

  /// Throws std::invalid_argument for a `start_offset`.
  template <NameQueue Queue>
  explicit QueuedRecordReader(Queue& names, RecordReaderOptions options = {})
      : QueuedRecordReader(detail::NameQueueRef(names), std::move(options)) {}
  /// Also for what converts to one, such as std::ref(names).
  explicit QueuedRecordReader(FifoQueue<std::string>& names, RecordReaderOptions options = {})
      : QueuedRecordReader(detail::NameQueueRef(names), std::move(options)) {}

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
  /// The files since the last record, none of which gave one.
  struct Drought {
    void add(std::string name);  // Throws when there is no end to them.

    std::uint64_t files = 0;
    std::string first;
    std::uint64_t rounds = 0;  // How often `first` has come again.
  };

  QueuedRecordReader(detail::NameQueueRef names, RecordReaderOptions options);

  static std::size_t count_of(const Record& /*record*/) noexcept { return 1; }
  static std::size_t count_of(const RecordBatch& batch) noexcept { return batch.size(); }
  template <class T, class Take>
  Result<T> read_with(const Wait& wait, Take take);
  void leave_file() noexcept;

  const detail::NameQueueRef names_;
  const RecordReaderOptions options_;
  CriticalSection turn_;             // Guards the next three.
  std::optional<std::string> name_;  // Kept until its file has ended, even if opening it throws.
  std::optional<RecordReader> file_;
  Drought drought_;
  platform::Atomic<std::uint64_t> records_{0};
  platform::Atomic<std::uint64_t> files_{0};
};

/// `take(file, wait)` gives a `T`, or `closed` at the end of the file.
template <class T, class Take>
Result<T> QueuedRecordReader::read_with(const Wait& wait, Take take) {
  const Wait overall(wait.deadline(), wait.stop_token());  // One limit for all the waits below.
  if (const Status status = turn_.lock(overall); status != Status::ok) return Result<T>(status);
  const std::scoped_lock our_turn(std::adopt_lock, turn_);
  for (;;) {
    if (!name_) {
      Result<std::string> name = names_.next(overall);
      if (!name) return Result<T>(name.status());
      name_ = *std::move(name);
    }
    try {
      if (!file_) file_.emplace(*name_, options_);
      Result<T> taken = take(*file_, overall);
      if (taken) {
        records_.fetch_add(count_of(*taken), std::memory_order_relaxed);
        drought_.files = 0;
      }
      if (taken.status() != Status::closed) return taken;
    } catch (const std::filesystem::filesystem_error&) {
      leave_file();  // The error names it. After any other, the next read tries the same again.
      throw;
    }
    const bool was_empty = file_->offset() == 0;
    std::string name = *std::move(name_);
    leave_file();
    files_.fetch_add(1, std::memory_order_relaxed);
    if (was_empty) {  // An endless supply of these never blocks, so nothing else ends the read.
      drought_.add(std::move(name));
      const Status status = detail::Until(overall).status();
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
  const std::scoped_lock our_turn(turn_);
  leave_file();
  drought_.files = 0;
  records_.store(0, std::memory_order_relaxed);
  files_.store(0, std::memory_order_relaxed);
}

struct WholeFileReaderOptions {
  /// A longer file is a filesystem_error, before any memory is set aside for it.
  std::size_t max_file_bytes = kDefaultMaxRecordBytes;
};

/// Reads each file that `names` yields as one record. Threads that share it read in parallel.
class SLUICE_API WholeFileReader {
 public:
  static constexpr bool kAnyThread = true;  ///< See per_thread_source().

  template <NameQueue Queue>
  explicit WholeFileReader(Queue& names, WholeFileReaderOptions options = {}) noexcept
      : WholeFileReader(detail::NameQueueRef(names), options) {}
  /// Also for what converts to one, such as std::ref(names).
  explicit WholeFileReader(FifoQueue<std::string>& names,
                           WholeFileReaderOptions options = {}) noexcept
      : WholeFileReader(detail::NameQueueRef(names), options) {}
  ~WholeFileReader();

  /// The next file's path and content. An empty file is a record too.
  Result<Record> read(const Wait& wait = {}) {
    const Wait overall(wait.deadline(), wait.stop_token());
    return load(overall, detail::Until(overall),
                [this](detail::FunctionRef<void()> change) { unfinished_lock_.execute(change); });
  }

  /// Wait-free.
  [[nodiscard]] std::uint64_t files_completed() const noexcept {
    return files_.load(std::memory_order_relaxed);
  }

 private:
  class Loading;

  WholeFileReader(detail::NameQueueRef names, WholeFileReaderOptions options) noexcept;

  /// `locked` calls a function under `unfinished_lock_`, in code that the caller's ThreadSanitizer
  /// sees.
  Result<Record> load(const Wait& wait, const detail::Until& until,
                      detail::FunctionRef<void(detail::FunctionRef<void()>)> locked);

  const detail::NameQueueRef names_;
  const WholeFileReaderOptions options_;
  CriticalSection unfinished_lock_;
  std::unique_ptr<Loading> unfinished_;  // A list of the files that reads have left half done.
  platform::Atomic<std::uint64_t> files_{0};
};

}  // namespace sluice
