#include <algorithm>
#include <filesystem>
#include <new>
#include <span>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <sluice/detail/runners/producer_registration.hpp>
#include <sluice/records/queued_readers.hpp>

#include "file.hpp"

namespace sluice {
namespace {

RecordReaderOptions for_every_file(RecordReaderOptions options) {
  if (options.start_offset == 0) return options;
  throw std::invalid_argument("start_offset belongs to one file, so only a RecordReader takes it");
}

}  // namespace

QueuedRecordReader::QueuedRecordReader(detail::NameQueueRef names, RecordReaderOptions options)
    : names_(names), options_(for_every_file(std::move(options))) {}

void QueuedRecordReader::open_file() {
  if (!is_claimed_) pipes_.claim(names_.identity(), *name_);
  is_claimed_ = true;
  file_.emplace(*name_, options_);
}

void QueuedRecordReader::leave_file() noexcept {
  file_.reset();
  name_.reset();
  is_claimed_ = false;
}

void QueuedRecordReader::note_empty_file() {
  const std::optional<std::size_t> files =
      detail::ProducerRegistration::endless_cycle(names_.identity());
  if (!files) return;
  empty_files_.insert(*name_);
  if (empty_files_.size() < *files) return;
  const std::string message = "endless epochs cannot give a record: all " + std::to_string(*files) +
                              " files are empty or were skipped as damaged, such as " + *name_;
  empty_files_.clear();
  leave_file();
  throw std::runtime_error(message);
}

/// One file that is being read into memory. After a timeout, a stop or std::bad_alloc, finish() can
/// be called again and goes on from where it was.
class WholeFileReader::Loading {
 public:
  Result<Record> finish(const detail::NameQueueRef& names, detail::PipeClaims& pipes,
                        std::size_t max_bytes, const Wait& wait, const detail::ReadWait& limit) {
    if (!name_) {
      Result<std::string> name = names.next(wait);
      if (!name) return Result<Record>(name.status());
      name_ = *std::move(name);
    }
    if (!is_claimed_) pipes.claim(names.identity(), *name_);
    is_claimed_ = true;
    if (!file_) file_.emplace(*name_, detail::File::Mode::read);
    // A pipe, or a growing file, has more than its size says.
    const std::size_t expected = require_within(max_bytes, file_->size().value_or(0));
    for (;;) {
      if (filled_ == content_.size()) {  // One byte more than is needed leaves room to see the end.
        content_.resize(std::min(max_bytes, std::max(expected, 2 * filled_)) + 1);
      }
      const std::size_t count = file_->read_some(std::span(content_).subspan(filled_), limit);
      if (count == 0) break;
      filled_ += count;
      require_within(max_bytes, filled_);
    }
    content_.resize(filled_);
    return Result<Record>(std::in_place, Record{*std::move(name_), std::move(content_)});
  }

  [[nodiscard]] bool has_name() const noexcept { return name_.has_value(); }

  std::unique_ptr<Loading> next;  // Among the unfinished ones.

 private:
  std::size_t require_within(std::size_t max_bytes, std::uint64_t size) const {
    if (size <= max_bytes) return static_cast<std::size_t>(size);
    throw std::filesystem::filesystem_error(
        "over the limit of " + std::to_string(max_bytes) + " bytes (max_file_bytes)", file_->path(),
        std::make_error_code(std::errc::file_too_large));
  }

  std::optional<std::string> name_;
  bool is_claimed_ = false;
  std::optional<detail::File> file_;
  std::string content_;
  std::size_t filled_ = 0;
};

WholeFileReader::WholeFileReader(detail::NameQueueRef names, WholeFileReaderOptions options)
    : names_(names), options_(options) {}

WholeFileReader::~WholeFileReader() = default;

Result<Record> WholeFileReader::load(
    const Wait& wait, const detail::ReadWait& limit,
    detail::FunctionRef<void(detail::FunctionRef<void()>)> locked) {
  std::unique_ptr<Loading> loading;
  locked([&] {
    if (unfinished_) loading = std::exchange(unfinished_, std::move(unfinished_->next));
  });
  if (!loading) loading = std::make_unique<Loading>();  // First, so that a name always has a place.
  const auto keep_for_later = [&] {
    if (!loading->has_name()) return;
    locked([&] {
      loading->next = std::move(unfinished_);
      unfinished_ = std::move(loading);
    });
  };

  try {
    const std::size_t max_bytes = std::min(options_.max_file_bytes, std::string().max_size() - 1);
    Result<Record> record = loading->finish(names_, pipes_, max_bytes, wait, limit);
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
