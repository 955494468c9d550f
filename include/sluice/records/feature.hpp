#pragma once

// What a feature of a tf.train.Example can hold.

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include <sluice/platform/compiler.hpp>

namespace sluice {

/// Which list a feature holds.
enum class FeatureKind {
  none,     ///< No list at all.
  bytes,    ///< A BytesList.
  float32,  ///< A FloatList.
  int64     ///< An Int64List.
};

/// "none", "bytes", "float" or "int64".
[[nodiscard]] SLUICE_API std::string_view to_string(FeatureKind kind) noexcept;

/// What a feature's values are read as. A std::string_view points into the record.
template <class T>
concept FeatureValue = std::same_as<T, std::int64_t> || std::same_as<T, float> ||
                       std::same_as<T, std::string> || std::same_as<T, std::string_view>;

}  // namespace sluice
