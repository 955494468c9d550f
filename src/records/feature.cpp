// Reads tf.train.Example by protobuf's own rules: fields come in any order, unknown ones are
// skipped, and a message that comes twice is merged.

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>

#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>

#include <sluice/records/detail/encoded_feature.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/list_features.hpp>

#include "example_schema.hpp"

namespace sluice {
namespace detail {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

/// As "feature 'NAME'", with control characters escaped: a name may come from a file.
std::string describe_feature(std::string_view name) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string text = "feature '";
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

std::string_view take_bytes(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// Calls `visit(bytes)` for each string or message in the field `tag` of `message`.
void for_each_in_field(std::string_view message, protozero::pbf_tag_type tag, auto visit) {
  pbf_reader reader(message.data(), message.size());
  while (reader.next(tag, Wire::length_delimited)) visit(take_bytes(reader));
}

/// Calls `visit(name, entry)` for each entry in the record's map of features.
void for_each_entry(std::string_view record, auto visit) {
  try {
    for_each_in_field(record, field::kFeatures, [&](std::string_view features) {
      for_each_in_field(features, field::kEntry, [&](std::string_view entry) {
        std::string_view name;
        for_each_in_field(entry, field::kKey, [&](std::string_view key) { name = key; });
        visit(name, entry);
      });
    });
  } catch (const protozero::end_of_buffer_exception&) {
    throw ParseError("the record is not a tf.train.Example: it ends inside a field");
  } catch (const protozero::exception&) {
    throw ParseError("the record is not a tf.train.Example: it is not valid protobuf");
  }
}

FeatureKind kind_of_field(const pbf_reader& feature) noexcept {
  if (!feature.has_wire_type(Wire::length_delimited)) return FeatureKind::none;
  switch (feature.tag()) {
    case field::kBytesList: return FeatureKind::bytes;
    case field::kFloatList: return FeatureKind::float32;
    case field::kInt64List: return FeatureKind::int64;
    default: return FeatureKind::none;
  }
}

/// Calls `visit(kind, list)` for each list in the entry. Nearly always there is just one.
void for_each_list(const EncodedFeature& encoded, auto visit) {
  try {
    for_each_in_field(encoded.entry, field::kFeature, [&](std::string_view message) {
      pbf_reader feature(message.data(), message.size());
      while (feature.next()) {
        if (const FeatureKind kind = kind_of_field(feature); kind != FeatureKind::none) {
          visit(kind, feature.get_message());
        } else {
          feature.skip();
        }
      }
    });
  } catch (const protozero::exception&) {
    throw ParseError(describe_feature(encoded.name) + " is malformed");
  }
}

/// Lets a later entry of the same name replace `feature`, unless it has no list.
void update(EncodedFeature& feature, std::string_view entry) {
  EncodedFeature later{.name = feature.name, .entry = entry};
  std::size_t lists = 0;
  for_each_list(later, [&](FeatureKind kind, const pbf_reader& /*list*/) {
    if (kind != later.kind) later.replaced_lists = lists;
    later.kind = kind;
    ++lists;
  });
  if (later.kind != FeatureKind::none) feature = later;
}

template <class T>
constexpr FeatureKind kKindOf = std::same_as<T, std::int64_t> ? FeatureKind::int64
                                : std::same_as<T, float>      ? FeatureKind::float32
                                                              : FeatureKind::bytes;

/// Calls `visit(value)` for the value, or packed run of values, that `list` is at.
template <class T>
void decode_field(pbf_reader& list, auto& visit) {
  const bool delimited = list.has_wire_type(Wire::length_delimited);
  if constexpr (std::same_as<T, std::int64_t>) {
    if (list.has_wire_type(Wire::varint)) return visit(list.get_int64());
    if (delimited) {
      const std::string_view run = take_bytes(list);
      const char* const end = run.data() + run.size();
      for (const char* next = run.data(); next != end;) {
        visit(static_cast<std::int64_t>(protozero::decode_varint(&next, end)));
      }
      return;
    }
  } else if constexpr (std::same_as<T, float>) {
    if (list.has_wire_type(Wire::fixed32)) return visit(list.get_float());
    if (delimited) {
      for (const float value : list.get_packed_float()) visit(value);
      return;
    }
  } else if (delimited) {
    return visit(take_bytes(list));
  }
  throw protozero::unknown_pbf_wire_type_exception();
}

template <class T>
void for_each_value(const EncodedFeature& feature, auto visit) {
  if (feature.kind != FeatureKind::none && feature.kind != kKindOf<T>) {
    throw ParseError(describe_feature(feature.name) + " holds " +
                     std::string(to_string(feature.kind)) + ", not " +
                     std::string(to_string(kKindOf<T>)));
  }
  std::size_t lists = 0;
  for_each_list(feature, [&](FeatureKind /*kind*/, pbf_reader list) {
    if (lists++ < feature.replaced_lists) return;
    while (list.next(field::kValue)) decode_field<T>(list, visit);
  });
}

std::string counted(std::size_t count, const char* noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

/// Throws unless there are `count` values. Stores as many of them as `room` takes.
template <class T>
void read_exactly(const EncodedFeature& feature, std::size_t count, std::span<T> room) {
  if (feature.kind == FeatureKind::none) {
    throw ParseError(describe_feature(feature.name) + " is missing, and has no default");
  }
  std::size_t found = 0;
  for_each_value<T>(feature, [&](auto value) {
    if (found < room.size()) room[found] = value;
    ++found;
  });
  if (found != count) {
    throw ParseError(describe_feature(feature.name) + " has " + counted(found, "value") + ", not " +
                     std::to_string(count));
  }
}

}  // namespace

void find_features(std::string_view record, std::span<EncodedFeature> wanted) {
  for_each_entry(record, [&](std::string_view name, std::string_view entry) {
    for (EncodedFeature& feature : wanted) {
      if (feature.name == name) update(feature, entry);
    }
  });
}

template <FeatureValue T>
T only_value(const EncodedFeature& feature) {
  T value{};
  read_exactly(feature, 1, std::span(&value, 1));
  return value;
}

template <FeatureValue T>
void append_exactly(const EncodedFeature& feature, std::size_t count, std::vector<T>& values) {
  const std::size_t room = std::min(count, feature.entry.size());  // No value is under a byte.
  values.resize(values.size() + room);
  read_exactly(feature, count, std::span(values).last(room));
}

template <FeatureValue T>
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
    throw ParseError(describe_feature(feature.name) + " has " + counted(bytes.size(), "byte") +
                     ", but the shape " + describe(shape) + " takes " +
                     counted(value_count(shape), "value") + " of " + counted(width, "byte"));
  }
  return bytes;
}

void require_default_fits(std::string_view name, std::size_t default_size, const Shape& shape) {
  if (default_size != value_count(shape)) {
    throw std::invalid_argument("the default of " + describe_feature(name) + " has " +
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

std::vector<FeatureView> list_features(std::string_view record) {
  std::map<std::string_view, detail::EncodedFeature> by_name;
  detail::for_each_entry(record, [&](std::string_view name, std::string_view entry) {
    detail::update(by_name.try_emplace(name, detail::EncodedFeature{name}).first->second, entry);
  });
  std::vector<FeatureView> features;
  features.reserve(by_name.size());
  for (const auto& [name, feature] : by_name) features.push_back(FeatureView(feature));
  return features;
}

}  // namespace sluice
