// Reads the values of a feature, and the steps of a feature list.

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>

#include <sluice/records/detail/encoded_feature.hpp>
#include <sluice/records/errors.hpp>

#include "example_schema.hpp"
#include "wire.hpp"

namespace sluice {
namespace detail {
namespace {

/// As "'NAME'", with control characters escaped: a name may come from a file.
std::string quoted_name(std::string_view name) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string text = "'";
  for (const char letter : name) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f) {
      text += {'\\', 'x', kHex[code / 16], kHex[code % 16]};
    } else {
      text += letter;
    }
  }
  return text + "'";
}

std::string describe_list(std::string_view name) { return "feature list " + quoted_name(name); }

std::string describe_feature(const EncodedFeature& feature) {
  if (!feature.step) return "feature " + quoted_name(feature.name);
  return "step " + std::to_string(*feature.step) + " of " + describe_list(feature.name);
}

FeatureKind kind_of_field(const Field& list) noexcept {
  if (list.is(field::kBytesList)) return FeatureKind::bytes;
  if (list.is(field::kFloatList)) return FeatureKind::float32;
  if (list.is(field::kInt64List)) return FeatureKind::int64;
  return FeatureKind::none;
}

/// Calls `visit(kind, list)` for each list of the feature. Nearly always there is just one.
void for_each_list(const EncodedFeature& feature, auto visit) {
  const auto visit_lists = [&](std::string_view message) {
    for_each_field(message, [&](const Field& list) {
      const FeatureKind kind = kind_of_field(list);
      if (kind != FeatureKind::none) visit(kind, list.bytes);
    });
  };
  try {
    if (feature.step) {
      visit_lists(feature.bytes);
    } else {
      for_each_in_field(feature.bytes, field::kEntryValue, visit_lists);
    }
  } catch (const protozero::exception&) {
    throw ParseError(describe_feature(feature) + " is malformed");
  }
}

template <class T>
constexpr FeatureKind kKindOf = std::same_as<T, std::int64_t> ? FeatureKind::int64
                                : std::same_as<T, float>      ? FeatureKind::float32
                                                              : FeatureKind::bytes;

/// Calls `visit(value)` for a value, or a packed run of them. False if `values` is neither.
template <class T>
bool decode_field(const Field& values, auto& visit) {
  const bool delimited = values.wire == WireType::delimited;
  if constexpr (std::same_as<T, std::int64_t>) {
    if (!delimited && values.wire != WireType::varint) return false;
    if (!delimited) visit(static_cast<T>(values.varint));
    for (WireReader run(values.bytes); !run.at_end();) visit(static_cast<T>(run.take_varint()));
  } else if constexpr (std::same_as<T, float>) {
    if (!delimited && values.wire != WireType::fixed32) return false;
    for (WireReader run(values.bytes); !run.at_end();) {
      float value = 0;
      std::memcpy(&value, run.take_bytes(sizeof value).data(), sizeof value);
      visit(value);
    }
  } else {
    if (!delimited) return false;
    visit(values.bytes);
  }
  return true;
}

/// Values of another wire type are unknown fields. A list with only those is of some other schema.
template <class T>
void decode_list(std::string_view list, auto& visit) {
  bool has_known = false;
  bool has_unknown = false;
  for_each_field(list, [&](const Field& values) {
    if (values.number != field::kValue) return;
    (decode_field<T>(values, visit) ? has_known : has_unknown) = true;
  });
  if (has_unknown && !has_known) throw protozero::unknown_pbf_wire_type_exception();
}

template <class T>
void for_each_value(const EncodedFeature& feature, auto visit) {
  if (feature.kind != FeatureKind::none && feature.kind != kKindOf<T>) {
    throw ParseError(describe_feature(feature) + " holds " + std::string(to_string(feature.kind)) +
                     ", not " + std::string(to_string(kKindOf<T>)));
  }
  std::size_t lists = 0;
  for_each_list(feature, [&](FeatureKind /*kind*/, std::string_view list) {
    if (lists++ >= feature.replaced_lists) decode_list<T>(list, visit);
  });
}

std::string counted(std::size_t count, const char* noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

/// Throws unless there are `count` values. Stores as many of them as `room` takes.
template <class T>
void read_exactly(const EncodedFeature& feature, std::size_t count, std::span<T> room) {
  if (feature.kind == FeatureKind::none && !feature.step) {
    throw ParseError(describe_feature(feature) + " is missing, and has no default");
  }
  std::size_t found = 0;
  for_each_value<T>(feature, [&](auto value) {
    if (found < room.size()) room[found] = value;
    ++found;
  });
  if (found != count) {
    throw ParseError(describe_feature(feature) + " has " + counted(found, "value") + ", not " +
                     std::to_string(count));
  }
}

}  // namespace

void find_kind(EncodedFeature& feature) {
  std::size_t lists = 0;
  for_each_list(feature, [&](FeatureKind kind, std::string_view /*list*/) {
    if (kind != feature.kind) feature.replaced_lists = lists;
    feature.kind = kind;
    ++lists;
  });
}

std::size_t for_each_step(const EncodedFeatureList& list,
                          FunctionRef<void(const EncodedFeature&)> visit) {
  std::size_t steps = 0;
  try {
    for_each_in_field(list.entry.value_or(""), field::kEntryValue, [&](std::string_view message) {
      for_each_in_field(message, field::kStep, [&](std::string_view bytes) {
        EncodedFeature step{.name = list.name, .bytes = bytes, .step = steps++};
        find_kind(step);
        visit(step);
      });
    });
  } catch (const protozero::exception&) {
    throw ParseError(describe_list(list.name) + " is malformed");
  }
  return steps;
}

void throw_missing(const EncodedFeatureList& list) {
  throw ParseError(describe_list(list.name) + " is missing, and allow_missing is not set");
}

template <class T>
T only_value(const EncodedFeature& feature) {
  T value{};
  read_exactly(feature, 1, std::span(&value, 1));
  return value;
}

template <class T>
void append_exactly(const EncodedFeature& feature, std::size_t count, std::vector<T>& values) {
  const std::size_t room = std::min(count, feature.bytes.size());  // No value is under a byte.
  values.resize(values.size() + room);
  read_exactly(feature, count, std::span(values).last(room));
}

template <class T>
void append_values(const EncodedFeature& feature, std::vector<T>& values) {
  for_each_value<T>(feature, [&](auto value) { values.emplace_back(value); });
}

template std::int64_t only_value(const EncodedFeature&);
template float only_value(const EncodedFeature&);
template std::string only_value(const EncodedFeature&);
template std::string_view only_value(const EncodedFeature&);
template void append_exactly(const EncodedFeature&, std::size_t, std::vector<std::int64_t>&);
template void append_exactly(const EncodedFeature&, std::size_t, std::vector<float>&);
template void append_exactly(const EncodedFeature&, std::size_t, std::vector<std::string>&);
template void append_exactly(const EncodedFeature&, std::size_t, std::vector<std::string_view>&);
template void append_values(const EncodedFeature&, std::vector<std::int64_t>&);
template void append_values(const EncodedFeature&, std::vector<float>&);
template void append_values(const EncodedFeature&, std::vector<std::string>&);
template void append_values(const EncodedFeature&, std::vector<std::string_view>&);

std::string_view raw_bytes(const EncodedFeature& feature, const Shape& shape, std::size_t width) {
  const auto bytes = only_value<std::string_view>(feature);
  if (bytes.size() % width != 0 || bytes.size() / width != value_count(shape)) {
    throw ParseError(describe_feature(feature) + " has " + counted(bytes.size(), "byte") +
                     ", but the shape " + describe(shape) + " takes " +
                     counted(value_count(shape), "value") + " of " + counted(width, "byte"));
  }
  return bytes;
}

void require_default_fits(std::string_view name, std::size_t default_size, const Shape& shape) {
  if (default_size != value_count(shape)) {
    throw std::invalid_argument("the default of feature " + quoted_name(name) + " has " +
                                counted(default_size, "value") + ", but the shape " +
                                describe(shape) + " takes " + std::to_string(value_count(shape)));
  }
}

}  // namespace detail

std::string_view to_string(FeatureKind kind) noexcept {
  switch (kind) {
    case FeatureKind::none: return "none";
    case FeatureKind::bytes: return "bytes";
    case FeatureKind::float32: return "float";
    case FeatureKind::int64: return "int64";
  }
  return "invalid";
}

}  // namespace sluice
