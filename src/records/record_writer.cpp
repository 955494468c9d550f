#include <cstdio>
#include <exception>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>

#include <sluice/platform/process.hpp>
#include <sluice/records/record_reader.hpp>
#include <sluice/records/record_writer.hpp>

#include "appending.hpp"
#include "deflater.hpp"
#include "file.hpp"
#include "framing.hpp"

namespace sluice {
namespace {

RecordWriterOptions checked(const RecordWriterOptions& options) {
  if (options.level >= Z_NO_COMPRESSION && options.level <= Z_BEST_COMPRESSION) return options;
  throw std::invalid_argument("the compression level must be from 0 to 9, not " +
                              std::to_string(options.level));
}

bool has_content(const std::filesystem::path& path) {
  return is_regular_file(path) && file_size(path) > 0;
}

/// No reader gets past damage, so records that were added after it would be lost.
void require_intact(const std::filesystem::path& path, Compression compression) {
  RecordReader reader(path, {compression, std::numeric_limits<std::size_t>::max()});
  try {
    while (reader.next()) continue;
  } catch (const DataLoss& loss) {
    throw DataLoss(loss.path(), loss.offset(), "cannot append: " + loss.cause());
  }
}

template <class Number>
std::string_view bytes_of(const Number& number) noexcept {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

}  // namespace

class RecordWriter::Impl {
 public:
  /// All that can be refused or allocated comes before the file is touched.
  Impl(const std::filesystem::path& path, const RecordWriterOptions& options) {
    pending_.reserve(detail::kWriteBytes + detail::kChecksumBytes);
    const bool extends = options.append && has_content(path);
    if (extends) require_intact(path, options.compression);
    std::optional<detail::StreamEnd> continued;
    if (options.compression != Compression::none) {
      if (extends) continued = detail::stream_to_continue(path, options.compression);
      deflater_ = std::make_unique<detail::Deflater>(options, continued);
    }
    file_.emplace(path, options.append ? detail::File::Mode::append : detail::File::Mode::replace);
    if (continued) detail::reopen_stream(path, *continued);
    complete_as_it_is_ = extends && !continued;
  }

  ~Impl() {
    if (error_) return;                                   // The caller has had it.
    if (last_used_at_ != platform::fork_depth()) return;  // The parent will write the same.
    try {
      close();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "sluice::RecordWriter lost records: %s\n", error.what());
    }
  }

  void write(std::string_view record) {
    attempt([&] {
      complete_as_it_is_ = false;
      const std::uint64_t length = record.size();
      append_with_checksum(bytes_of(length));
      append_with_checksum(record);
    });
  }

  void flush() {
    attempt([&] { drain(Z_SYNC_FLUSH); });
  }

  void close() {
    if (closed_) return;
    attempt([&] {
      drain(Z_FINISH);
      file_->close();
    });
    closed_ = true;
  }

 private:
  /// After a failure the file has a gap, so nothing more may be written to it.
  void attempt(auto step) {
    if (error_) std::rethrow_exception(error_);
    if (closed_) throw std::logic_error("the RecordWriter for " + file_->path() + " is closed");
    last_used_at_ = platform::fork_depth();
    try {
      step();
    } catch (...) {
      error_ = std::current_exception();
      throw;
    }
  }

  void append_with_checksum(std::string_view bytes) {
    if (pending_.size() + bytes.size() > detail::kWriteBytes) drain(Z_NO_FLUSH);
    if (bytes.size() > detail::kWriteBytes) {
      emit(bytes, Z_NO_FLUSH);
    } else {
      pending_ += bytes;
    }
    pending_ += bytes_of(detail::masked_crc(bytes));
  }

  void drain(int flush) {
    if (complete_as_it_is_) return;
    emit(pending_, flush);
    pending_.clear();
  }

  void emit(std::string_view bytes, int flush) {
    if (deflater_) {
      deflater_->write(bytes, flush, *file_);
    } else {
      file_->write(bytes);
    }
  }

  std::unique_ptr<detail::Deflater> deflater_;  // Null for a plain file.
  std::optional<detail::File> file_;
  std::string pending_;
  std::exception_ptr error_;
  bool complete_as_it_is_ = false;  // Nothing was appended, so no empty stream is added either.
  unsigned last_used_at_ = platform::fork_depth();
  bool closed_ = false;
};

RecordWriter::RecordWriter(const std::filesystem::path& path, RecordWriterOptions options)
    : impl_(std::make_unique<Impl>(path, checked(options))) {}
RecordWriter::RecordWriter(RecordWriter&&) noexcept = default;
RecordWriter& RecordWriter::operator=(RecordWriter&&) noexcept = default;
RecordWriter::~RecordWriter() = default;

void RecordWriter::write(std::string_view record) { impl_->write(record); }
void RecordWriter::flush() { impl_->flush(); }
void RecordWriter::close() { impl_->close(); }

}  // namespace sluice
