#include <algorithm>
#include <exception>
#include <limits>
#include <stdexcept>
#include <utility>

#include <sluice/records/record_reader.hpp>

#include "framing.hpp"
#include "input_stream.hpp"

namespace sluice {
namespace {

using detail::Damage;
using detail::kFramingBytes;
using detail::kHeaderBytes;
using detail::Until;

std::string make_key(const std::string& path, std::uint64_t offset) {
  const std::string number = std::to_string(offset);
  std::string key;
  key.reserve(path.size() + 1 + number.size());
  key.append(path).append(1, ':').append(number);
  return key;
}

[[noreturn]] void throw_cut(std::uint64_t length) {
  throw Damage("the file ends inside a record of " + std::to_string(length) + " bytes");
}

/// What a file's first bytes suggest. It only ever improves a message.
std::optional<Compression> apparent_compression(std::string_view start) {
  static_assert(detail::File::kFirstBytes >= kHeaderBytes);
  if (detail::decode_header(start)) return Compression::none;
  if (start.starts_with("\x1f\x8b")) return Compression::gzip;
  for (const std::string_view zlib_header : {"x\x01", "x^", "x\x9c", "x\xda"}) {
    if (start.starts_with(zlib_header)) return Compression::zlib;
  }
  return std::nullopt;
}

}  // namespace

DataLoss::DataLoss(std::string path, std::uint64_t offset, std::string cause)
    : std::runtime_error(make_key(path, offset) + ": " + cause),
      path_(std::move(path)),
      offset_(offset),
      cause_(std::move(cause)) {}

std::string RecordBatch::key(std::size_t index) const {
  const auto payload_before = static_cast<std::size_t>(values_.at(index).data() - bytes_.data());
  return make_key(path_, offset_ + payload_before + index * kFramingBytes);
}

// A read moves past a record only once the caller has it. So whatever goes wrong, the next read
// starts at the same place: it finds the same damage again, or the bytes that have arrived since.
class RecordReader::Impl {
 public:
  Impl(const std::filesystem::path& path, RecordReaderOptions options)
      : options_(std::move(options)), input_(path, options_.compression) {
    options_.max_record_bytes = std::min(options_.max_record_bytes,
                                         std::numeric_limits<std::size_t>::max() - kFramingBytes);
    while (offset() < options_.start_offset) pass_over_record();
  }

  /// Calls `take(record)` for up to `count` records, and says `ok` if there were any. An error that
  /// follows some is left for the next read.
  Status read(std::size_t count, const Until& until, auto take) {
    if (postponed_) std::rethrow_exception(std::exchange(postponed_, nullptr));
    if (failure_) std::rethrow_exception(failure_);
    if (skipped_) return Status::closed;
    std::size_t taken = 0;
    try {
      for (; taken < count; ++taken) {
        const std::optional<std::string_view> record = peek_record(until);
        if (!record) break;
        take(*record);
        last_offset_ = offset();
        input_.skip(record->size() + kFramingBytes);
      }
    } catch (const detail::Interrupted& interrupted) {
      if (taken == 0) return interrupted.status;
    } catch (const Damage& damage) {
      if (taken == 0) report(loss_at(offset(), damage));
    } catch (const std::filesystem::filesystem_error&) {
      failure_ = std::current_exception();
      if (taken == 0) throw;
    } catch (...) {
      if (taken == 0) throw;
      postponed_ = std::current_exception();  // Or the short batch would pass for the last one.
    }
    return taken == 0 ? Status::closed : Status::ok;
  }

  [[nodiscard]] const std::string& path() const noexcept { return input_.file().path(); }
  [[nodiscard]] std::uint64_t offset() const noexcept { return input_.offset(); }
  [[nodiscard]] std::uint64_t last_offset() const noexcept { return last_offset_; }

 private:
  std::optional<std::string_view> peek_record(const Until& until) {
    const std::optional<std::uint64_t> claimed = peek_length(until);
    if (!claimed) return std::nullopt;
    if (*claimed > options_.max_record_bytes) {
      throw Damage("a record of " + std::to_string(*claimed) + " bytes is over the limit of " +
                   std::to_string(options_.max_record_bytes) + " (max_record_bytes)");
    }
    const auto length = static_cast<std::size_t>(*claimed);
    const std::size_t framed = length + kFramingBytes;
    if (!input_.may_hold(framed) || input_.peek(framed, until).size() < framed) throw_cut(length);
    const std::string_view body = input_.peek(framed).substr(kHeaderBytes);
    if (!detail::checksum_follows(body, length)) throw Damage("the record's checksum is wrong");
    return body.substr(0, length);
  }

  /// Nothing at the end of the file.
  std::optional<std::uint64_t> peek_length(const Until& until) {
    const std::string_view header = input_.peek(kHeaderBytes, until);
    if (header.empty()) return std::nullopt;
    if (header.size() < kHeaderBytes) throw Damage("the file ends inside a record's header");
    if (const std::optional<std::uint64_t> length = detail::decode_header(header)) return length;
    throw Damage(offset() == 0 ? "not a TFRecord file, or its first header is damaged"
                               : "the checksum of the record's length is wrong");
  }

  /// Only the chain of headers shows where records start: a payload can hold a record file itself.
  void pass_over_record() {
    const std::uint64_t start = offset();
    const auto refuse = [&](const char* why) {
      throw std::invalid_argument("start_offset " + std::to_string(options_.start_offset) +
                                  " is not the start of a record: it is " + why +
                                  make_key(path(), start));
    };
    try {
      const std::optional<std::uint64_t> length = peek_length({});
      if (!length) refuse("past the end, at ");
      const std::uint64_t room = options_.start_offset - start;
      if (room < kFramingBytes || room - kFramingBytes < *length) refuse("inside the one at ");
      if (!input_.pass_over(*length + kFramingBytes)) throw_cut(*length);
    } catch (const Damage& damage) {
      throw loss_at(start, damage);
    }
  }

  void report(const DataLoss& loss) {
    if (!options_.on_data_loss) throw loss;
    options_.on_data_loss(loss);
    skipped_ = true;
  }

  [[nodiscard]] DataLoss loss_at(std::uint64_t start, const Damage& damage) const {
    return {path(), start, start == 0 ? explain(damage) : damage.what()};
  }

  /// A file that fails at once has more often the wrong setting than damage.
  [[nodiscard]] std::string explain(const Damage& damage) const {
    const auto apparent = apparent_compression(input_.file().first_bytes());
    if (!apparent || apparent == options_.compression) return damage.what();
    return "wrong compression setting: it is " + std::string(to_string(options_.compression)) +
           ", but the file looks like it needs " + std::string(to_string(*apparent));
  }

  RecordReaderOptions options_;
  detail::InputStream input_;
  std::uint64_t last_offset_ = 0;
  std::exception_ptr postponed_;  // For the next read.
  std::exception_ptr failure_;    // For every later read.
  bool skipped_ = false;          // Damage went to `on_data_loss`, and the file counts as ended.
};

RecordReader::RecordReader(const std::filesystem::path& path, RecordReaderOptions options)
    : impl_(std::make_unique<Impl>(path, std::move(options))) {}
RecordReader::RecordReader(RecordReader&&) noexcept = default;
RecordReader& RecordReader::operator=(RecordReader&&) noexcept = default;
RecordReader::~RecordReader() = default;

std::optional<std::string_view> RecordReader::next() {
  std::optional<std::string_view> next;
  static_cast<void>(impl_->read(1, {}, [&](std::string_view record) { next = record; }));
  return next;
}

Result<Record> RecordReader::copy_record(const Until& until) {
  Record copy;
  const Status status = impl_->read(1, until, [&](std::string_view record) {
    copy = {.key = make_key(impl_->path(), offset()), .value = std::string(record)};
  });
  return status == Status::ok ? Result<Record>(std::in_place, std::move(copy))
                              : Result<Record>(status);
}

RecordBatch RecordReader::read_up_to(std::size_t count) {
  Result<RecordBatch> batch = copy_batch(count, {});
  return batch ? *std::move(batch) : RecordBatch();
}

Result<RecordBatch> RecordReader::copy_batch(std::size_t count, const Until& until) {
  if (count == 0) return Result<RecordBatch>(std::in_place);
  RecordBatch batch;
  batch.path_ = impl_->path();
  batch.offset_ = offset();

  const Status status = impl_->read(count, until, [&](std::string_view record) {
    if (batch.empty()) {
      // Records tend to be alike, but `count` may stand for "all", so the guess is bounded.
      constexpr std::size_t kLargestGuess = std::size_t{1} << 20;
      const std::size_t each = record.size() + kFramingBytes;
      const std::size_t guess = std::min(count, kLargestGuess / each);
      batch.bytes_.reserve(guess * each);
      batch.values_.reserve(guess);
    }
    batch.bytes_.insert(batch.bytes_.end(), record.begin(), record.end());
    batch.values_.push_back(record);  // Last, as it makes the record count. Only its size is kept.
  });
  if (status != Status::ok) return Result<RecordBatch>(status);

  for (const char* start = batch.bytes_.data(); std::string_view & value : batch.values_) {
    value = {start, value.size()};
    start += value.size();
  }
  return Result<RecordBatch>(std::in_place, std::move(batch));
}

std::uint64_t RecordReader::offset() const noexcept { return impl_->offset(); }

std::string RecordReader::key() const { return make_key(impl_->path(), impl_->last_offset()); }

}  // namespace sluice
