#pragma once

// The wire format by hand, for the forms that the builder never writes. Contents are short.

#include <cstdint>
#include <string>
#include <vector>

namespace sluice::testing {

using Int = std::int64_t;
using Ints = std::vector<Int>;
using Floats = std::vector<float>;

inline std::string field(int tag, const std::string& content) {
  return std::string{static_cast<char>(tag << 3 | 2), static_cast<char>(content.size())} + content;
}
inline std::string varint_field(int tag, char value) {
  return {static_cast<char>(tag << 3), value};
}
inline std::string int64_list(const std::string& fields) { return field(3, fields); }
inline std::string entry(const std::string& name, const std::string& feature) {
  return field(1, field(1, name) + field(2, feature));
}
inline std::string example(const std::string& entries) { return field(1, entries); }

}  // namespace sluice::testing
