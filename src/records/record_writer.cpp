#include <cstdio>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <string>

#include <sluice/exception_types.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/platform/process.hpp>
#include <sluice/records/record_writer.hpp>

#include "fork_hook.hpp"
#include "output_stream.hpp"

namespace sluice {
namespace {

RecordWriterOptions checked(const RecordWriterOptions& options) {
  if (options.level >= Z_NO_COMPRESSION && options.level <= Z_BEST_COMPRESSION) return options;
  throw std::invalid_argument("the compression level must be from 0 to 9, not " +
                              std::to_string(options.level));
}

}  // namespace

// Either process may leave a fork() without destroying the writer, as the parent does in daemon().
// So a fork flushes it. The process that used it last completes the file or, if that one has left,
// the last to destroy it.
class RecordWriter::Impl {
 public:
  Impl(const std::filesystem::path& path, const RecordWriterOptions& options)
      : max_record_bytes_(options.max_record_bytes), output_(path, options) {}

  ~Impl() {
    std::unique_lock lock(mutex_, std::defer_lock);
    const bool is_inherited = fork_depth_at_last_use_ != platform::fork_depth();
    if (!is_inherited) {
      lock.lock();
    } else if (!lock.try_lock()) {
      return;  // A thread of the parent was in a call.
    }
    if (closed_ || error_was_thrown_) return;
    try {
      if (is_inherited && (error_ || output_.is_complete() || !output_.file().reclaim())) return;
      attempt([&] { output_.close(); });
    } catch (const std::exception& error) {
      std::fprintf(stderr, "sluice::RecordWriter lost records: %s\n", error.what());
    }
  }

  void write(std::string_view record) {
    if (record.size() > max_record_bytes_) {
      throw std::length_error("a record of " + std::to_string(record.size()) +
                              " bytes is over the limit of " + std::to_string(max_record_bytes_) +
                              " (max_record_bytes, which its readers must raise too)");
    }
    const std::scoped_lock lock(mutex_);
    attempt([&] { output_.write(record); });
  }

  void flush() {
    const std::scoped_lock lock(mutex_);
    attempt([&] { output_.flush(); });
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    if (closed_) return;
    attempt([&] { output_.close(); });
    closed_ = true;
  }

 private:
  /// After a failure the file has a gap, so nothing more may be written to it.
  void attempt(auto step) {
    if (closed_) throw std::logic_error("the RecordWriter for " + output_.path() + " is closed");
    fork_depth_at_last_use_ = platform::fork_depth();
    keep_error_of(step);
    if (!error_) return;
    error_was_thrown_ = true;
    std::rethrow_exception(error_);
  }

  void keep_error_of(auto step) {
    if (error_) return;
    if (forked_.load(std::memory_order_relaxed)) output_.note_fork();
    error_ = detail::exception_from(step);
  }

  void before_fork() {
    forked_.store(true, std::memory_order_relaxed);
    const std::unique_lock lock(mutex_, std::try_to_lock);  // Its thread may wait for a pipe.
    if (lock && !closed_ && fork_depth_at_last_use_ == platform::fork_depth()) {
      keep_error_of([&] { output_.flush(); });
    }
  }

  const std::size_t max_record_bytes_;
  platform::Atomic<bool> forked_{false};
  platform::Mutex mutex_;  // Orders the owner's calls with another thread's fork().
  detail::OutputStream output_;
  std::exception_ptr error_;
  bool error_was_thrown_ = false;
  bool closed_ = false;
  unsigned fork_depth_at_last_use_ = platform::fork_depth();
  detail::ForkHook fork_hook_{[this] { before_fork(); }};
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
