#include <algorithm>
#include <string>

#include <sluice/records/decode_raw.hpp>

namespace sluice::detail {

void copy_raw(std::string_view bytes, std::span<std::byte> values, std::size_t width,
              std::endian order) {
  if (bytes.size() != values.size()) {
    throw ParseError("decode_raw: there are " + std::to_string(bytes.size()) + " bytes, not " +
                     std::to_string(values.size()));
  }
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size());
  if (order == std::endian::native) return;
  for (; !values.empty(); values = values.subspan(width)) std::ranges::reverse(values.first(width));
}

std::size_t raw_count(std::string_view bytes, std::size_t width) {
  if (bytes.size() % width != 0) {
    throw ParseError("decode_raw: " + std::to_string(bytes.size()) +
                     " bytes are not a whole number of " + std::to_string(width) + "-byte values");
  }
  return bytes.size() / width;
}

void throw_unequal_lengths(std::size_t index, std::size_t found, std::size_t first) {
  throw ParseError("decode_raw: string " + std::to_string(index) + " has " + std::to_string(found) +
                   " bytes, but string 0 has " + std::to_string(first));
}

}  // namespace sluice::detail
