#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>

#include <sluice/records/record_writer.hpp>

#include "deflater.hpp"
#include "file.hpp"
#include "framing.hpp"

namespace sluice {
namespace {

std::unique_ptr<detail::Deflater> make_deflater(const RecordWriterOptions& options) {
  if (options.level < Z_NO_COMPRESSION || options.level > Z_BEST_COMPRESSION) {
    throw std::invalid_argument("the compression level must be from 0 to 9, not " +
                                std::to_string(options.level));
  }
  return options.compression == Compression::none ? nullptr
                                                  : std::make_unique<detail::Deflater>(options);
}

template <class Number>
std::string_view bytes_of(const Number& number) noexcept {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

}  // namespace

class RecordWriter::Impl {
 public:
  Impl(const std::filesystem::path& path, const RecordWriterOptions& options)
      : deflater_(make_deflater(options)), file_(path, detail::File::Mode::write) {}

  ~Impl() {
    if (error_) return;  // The caller has had it.
    try {
      close();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "sluice::RecordWriter lost records: %s\n", error.what());
    }
  }

  void write(std::string_view record) {
    attempt([&] {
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
      file_.close();
    });
    closed_ = true;
  }

 private:
  /// After a failure the file has a gap, so nothing more may be written to it.
  void attempt(auto step) {
    if (error_) std::rethrow_exception(error_);
    if (closed_) throw std::logic_error("the RecordWriter for " + file_.path() + " is closed");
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
    emit(pending_, flush);
    pending_.clear();
  }

  void emit(std::string_view bytes, int flush) {
    if (deflater_) {
      deflater_->write(bytes, flush, file_);
    } else {
      file_.write(bytes);
    }
  }

  std::unique_ptr<detail::Deflater> deflater_;  // Null for a plain file.
  detail::File file_;
  std::string pending_;
  std::exception_ptr error_;
  bool closed_ = false;
};

RecordWriter::RecordWriter(const std::filesystem::path& path, RecordWriterOptions options)
    : impl_(std::make_unique<Impl>(path, options)) {}
RecordWriter::RecordWriter(RecordWriter&&) noexcept = default;
RecordWriter& RecordWriter::operator=(RecordWriter&&) noexcept = default;
RecordWriter::~RecordWriter() = default;

void RecordWriter::write(std::string_view record) { impl_->write(record); }
void RecordWriter::flush() { impl_->flush(); }
void RecordWriter::close() { impl_->close(); }

}  // namespace sluice
