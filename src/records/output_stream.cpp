#include "output_stream.hpp"

#include <array>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <utility>

#include <unistd.h>

#include <sluice/records/record_reader.hpp>

#include "framing.hpp"

namespace sluice::detail {
namespace {

template <class Number>
std::string_view bytes_of(const Number& number) noexcept {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// TensorFlow reads one zlib stream. It reads on after a gzip stream, unless that ends without
/// giving a byte: an empty one, or one whose last bytes, which hold no data, spill into its next
/// buffer.
bool tensorflow_reads_past_the_end(const File& file, Compression compression) {
  if (compression != Compression::gzip) return compression == Compression::none;
  constexpr std::uint64_t kItsBuffer = std::uint64_t{256} << 10;
  constexpr std::uint64_t kLongestEnding = 32;  // A flush, an empty last block and the trailer.
  const std::uint64_t size = *file.size();
  if (size >= kItsBuffer && size % kItsBuffer <= kLongestEnding) return false;

  std::array<char, 4> last_length{};  // Of what the last stream holds; its trailer ends with it.
  File reading(file.path(), File::Mode::read);
  reading.seek(size - std::min<std::uint64_t>(size, last_length.size()));
  static_cast<void>(reading.read_some(last_length));
  return last_length != std::array<char, 4>{};
}

}  // namespace

OutputStream::Copy::Copy(const File& original) : made_by(::getpid()) {
  // The original's lock covers this name, so whatever has it was left by a writer that was killed.
  std::filesystem::path path = original.location();
  path.replace_filename("." + path.filename().string() + ".appending");
  std::filesystem::remove(path);
  file = std::make_unique<File>(path, File::Mode::write);
}

OutputStream::Copy::~Copy() {
  if (file && made_by == ::getpid()) ::unlink(file->path().c_str());
}

OutputStream::OutputStream(const std::filesystem::path& path, const RecordWriterOptions& options) {
  buffer_.reserve(kWriteBytes + kChecksumBytes);
  if (options.compression != Compression::none) {
    deflater_ = std::make_unique<Deflater>(options.compression, options.level);
  }
  file_ = std::make_unique<File>(path, File::Mode::write);
  if (options.append && file_->size().value_or(0) != 0) {
    prepare_append(options.compression);
  } else {
    file_->clear();
    needs_trailer_ = deflater_ != nullptr;
  }
}

/// Reads the file through, once. No reader gets past damage, so records after it would be lost.
void OutputStream::prepare_append(Compression compression) {
  if (!tensorflow_reads_past_the_end(*file_, compression)) {  // OUTPUT1
    copy_.emplace(*file_).file->copy_access_from(*file_);
  }
  RecordReader reader(path(), {compression, std::numeric_limits<std::size_t>::max()});
  try {
    while (const std::optional<std::string_view> record = reader.next()) {
      if (copy_) frame(*record);
    }
  } catch (const DataLoss& loss) {
    throw DataLoss(loss.path(), loss.offset(), "cannot append: " + loss.cause());
  }
}

void OutputStream::write(std::string_view record) {
  has_unflushed_ = true;
  needs_trailer_ = deflater_ != nullptr;
  frame(record);
}

void OutputStream::flush() {
  if (has_unflushed_) drain(Z_SYNC_FLUSH);
}

void OutputStream::close() {
  // After a fork(), the process that went on writing ends the stream.
  const bool was_handed_on = forked_ && !has_unflushed_ && file().was_written_by_another();
  if (!is_complete() && !was_handed_on) drain(Z_FINISH);  // OUTPUT2
  copy_.reset();
  file_->close();
}

void OutputStream::frame(std::string_view record) {
  const std::uint64_t length = record.size();
  add_with_checksum(bytes_of(length));
  add_with_checksum(record);
}

void OutputStream::add_with_checksum(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kWriteBytes) {
    emit(buffer_, Z_NO_FLUSH);
    buffer_.clear();
  }
  if (bytes.size() > kWriteBytes) {
    emit(bytes, Z_NO_FLUSH);
  } else {
    buffer_ += bytes;
  }
  buffer_ += bytes_of(masked_crc(bytes));
}

void OutputStream::drain(int flush) {
  emit(buffer_, flush);
  buffer_.clear();
  has_unflushed_ = false;
  if (!copy_) return;
  copy_->file->replace(*file_);
  file_ = std::move(copy_->file);
  copy_.reset();
}

void OutputStream::emit(std::string_view bytes, int flush) {
  if (forked_ && file().was_written_by_another()) {
    throw std::logic_error("since fork(), another process has gone on with the RecordWriter for " +
                           path());
  }
  if (deflater_) {
    deflater_->write(bytes, flush, file());
  } else {
    file().write(bytes);
  }
}

}  // namespace sluice::detail
