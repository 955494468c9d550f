#include <limits>
#include <stdexcept>
#include <utility>

#include <protozero/pbf_writer.hpp>

#include <sluice/records/example_builder.hpp>
#include <sluice/records/sequence_example_builder.hpp>

#include "example_schema.hpp"

namespace sluice {
namespace {

namespace field = detail::field;

/// Protobuf's limit for any message.
void require_encodable(std::size_t bytes) {
  if (bytes > std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error("a tf.train.Example or SequenceExample must be smaller than 2 GiB");
  }
}

/// Adds a string or a finished message. protozero's nested writers would drop an empty one.
void add_field(std::string& message, protozero::pbf_tag_type tag, std::string_view bytes) {
  require_encodable(bytes.size());
  protozero::pbf_writer(message).add_bytes(tag, bytes.data(), bytes.size());
  require_encodable(message.size());
}

std::string message_of(protozero::pbf_tag_type tag, std::string_view bytes) {
  std::string message;
  add_field(message, tag, bytes);
  return message;
}

std::string bytes_feature(const auto& values) {
  std::string list;
  for (const std::string_view value : values) add_field(list, field::kValue, value);
  return message_of(field::kBytesList, list);
}

/// A message whose field `tag` holds the map.
std::string message_of_map(protozero::pbf_tag_type tag,
                           const std::map<std::string, std::string>& map) {
  std::string entries;
  for (const auto& [name, value] : map) {
    std::string entry = message_of(field::kKey, name);
    add_field(entry, field::kEntryValue, value);
    add_field(entries, field::kEntry, entry);
  }
  return message_of(tag, entries);
}

}  // namespace

std::string detail::encode_feature(std::span<const std::int64_t> values) {
  std::string list;
  protozero::pbf_writer(list).add_packed_int64(field::kValue, values.begin(), values.end());
  return message_of(field::kInt64List, list);
}

std::string detail::encode_feature(std::span<const float> values) {
  require_encodable(values.size_bytes());
  std::string list;
  protozero::pbf_writer(list).add_packed_float(field::kValue, values.begin(), values.end());
  return message_of(field::kFloatList, list);
}

std::string detail::encode_feature(std::span<const std::string_view> values) {
  return bytes_feature(values);
}

std::string detail::encode_feature(std::span<const std::string> values) {
  return bytes_feature(values);
}

ExampleBuilder& ExampleBuilder::store(std::string_view name, std::string feature) {
  features_.insert_or_assign(std::string(name), std::move(feature));
  return *this;
}

std::string ExampleBuilder::build() const { return message_of_map(field::kFeatures, features_); }

void SequenceExampleBuilder::add_step(std::string& list, std::string_view feature) {
  add_field(list, field::kStep, feature);
}

SequenceExampleBuilder& SequenceExampleBuilder::store(std::string_view name, std::string list) {
  lists_.insert_or_assign(std::string(name), std::move(list));
  return *this;
}

std::string SequenceExampleBuilder::build() const {
  std::string record = context_ + message_of_map(field::kFeatureLists, lists_);
  require_encodable(record.size());
  return record;
}

}  // namespace sluice
