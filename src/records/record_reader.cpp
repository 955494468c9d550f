#include <algorithm>
#include <exception>
#include <limits>
#include <memory>
#include <stdexcept>
#include <utility>

#include <sluice/records/record_reader.hpp>

#include "framing.hpp"
#include "input_stream.hpp"

namespace sluice {
namespace {

using detail::Damage;
using detail::InputStream;
using detail::kChecksumBytes;
using detail::kFramingBytes;
using detail::kHeaderBytes;
using detail::ReadWait;
using detail::RecordBoundary;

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

/// The length of the next record; std::nullopt at the end of the file.
std::optional<std::uint64_t> peek_length(InputStream& input, const ReadWait& limit) {
  const std::string_view header = input.peek(kHeaderBytes, limit);
  if (header.empty()) return std::nullopt;
  if (header.size() < kHeaderBytes) throw Damage(detail::kCutHeader);
  if (const std::optional<std::uint64_t> length = detail::decode_header(header)) return length;
  throw Damage(input.offset() == 0 ? "not a TFRecord file, or its first header is damaged"
                                   : "the checksum of the record's length is wrong");
}

/// Moves `input`, and `boundary` with it, to the last boundary that is not past `offset`. Only the
/// chain of headers shows where those are: a payload can hold a record file itself.
void pass_over_records(InputStream& input, RecordBoundary& boundary, std::uint64_t offset) {
  while (boundary.offset < offset) {
    const std::optional<std::uint64_t> length = peek_length(input, {});
    const std::uint64_t room = offset - boundary.offset;
    if (!length || room < kFramingBytes || room - kFramingBytes < *length) return;
    if (!input.pass_over(kHeaderBytes + *length)) throw_cut(*length);
    const std::string_view footer = input.peek(kChecksumBytes);
    if (footer.size() < kChecksumBytes) throw_cut(*length);
    boundary = {input.offset() + kChecksumBytes, detail::load<std::uint32_t>(footer)};
    input.skip(kChecksumBytes);
  }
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
// starts at the same record: it finds the same damage again, or the bytes that have arrived since.
class RecordReader::Impl {
 public:
  Impl(const std::filesystem::path& path, RecordReaderOptions options)
      : options_(std::move(options)),
        input_(std::make_unique<InputStream>(path, options_.compression)) {
    options_.max_record_bytes = std::min(options_.max_record_bytes,
                                         std::numeric_limits<std::size_t>::max() - kFramingBytes);
    go_to_start_offset();
  }

  /// Calls `take(record)` for up to `count` records, and says `ok` if there were any. An error that
  /// follows some is left for the next read.
  Status read(std::size_t count, const ReadWait& limit, auto take) {
    if (postponed_) std::rethrow_exception(std::exchange(postponed_, nullptr));
    if (failure_) std::rethrow_exception(failure_);
    if (skipped_) return Status::closed;
    std::size_t taken = 0;
    try {
      for (; taken < count; ++taken) {
        const std::optional<std::string_view> record = peek_record(limit);
        if (!record) break;
        take(*record);
        last_offset_ = offset();
        boundary_ = {
            offset() + record->size() + kFramingBytes,
            detail::load<std::uint32_t>({record->data() + record->size(), kChecksumBytes})};
        input_->skip(record->size() + kFramingBytes);
      }
    } catch (const detail::Interrupted& interrupted) {
      if (taken == 0) return interrupted.status;
    } catch (const Damage& damage) {
      if (taken == 0) report(loss_here(damage));
    } catch (const std::filesystem::filesystem_error&) {
      failure_ = std::current_exception();
      if (taken == 0) throw;
    } catch (...) {
      if (taken == 0) throw;
      postponed_ = std::current_exception();  // Or the short batch would pass for the last one.
    }
    return taken == 0 ? Status::closed : Status::ok;
  }

  [[nodiscard]] const std::string& path() const noexcept { return input_->file().path(); }
  [[nodiscard]] std::uint64_t offset() const noexcept { return boundary_.offset; }
  [[nodiscard]] std::uint64_t last_offset() const noexcept { return last_offset_; }

 private:
  /// At the end of the file or at damage it tries once more: the file may have been repaired or
  /// replaced meanwhile.
  std::optional<std::string_view> peek_record(const ReadWait& limit) {
    try {
      const std::optional<std::string_view> record = peek_in_open_file(limit);
      if (record || !follow_replacement()) return record;
    } catch (const Damage&) {
      if (!follow_replacement() && !input_->reread()) throw;
    }
    return peek_in_open_file(limit);
  }

  /// Switches to the file that has taken this one's name, if that has the same boundary here.
  bool follow_replacement() {
    if (!input_->file().was_replaced()) return false;
    auto other = std::make_unique<InputStream>(path(), options_.compression);
    RecordBoundary reached;
    try {
      pass_over_records(*other, reached, offset());
    } catch (const Damage&) {
      return false;
    }
    if (reached == boundary_) input_ = std::move(other);
    return reached == boundary_;
  }

  std::optional<std::string_view> peek_in_open_file(const ReadWait& limit) {
    const std::optional<std::uint64_t> claimed = peek_length(*input_, limit);
    if (!claimed) return std::nullopt;
    if (*claimed > options_.max_record_bytes) {
      throw Damage("a record of " + std::to_string(*claimed) + " bytes is over the limit of " +
                   std::to_string(options_.max_record_bytes) + " (max_record_bytes)");
    }
    const auto length = static_cast<std::size_t>(*claimed);
    const std::size_t framed = length + kFramingBytes;
    if (!input_->may_hold(framed) || input_->peek(framed, limit).size() < framed) throw_cut(length);
    const std::string_view body = input_->peek(framed).substr(kHeaderBytes);
    if (!detail::checksum_follows(body, length)) throw Damage("the record's checksum is wrong");
    return body.substr(0, length);
  }

  void go_to_start_offset() {
    try {
      pass_over_records(*input_, boundary_, options_.start_offset);
      if (offset() == options_.start_offset) return;
      throw std::invalid_argument(
          "start_offset " + std::to_string(options_.start_offset) +
          " is not the start of a record: it is " +
          (peek_length(*input_, {}) ? "inside the one at " : "past the end, at ") +
          make_key(path(), offset()));
    } catch (const Damage& damage) {
      throw loss_here(damage);
    }
  }

  void report(const DataLoss& loss) {
    if (!options_.on_data_loss) throw loss;
    options_.on_data_loss(loss);
    skipped_ = true;
  }

  [[nodiscard]] DataLoss loss_here(const Damage& damage) const {
    return {path(), offset(), offset() == 0 ? explain(damage) : damage.what()};
  }

  /// A file that fails at once has more often the wrong setting than damage.
  [[nodiscard]] std::string explain(const Damage& damage) const {
    const auto apparent = detail::apparent_compression(input_->file().first_bytes());
    if (!apparent || !options_.compression || apparent == options_.compression) {
      return damage.what();
    }
    return "wrong compression setting: it is " + std::string(to_string(*options_.compression)) +
           ", but the file looks like it needs " + std::string(to_string(*apparent));
  }

  RecordReaderOptions options_;
  std::unique_ptr<InputStream> input_;
  RecordBoundary boundary_;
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

std::optional<std::string_view> RecordReader::view_record(const ReadWait& limit) {
  std::optional<std::string_view> next;
  const Status status = impl_->read(1, limit, [&](std::string_view record) { next = record; });
  if (status == Status::stopped) throw StatusError(status);
  return next;
}

Result<Record> RecordReader::copy_record(const ReadWait& limit) {
  Record copy;
  const Status status = impl_->read(1, limit, [&](std::string_view record) {
    copy = {.key = make_key(impl_->path(), offset()), .value = std::string(record)};
  });
  return status == Status::ok ? Result<Record>(std::in_place, std::move(copy))
                              : Result<Record>(status);
}

Result<RecordBatch> RecordReader::copy_batch(std::size_t count, const ReadWait& limit) {
  if (count == 0) return Result<RecordBatch>(std::in_place);
  RecordBatch batch;
  batch.path_ = impl_->path();
  batch.offset_ = offset();

  const Status status = impl_->read(count, limit, [&](std::string_view record) {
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
