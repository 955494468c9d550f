#include <algorithm>
#include <exception>
#include <limits>
#include <utility>

#include <sluice/records/record_reader.hpp>

#include "framing.hpp"
#include "input_stream.hpp"

namespace sluice {
namespace {

using detail::Damage;
using detail::kFramingBytes;
using detail::kHeaderBytes;

std::string make_key(const std::string& path, std::uint64_t offset) {
  const std::string number = std::to_string(offset);
  std::string key;
  key.reserve(path.size() + 1 + number.size());
  key.append(path).append(1, ':').append(number);
  return key;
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

class RecordReader::Impl {
 public:
  Impl(const std::filesystem::path& path, RecordReaderOptions options)
      : options_(std::move(options)), input_(path, options_.compression) {
    options_.max_record_bytes = std::min(options_.max_record_bytes,
                                         std::numeric_limits<std::size_t>::max() - kFramingBytes);
  }

  std::optional<std::string_view> next() {
    if (const auto record = next_before_error()) return record;
    raise_error();
    return std::nullopt;
  }

  /// Nothing at the end or at an error, which is kept for raise_error().
  std::optional<std::string_view> next_before_error() {
    if (error_ || skipped_) return std::nullopt;
    try {
      return read_record();
    } catch (const Damage& damage) {
      error_ = std::make_exception_ptr(DataLoss(path(), offset(), explain(damage)));
    } catch (...) {
      error_ = std::current_exception();
    }
    return std::nullopt;
  }

  void raise_error() {
    if (!error_) return;
    try {
      std::rethrow_exception(error_);
    } catch (const DataLoss& loss) {
      if (!options_.on_data_loss) throw;
      options_.on_data_loss(loss);
      skipped_ = true;
    }
    error_ = nullptr;
  }

  [[nodiscard]] const std::string& path() const noexcept { return input_.file().path(); }
  [[nodiscard]] std::uint64_t offset() const noexcept { return input_.offset(); }
  [[nodiscard]] std::uint64_t last_offset() const noexcept { return last_offset_; }

 private:
  std::optional<std::string_view> read_record() {
    const std::string_view header = input_.peek(kHeaderBytes);
    if (header.empty()) return std::nullopt;
    const std::size_t length = checked_length(header);

    const std::size_t framed = length + kFramingBytes;
    if (!input_.may_hold(framed) || input_.peek(framed).size() < framed) {
      throw Damage("the file ends inside a record of " + std::to_string(length) + " bytes");
    }
    const std::string_view body = input_.peek(framed).substr(kHeaderBytes);
    if (!detail::checksum_follows(body, length)) throw Damage("the record's checksum is wrong");

    last_offset_ = offset();
    input_.skip(framed);
    return body.substr(0, length);
  }

  [[nodiscard]] std::size_t checked_length(std::string_view header) const {
    if (header.size() < kHeaderBytes) throw Damage("the file ends inside a record's header");
    const std::optional<std::uint64_t> length = detail::decode_header(header);
    if (!length) {
      throw Damage(offset() == 0 ? "not a TFRecord file, or its first header is damaged"
                                 : "the checksum of the record's length is wrong");
    }
    if (*length > options_.max_record_bytes) {
      throw Damage("a record of " + std::to_string(*length) + " bytes is over the limit of " +
                   std::to_string(options_.max_record_bytes) + " (max_record_bytes)");
    }
    return *length;
  }

  /// A file that fails at once has more often the wrong setting than damage.
  [[nodiscard]] std::string explain(const Damage& damage) const {
    if (offset() != 0) return damage.what();
    const auto apparent = apparent_compression(input_.file().first_bytes());
    if (!apparent || apparent == options_.compression) return damage.what();
    return "wrong compression setting: it is " + std::string(to_string(options_.compression)) +
           ", but the file looks like it needs " + std::string(to_string(*apparent));
  }

  RecordReaderOptions options_;
  detail::InputStream input_;
  std::uint64_t last_offset_ = 0;
  std::exception_ptr error_;
  bool skipped_ = false;  // The error went to `on_data_loss`, and the file counts as ended.
};

RecordReader::RecordReader(const std::filesystem::path& path, RecordReaderOptions options)
    : impl_(std::make_unique<Impl>(path, std::move(options))) {}
RecordReader::RecordReader(RecordReader&&) noexcept = default;
RecordReader& RecordReader::operator=(RecordReader&&) noexcept = default;
RecordReader::~RecordReader() = default;

std::optional<std::string_view> RecordReader::next() { return impl_->next(); }

RecordBatch RecordReader::read_up_to(std::size_t count) {
  RecordBatch batch;
  batch.path_ = impl_->path();
  batch.offset_ = offset();

  std::vector<std::size_t> lengths;
  while (lengths.size() < count) {
    const auto record = lengths.empty() ? next() : impl_->next_before_error();
    if (!record) break;
    if (lengths.empty()) {
      // Records tend to be alike, but `count` may stand for "all", so the guess is bounded.
      constexpr std::size_t kLargestGuess = std::size_t{1} << 20;
      const std::size_t each = record->size() + kFramingBytes;
      batch.bytes_.reserve(std::min(count, kLargestGuess / each) * each);
    }
    batch.bytes_.insert(batch.bytes_.end(), record->begin(), record->end());
    lengths.push_back(record->size());
  }

  batch.values_.reserve(lengths.size());
  for (const char* start = batch.bytes_.data(); const std::size_t length : lengths) {
    batch.values_.emplace_back(start, length);
    start += length;
  }
  return batch;
}

std::uint64_t RecordReader::offset() const noexcept { return impl_->offset(); }

std::string RecordReader::key() const { return make_key(impl_->path(), impl_->last_offset()); }

}  // namespace sluice
