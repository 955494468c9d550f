#pragma once

// Adding to a compressed file, in a form that TensorFlow reads to the end.

#include <cstdint>
#include <filesystem>
#include <optional>

#include <sluice/records/compression.hpp>

namespace sluice::detail {

/// What it takes to go on with the last compressed stream of a file.
struct StreamEnd {
  std::uint64_t last_block_bit = 0;  // Positions in the file.
  std::uint64_t end_bit = 0;         // Of the last block; the trailer follows.
  int window_bits = 0;
  std::uint32_t checksum = 0;  // Of the uncompressed bytes,
  std::uint32_t length = 0;    // and their number, modulo 2^32.
};

/// The stream that new records must join, or nothing if TensorFlow would read a new one after it.
/// The file must be intact. Throws std::invalid_argument if TensorFlow would read neither.
[[nodiscard]] std::optional<StreamEnd> stream_to_continue(const std::filesystem::path& path,
                                                          Compression compression);

/// Leaves the file as if its writer had flushed and not closed. Its records are readable
/// throughout.
void reopen_stream(const std::filesystem::path& path, const StreamEnd& end);

}  // namespace sluice::detail
