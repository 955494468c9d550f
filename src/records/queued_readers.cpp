#include <algorithm>
#include <filesystem>
#include <mutex>
#include <new>
#include <span>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <sluice/records/queued_readers.hpp>

#include "file.hpp"

namespace sluice {
namespace {

std::size_t count_of(const Record& /*record*/) noexcept { return 1; }
std::size_t count_of(const RecordBatch& batch) noexcept { return batch.size(); }

RecordReaderOptions for_every_file(RecordReaderOptions options) {
  if (options.start_offset == 0) return options;
  throw std::invalid_argument("start_offset belongs to one file, so only a RecordReader takes it");
}

}  // namespace

QueuedRecordReader::QueuedRecordReader(FifoQueue<std::string>& names, RecordReaderOptions options)
    : QueuedRecordReader(detail::NameQueueRef(names), std::move(options)) {}

QueuedRecordReader::QueuedRecordReader(detail::NameQueueRef names, RecordReaderOptions options)
    : names_(names), options_(for_every_file(std::move(options))) {}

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

void QueuedRecordReader::leave_file() noexcept {
  file_.reset();
  name_.reset();
}

// A queue does not say whether its names will end, and other readers may be getting the files that
// have records. So the evidence must be more than a finite job, or bad luck, would give.
void QueuedRecordReader::Drought::add(std::string name) {
  constexpr std::uint64_t kMostFiles = 10'000;
  constexpr std::uint64_t kMostRounds = 100;
  if (files++ == 0) {
    first = std::move(name);
    rounds = 0;
  } else if (name == first && ++rounds >= kMostRounds && files > kMostFiles) {
    throw std::runtime_error("the names go round without giving a record: the last " +
                             std::to_string(std::exchange(files, 0)) +
                             " files were all empty or skipped as damaged, such as " + first);
  }
}

Result<Record> QueuedRecordReader::read(const Wait& wait) {
  return read_with<Record>(wait,
                           [](RecordReader& file, const Wait& limit) { return file.read(limit); });
}

Result<RecordBatch> QueuedRecordReader::read_up_to(std::size_t count, const Wait& wait) {
  if (count == 0) return Result<RecordBatch>(std::in_place);
  return read_with<RecordBatch>(wait, [count](RecordReader& file, const Wait& limit) {
    return file.read_up_to(count, limit);
  });
}

void QueuedRecordReader::reset() {
  const std::scoped_lock our_turn(turn_);
  leave_file();
  drought_.files = 0;
  records_.store(0, std::memory_order_relaxed);
  files_.store(0, std::memory_order_relaxed);
}

/// One file on its way into memory. Whatever interrupts that, it can go on from where it was.
class WholeFileReader::Loading {
 public:
  Result<Record> finish(const detail::NameQueueRef& names, std::size_t limit, const Wait& wait) {
    if (!name_) {
      Result<std::string> name = names.next(wait);
      if (!name) return Result<Record>(name.status());
      name_ = *std::move(name);
    }
    if (!file_) file_.emplace(*name_, detail::File::Mode::read);
    // A pipe, or a growing file, has more than its size says.
    const std::size_t expected = within(limit, file_->size().value_or(0));
    for (const detail::Until until(wait);;) {
      if (filled_ == content_.size()) {  // One byte more than is needed leaves room to see the end.
        content_.resize(std::min(limit, std::max(expected, 2 * filled_)) + 1);
      }
      const std::size_t count = file_->read_some(std::span(content_).subspan(filled_), until);
      if (count == 0) break;
      filled_ += count;
      within(limit, filled_);
    }
    content_.resize(filled_);
    return Result<Record>(std::in_place, Record{*std::move(name_), std::move(content_)});
  }

  [[nodiscard]] bool has_name() const noexcept { return name_.has_value(); }

  std::unique_ptr<Loading> next;  // Among the unfinished ones.

 private:
  std::size_t within(std::size_t limit, std::uint64_t size) const {
    if (size <= limit) return static_cast<std::size_t>(size);
    throw std::filesystem::filesystem_error(
        "over the limit of " + std::to_string(limit) + " bytes (max_file_bytes)", file_->path(),
        std::make_error_code(std::errc::file_too_large));
  }

  std::optional<std::string> name_;
  std::optional<detail::File> file_;
  std::string content_;
  std::size_t filled_ = 0;
};

WholeFileReader::WholeFileReader(FifoQueue<std::string>& names,
                                 WholeFileReaderOptions options) noexcept
    : WholeFileReader(detail::NameQueueRef(names), options) {}

WholeFileReader::WholeFileReader(detail::NameQueueRef names,
                                 WholeFileReaderOptions options) noexcept
    : names_(names), options_(options) {}

WholeFileReader::~WholeFileReader() = default;

Result<Record> WholeFileReader::read(const Wait& wait) {
  std::unique_ptr<Loading> loading = unfinished_lock_.execute([&] {
    return unfinished_ ? std::exchange(unfinished_, std::move(unfinished_->next)) : nullptr;
  });
  if (!loading) loading = std::make_unique<Loading>();  // First, so that a name always has a place.
  const auto keep_for_later = [&] {
    if (!loading->has_name()) return;
    const std::scoped_lock inside(unfinished_lock_);
    loading->next = std::move(unfinished_);
    unfinished_ = std::move(loading);
  };

  try {
    const std::size_t limit = std::min(options_.max_file_bytes, std::string().max_size() - 1);
    Result<Record> record = loading->finish(names_, limit, {wait.deadline(), wait.stop_token()});
    if (record) files_.fetch_add(1, std::memory_order_relaxed);
    return record;
  } catch (const detail::Interrupted& interrupted) {
    keep_for_later();
    return Result<Record>(interrupted.status);
  } catch (const std::bad_alloc&) {
    keep_for_later();
    throw;
  }
}

}  // namespace sluice
