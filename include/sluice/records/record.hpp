#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/platform/compiler.hpp>

namespace sluice {

/// The longest record or whole file that a reader accepts unless told otherwise: 1 GiB.
inline constexpr std::size_t kDefaultMaxRecordBytes = std::size_t{1} << 30;

/// Some bytes, and where they came from.
struct Record {
  std::string key;    ///< "path:offset" for a record, the path for a whole file.
  std::string value;  ///< The bytes.

  friend bool operator==(const Record&, const Record&) = default;
  /// The memory that it owns, for item_bytes().
  friend std::size_t owned_bytes(const Record& record) noexcept {
    return record.key.size() + record.value.size();
  }
};

/// Consecutive records of one file: a range of std::string_view that owns its bytes. They lie in
/// one block, and a key is built only when asked for, so a record costs no allocation.
class RecordBatch {
 public:
  RecordBatch() = default;
  RecordBatch(RecordBatch&&) noexcept = default;
  RecordBatch& operator=(RecordBatch&&) noexcept = default;

  /// The number of records.
  [[nodiscard]] std::size_t size() const noexcept { return values_.size(); }
  /// Whether size() is 0.
  [[nodiscard]] bool empty() const noexcept { return values_.empty(); }
  /// Iterates over the records' bytes, each a std::string_view into the batch.
  [[nodiscard]] auto begin() const noexcept { return values_.begin(); }
  /// The iterator after the last record.
  [[nodiscard]] auto end() const noexcept { return values_.end(); }
  /// One record's bytes. Unchecked: `index < size()`.
  [[nodiscard]] std::string_view operator[](std::size_t index) const { return values_[index]; }

  /// One record's key, "path:offset". Throws std::out_of_range unless `index < size()`.
  [[nodiscard]] SLUICE_API std::string key(std::size_t index) const;

  /// The memory that it owns, for item_bytes().
  friend std::size_t owned_bytes(const RecordBatch& batch) noexcept {
    return batch.bytes_.size() + batch.size() * sizeof(std::string_view);
  }

 private:
  friend class RecordReader;

  std::string path_;
  std::uint64_t offset_ = 0;  // Of the first record.
  std::vector<char> bytes_;
  std::vector<std::string_view> values_;  // Into `bytes_`, which a move leaves in place.
};

}  // namespace sluice
