#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <sys/types.h>

#include <sluice/records/detail/read_wait.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// How much is gathered for one write.
inline constexpr std::size_t kWriteBytes = std::size_t{128} << 10;

/// A read throws this when its wait ends, having read nothing. The public call returns `status`.
struct Interrupted {
  Status status;
};

/// An open file or pipe, unbuffered. Every failure is a filesystem_error that names it.
class File {
 public:
  enum class Mode {
    read,   ///< Does not wait for a pipe's writer; the first read does.
    write,  ///< Creates it, or writes at its end. A file that has a writer already is refused.
  };
  static constexpr std::size_t kFirstBytes = 12;

  File(const std::filesystem::path& path, Mode mode);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Reads what is there, up to the size of `room`. 0 is the end, for now. Throws Interrupted if a
  /// pipe or device stays idle for too long.
  [[nodiscard]] std::size_t read_some(std::span<char> room, const ReadWait& limit = {});

  /// Returns the first few bytes, or all there are, without consuming them. Call it first.
  [[nodiscard]] std::string_view peek_first_bytes(const ReadWait& limit);
  /// The first few bytes that were read. They are kept because a pipe cannot give them again.
  [[nodiscard]] std::string_view first_bytes() const noexcept { return first_bytes_; }

  /// The size right now; a pipe has none.
  [[nodiscard]] std::optional<std::uint64_t> size() const;

  /// Whether its path names another regular file by now.
  [[nodiscard]] bool was_replaced() const;

  void seek(std::uint64_t position);

  // Writing.

  void write(std::string_view bytes);
  /// Empties a regular file. Leaves a pipe or a device as it is.
  void clear();

  /// Whether another process, which shares this writer through fork(), has written to it.
  [[nodiscard]] bool was_written_by_another() const { return size().value_or(end_) != end_; }
  /// After a fork(), closes the inherited descriptor and opens the file anew. Returns true if no
  /// other process still has the writer, or has written to it.
  [[nodiscard]] bool reclaim();

  /// Gives it the permissions of `original` and, where the system allows, its owner.
  void copy_access_from(const File& original);
  /// Takes the place and the name of `original` in one step, once all that was written is on the
  /// disk.
  void replace(File& original);
  /// The canonical path of a writer's file.
  [[nodiscard]] const std::filesystem::path& location() const noexcept { return location_; }

  /// Some file systems report a failed write only here.
  void close();

  [[nodiscard]] const std::string& path() const noexcept { return path_; }

 private:
  [[nodiscard]] std::size_t read_from_system(std::span<char> room, const ReadWait& limit);
  [[nodiscard]] bool try_lock();
  void unlock() noexcept;
  void await_input(const ReadWait& limit) const;
  [[noreturn]] void fail(const char* action) const;

  struct OwnedFd {
    OwnedFd() = default;
    OwnedFd(const OwnedFd&) = delete;
    OwnedFd& operator=(const OwnedFd&) = delete;
    ~OwnedFd() { reset(); }
    void reset(int other = -1) noexcept;

    int number = -1;
  };

  std::string path_;
  OwnedFd descriptor_;

  bool may_block_ = false;                 // A pipe or a device that is being read.
  std::optional<std::uint64_t> position_;  // For pread(), as fork() shares the file offset.
  std::string first_bytes_;
  std::size_t peeked_ = 0;  // How many bytes at the end of `first_bytes_` are yet to be consumed.

  std::filesystem::path location_;
  std::uint64_t end_ = 0;  // The size that this writer has left.
  pid_t locked_by_ = 0;
};

}  // namespace sluice::detail
