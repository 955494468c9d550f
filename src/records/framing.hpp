#pragma once

// A record on disk, all numbers little-endian:
//
//   [ length: 8 | checksum of length: 4 | payload: length | checksum of payload: 4 ]
//    \______________ header ___________/                   \_______ footer _______/

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string_view>

#include <isa-l/crc.h>

namespace sluice::detail {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they are");

inline constexpr std::size_t kLengthBytes = 8;
inline constexpr std::size_t kChecksumBytes = 4;
inline constexpr std::size_t kHeaderBytes = kLengthBytes + kChecksumBytes;
inline constexpr std::size_t kFramingBytes = kHeaderBytes + kChecksumBytes;

/// A boundary between records, and the checksum of the record before it.
struct RecordBoundary {
  std::uint64_t offset = 0;
  std::uint32_t checksum = 0;

  friend bool operator==(const RecordBoundary&, const RecordBoundary&) = default;
};

/// CRC-32C, rotated and offset as the format demands.
[[nodiscard]] inline std::uint32_t masked_crc(std::string_view bytes) noexcept {
  std::uint32_t crc = ~0U;
  while (!bytes.empty()) {
    const std::size_t count = std::min<std::size_t>(bytes.size(), std::numeric_limits<int>::max());
    // ISA-L only reads, but does not say const.
    auto* const data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
    crc = crc32_iscsi(data, static_cast<int>(count), crc);
    bytes.remove_prefix(count);
  }
  return std::rotr(~crc, 15) + 0xa282ead8U;
}

template <class Number>
[[nodiscard]] Number load(std::string_view bytes) noexcept {
  Number number{};
  std::memcpy(&number, &bytes.front(), sizeof number);
  return number;
}

/// Whether the first `count` of `bytes` are followed by their checksum.
[[nodiscard]] inline bool checksum_follows(std::string_view bytes, std::size_t count) noexcept {
  return masked_crc(bytes.substr(0, count)) == load<std::uint32_t>(bytes.substr(count));
}

/// The length in the header that `bytes` start with, if there is a whole and intact one.
[[nodiscard]] inline std::optional<std::uint64_t> decode_header(std::string_view bytes) noexcept {
  if (bytes.size() < kHeaderBytes || !checksum_follows(bytes, kLengthBytes)) return std::nullopt;
  return load<std::uint64_t>(bytes);
}

}  // namespace sluice::detail
