#include <limits>
#include <stdexcept>
#include <utility>

#include <protozero/pbf_writer.hpp>

#include <sluice/records/example_builder.hpp>

#include "example_schema.hpp"

namespace sluice {
namespace {

namespace field = detail::field;

/// Protobuf's limit for any message.
void require_encodable(std::size_t bytes) {
  if (bytes > std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error("a tf.train.Example must be smaller than 2 GiB");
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

}  // namespace

ExampleBuilder& ExampleBuilder::set(std::string_view name, std::span<const std::int64_t> values) {
  std::string list;
  protozero::pbf_writer(list).add_packed_int64(field::kValue, values.begin(), values.end());
  return store(name, message_of(field::kInt64List, list));
}

ExampleBuilder& ExampleBuilder::set(std::string_view name, std::span<const float> values) {
  require_encodable(values.size_bytes());
  std::string list;
  protozero::pbf_writer(list).add_packed_float(field::kValue, values.begin(), values.end());
  return store(name, message_of(field::kFloatList, list));
}

ExampleBuilder& ExampleBuilder::set(std::string_view name,
                                    std::span<const std::string_view> values) {
  return store(name, bytes_feature(values));
}

ExampleBuilder& ExampleBuilder::set(std::string_view name, std::span<const std::string> values) {
  return store(name, bytes_feature(values));
}

ExampleBuilder& ExampleBuilder::store(std::string_view name, std::string feature) {
  features_.insert_or_assign(std::string(name), std::move(feature));
  return *this;
}

std::string ExampleBuilder::build() const {
  std::string features;
  for (const auto& [name, feature] : features_) {
    std::string entry = message_of(field::kKey, name);
    add_field(entry, field::kFeature, feature);
    add_field(features, field::kEntry, entry);
  }
  return message_of(field::kFeatures, features);
}

}  // namespace sluice
