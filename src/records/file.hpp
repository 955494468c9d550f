#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <sluice/records/detail/until.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// How much is gathered for one write.
inline constexpr std::size_t kWriteBytes = std::size_t{128} << 10;

/// Thrown by a read that gave up waiting, up to the call that returns `status`. Nothing was read.
struct Interrupted {
  Status status;
};

/// An open file or pipe, unbuffered. Every failure is a filesystem_error that names it.
class File {
 public:
  enum class Mode {
    read,     ///< Does not wait for a pipe's writer; the first read does.
    replace,  ///< Creates or empties it.
    append,   ///< Creates it, or writes at its end.
    update,   ///< Reads and writes one that is there.
  };
  static constexpr std::size_t kFirstBytes = 12;

  File(const std::filesystem::path& path, Mode mode);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Reads what is there, up to the size of `room`. 0 is the end, for now. Throws Interrupted if a
  /// pipe or device stays idle for too long.
  [[nodiscard]] std::size_t read_some(std::span<char> room, const Until& until = {});

  /// The first few bytes that were read. They are kept because a pipe cannot give them again.
  [[nodiscard]] std::string_view first_bytes() const noexcept { return first_bytes_; }

  /// The size right now; a pipe has none.
  [[nodiscard]] std::optional<std::uint64_t> size() const;

  void seek(std::uint64_t position);
  void write(std::string_view bytes);

  /// Some file systems report a failed write only here.
  void close();

  [[nodiscard]] const std::string& path() const noexcept { return path_; }

 private:
  void await_input(const Until& until) const;
  [[noreturn]] void fail(const char* action) const;

  std::string path_;
  int descriptor_;
  bool may_idle_ = false;                  // A pipe or a device that is being read.
  std::optional<std::uint64_t> position_;  // A reader's own: fork() shares the descriptor's.
  std::string first_bytes_;
};

}  // namespace sluice::detail
