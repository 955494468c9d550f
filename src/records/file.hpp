#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sluice::detail {

/// How much is gathered for one write.
inline constexpr std::size_t kWriteBytes = std::size_t{128} << 10;

/// An open file or pipe, unbuffered. Every failure is a filesystem_error that names it.
class File {
 public:
  enum class Mode { read, write };
  static constexpr std::size_t kFirstBytes = 12;

  File(const std::filesystem::path& path, Mode mode);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Reads what is there, up to the size of `room`. 0 is the end.
  [[nodiscard]] std::size_t read_some(std::span<char> room);

  /// The first few bytes that were read. They are kept because a pipe cannot give them again.
  [[nodiscard]] std::string_view first_bytes() const noexcept { return first_bytes_; }

  /// The size right now; a pipe has none.
  [[nodiscard]] std::optional<std::uint64_t> size() const;

  void write(std::string_view bytes);

  /// Some file systems report a failed write only here.
  void close();

  [[nodiscard]] const std::string& path() const noexcept { return path_; }

 private:
  [[noreturn]] void fail(const char* action) const;

  std::string path_;
  int descriptor_;
  std::string first_bytes_;
};

}  // namespace sluice::detail
