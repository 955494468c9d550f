#pragma once

// What bad input throws. A file that cannot be opened, read or written throws
// std::filesystem::filesystem_error instead.

#include <cstdint>
#include <stdexcept>
#include <string>

#include <sluice/platform/compiler.hpp>

namespace sluice {

/// A record file is damaged, cut short or in another format. `what()` is "PATH:OFFSET: CAUSE".
class SLUICE_API DataLoss : public std::runtime_error {
 public:
  /// Takes the three parts of the message.
  DataLoss(std::string path, std::uint64_t offset, std::string cause);

  /// The file.
  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  /// Where the first unreadable record starts, in uncompressed bytes. All before it was delivered.
  [[nodiscard]] std::uint64_t offset() const noexcept { return offset_; }
  /// What is wrong with it.
  [[nodiscard]] const std::string& cause() const noexcept { return cause_; }

 private:
  std::string path_;
  std::uint64_t offset_;
  std::string cause_;
};

/// A record is not an Example or SequenceExample, or does not hold what was asked of it. `what()`
/// names the feature, and the record where that is known.
class SLUICE_API ParseError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace sluice
