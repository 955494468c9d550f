#pragma once

// What the record tests share: a temporary folder, and whole files in and out of it.

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <sluice/records/record_reader.hpp>
#include <sluice/records/record_writer.hpp>

namespace sluice::testing {

using Strings = std::vector<std::string>;

inline constexpr std::array kCompressions{Compression::none, Compression::gzip, Compression::zlib};

inline Strings strings_of(const RecordBatch& batch) { return {batch.begin(), batch.end()}; }

/// A fresh folder, removed with all that is in it.
class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "sluice-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] std::string path(const std::string& name) const { return path_ + "/" + name; }

  /// These write a file and return its path.
  std::string put(const std::string& name, std::string_view bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }
  std::string put_records(const std::string& name, const Strings& records,
                          Compression compression = Compression::none) const {
    RecordWriter writer(path(name), {.compression = compression});
    for (const std::string& record : records) writer.write(record);
    writer.close();
    return path(name);
  }

 private:
  std::string path_;
};

inline std::string content_of(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

/// All that a file gives.
struct Reading {
  Strings records;
  std::optional<DataLoss> loss;
  std::uint64_t end_offset = 0;
};

inline Reading read_all(const std::string& path, const RecordReaderOptions& options = {}) {
  Reading reading;
  RecordReader reader(path, options);
  try {
    while (const auto record = reader.next()) reading.records.emplace_back(*record);
  } catch (const DataLoss& loss) {
    reading.loss = loss;
  }
  reading.end_offset = reader.offset();
  return reading;
}

}  // namespace sluice::testing
