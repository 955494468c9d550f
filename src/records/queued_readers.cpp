#include <array>
#include <exception>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <utility>

#include <sluice/records/queued_readers.hpp>

#include "file.hpp"

namespace sluice {
namespace {

/// Throws where pop() says `cancelled`, so that a broken stream cannot end a read loop quietly.
Result<std::string> next_name(FifoQueue<std::string>& names, const Wait& wait) {
  Result<std::string> name = names.pop(wait);
  if (name.status() != Status::cancelled) return name;
  if (const std::exception_ptr cause = names.cause()) std::rethrow_exception(cause);
  throw StatusError(Status::cancelled);
}

std::size_t count_of(const Record& /*record*/) noexcept { return 1; }
std::size_t count_of(const RecordBatch& batch) noexcept { return batch.size(); }

std::string read_whole_file(const std::string& path, std::size_t limit) {
  const auto require_within_limit = [&](std::uint64_t size) {
    if (size <= limit) return;
    throw std::filesystem::filesystem_error(
        "over the limit of " + std::to_string(limit) + " bytes (max_file_bytes)", path,
        std::make_error_code(std::errc::file_too_large));
  };

  detail::File file(path, detail::File::Mode::read);
  const std::uint64_t expected = file.size().value_or(0);  // A pipe, or a growing file, has more.
  require_within_limit(expected);
  std::string content;
  content.reserve(expected);
  std::array<char, std::size_t{32} << 10> chunk;
  while (const std::size_t count = file.read_some(chunk)) {
    require_within_limit(content.size() + count);
    content.append(chunk.data(), count);
  }
  return content;
}

}  // namespace

QueuedRecordReader::QueuedRecordReader(FifoQueue<std::string>& names, RecordReaderOptions options)
    : names_(names), options_(std::move(options)) {}

/// `take(file)` gives a `T`, or nothing at the end of the file.
template <class T, class Take>
Result<T> QueuedRecordReader::read_with(const Wait& wait, Take take) {
  const Wait overall(wait.deadline(), wait.stop_token());  // One limit for all the waits below.
  if (const Status status = turn_.lock(overall); status != Status::ok) return Result<T>(status);
  const std::scoped_lock our_turn(std::adopt_lock, turn_);
  for (;;) {
    if (!file_) {
      const Result<std::string> name = next_name(names_, overall);
      if (!name) return Result<T>(name.status());
      file_.emplace(*name, options_);
    }
    try {
      if (std::optional<T> taken = take(*file_)) {
        records_.fetch_add(count_of(*taken), std::memory_order_relaxed);
        return Result<T>(std::in_place, *std::move(taken));
      }
    } catch (const std::filesystem::filesystem_error&) {
      file_.reset();  // As for one that did not open: a folder, for one, fails only here.
      throw;
    }
    const bool was_empty = file_->offset() == 0;
    file_.reset();
    files_.fetch_add(1, std::memory_order_relaxed);
    if (was_empty) {  // An endless supply of these never blocks, so nothing else ends the Wait.
      if (overall.stop_token().stop_requested()) return Result<T>(Status::stopped);
      if (platform::now() >= overall.deadline()) return Result<T>(Status::timeout);
    }
  }
}

Result<Record> QueuedRecordReader::read(const Wait& wait) {
  return read_with<Record>(wait, [](RecordReader& file) -> std::optional<Record> {
    const std::optional<std::string_view> value = file.next();
    if (!value) return std::nullopt;
    return Record{.key = file.key(), .value = std::string(*value)};
  });
}

Result<RecordBatch> QueuedRecordReader::read_up_to(std::size_t count, const Wait& wait) {
  if (count == 0) return Result<RecordBatch>(std::in_place);
  return read_with<RecordBatch>(wait, [count](RecordReader& file) -> std::optional<RecordBatch> {
    RecordBatch batch = file.read_up_to(count);
    if (batch.empty()) return std::nullopt;
    return batch;
  });
}

void QueuedRecordReader::reset() {
  const std::scoped_lock our_turn(turn_);
  file_.reset();
  records_.store(0, std::memory_order_relaxed);
  files_.store(0, std::memory_order_relaxed);
}

Result<Record> WholeFileReader::read(const Wait& wait) {
  Result<std::string> name = next_name(names_, wait);
  if (!name) return Result<Record>(name.status());
  std::string content = read_whole_file(*name, options_.max_file_bytes);
  files_.fetch_add(1, std::memory_order_relaxed);
  return Result<Record>(std::in_place, Record{*std::move(name), std::move(content)});
}

}  // namespace sluice
