#pragma once

#include <string_view>

#include <sluice/platform/compiler.hpp>

namespace sluice {

/// How a whole record file is compressed.
enum class Compression {
  none,  ///< Not at all.
  gzip,  ///< RFC 1952: TensorFlow's "GZIP".
  zlib   ///< RFC 1950: TensorFlow's "ZLIB".
};

/// "none", "gzip" or "zlib".
[[nodiscard]] SLUICE_API std::string_view to_string(Compression compression) noexcept;

/// The Compression that has this name. It ignores case, and TensorFlow's "GZIP", "ZLIB" and "" work
/// too. Throws std::invalid_argument for any other name.
[[nodiscard]] SLUICE_API Compression parse_compression(std::string_view name);

}  // namespace sluice
