// Finds the features and feature lists of a record, by protobuf's own rules: fields come in any
// order, unknown ones are skipped, and a message that comes twice is merged.

#include <algorithm>
#include <map>
#include <string>

#include <sluice/records/detail/encoded_feature.hpp>
#include <sluice/records/errors.hpp>
#include <sluice/records/list_features.hpp>

#include "example_schema.hpp"
#include "wire.hpp"

namespace sluice {
namespace detail {

struct ViewAccess {
  static FeatureView view_of(const EncodedFeature& feature) { return FeatureView(feature); }
  static FeatureListView view_of(const EncodedFeatureList& list) { return FeatureListView(list); }
};

namespace {

constexpr const char* kExample = "Example";
constexpr const char* kSequenceExample = "SequenceExample";

struct Entry {
  explicit Entry(std::string_view bytes) {
    for_each_field(bytes, [&](const Field& part) {
      if (part.is(field::kKey)) name = part.bytes;
      has_name |= part.is(field::kKey);
      has_value |= part.is(field::kEntryValue);
      ++fields;
    });
  }

  /// Whether this is clearly a map entry. A name alone may be one, as some writers omit an empty
  /// value. But if that name has control characters, it is more likely a nested message.
  [[nodiscard]] bool is_plausible() const noexcept {
    const auto is_control = [](unsigned char code) { return code < ' '; };
    return has_name && (has_value || (fields == 1 && std::ranges::none_of(name, is_control)));
  }

  std::string_view name;
  bool has_name = false;
  bool has_value = false;
  std::size_t fields = 0;
};

/// Calls `visit(name, entry)` for each entry of the map in the field `number` of a `type`.
///
/// Skipping what is unknown would let nearly any message pass for a record without features. So a
/// map that holds anything must hold an entry that is clearly one.
void for_each_entry(std::string_view record, const char* type, std::uint32_t number, auto visit) {
  const auto refuse = [&](const char* why) {
    throw ParseError(std::string("the record is not a tf.train.") + type + ": " + why);
  };
  bool is_empty = true;
  bool is_plausible = false;
  try {
    for_each_in_field(record, number, [&](std::string_view map) {
      is_empty &= map.empty();
      for_each_in_field(map, field::kEntry, [&](std::string_view bytes) {
        const Entry entry(bytes);
        is_plausible = is_plausible || entry.is_plausible();
        visit(entry.name, bytes);
      });
    });
  } catch (const protozero::end_of_buffer_exception&) {
    refuse("it ends inside a field");
  } catch (const protozero::exception&) {
    refuse("it is not valid protobuf");
  }
  if (!is_empty && !is_plausible) refuse("it is some other message");
}

/// Lets a later entry of the same name replace `feature`, unless it has no list.
void update(EncodedFeature& feature, std::string_view entry) {
  EncodedFeature later{.name = feature.name, .bytes = entry};
  find_kind(later);
  if (later.kind != FeatureKind::none) feature = later;
}

void update(EncodedFeatureList& list, std::string_view entry) noexcept { list.entry = entry; }

template <class Encoded>
void find_in_map(std::string_view record, const char* type, std::uint32_t number,
                 std::span<Encoded> wanted) {
  for_each_entry(record, type, number, [&](std::string_view name, std::string_view entry) {
    for (Encoded& each : wanted) {
      if (each.name == name) update(each, entry);
    }
  });
}

template <class View, class Encoded>
std::vector<View> list_map(std::string_view record, const char* type, std::uint32_t number) {
  std::map<std::string_view, Encoded> by_name;
  for_each_entry(record, type, number, [&](std::string_view name, std::string_view entry) {
    update(by_name.try_emplace(name, Encoded{name}).first->second, entry);
  });
  std::vector<View> views;
  views.reserve(by_name.size());
  for (const auto& [name, encoded] : by_name) views.push_back(ViewAccess::view_of(encoded));
  return views;
}

}  // namespace

void find_features(std::string_view record, std::span<EncodedFeature> wanted) {
  find_in_map(record, kExample, field::kFeatures, wanted);
}

void find_features(std::string_view record, std::span<EncodedFeature> context,
                   std::span<EncodedFeatureList> lists) {
  find_in_map(record, kSequenceExample, field::kFeatures, context);
  find_in_map(record, kSequenceExample, field::kFeatureLists, lists);
}

}  // namespace detail

std::vector<FeatureView> list_features(std::string_view record) {
  return detail::list_map<FeatureView, detail::EncodedFeature>(record, detail::kExample,
                                                               detail::field::kFeatures);
}

std::vector<FeatureListView> list_feature_lists(std::string_view record) {
  detail::find_features(record, {}, {});  // Another message may show itself only in the context.
  return detail::list_map<FeatureListView, detail::EncodedFeatureList>(
      record, detail::kSequenceExample, detail::field::kFeatureLists);
}

std::vector<FeatureView> FeatureListView::steps() const {
  std::vector<FeatureView> steps;
  detail::for_each_step(list_, [&](const detail::EncodedFeature& step) {
    steps.push_back(detail::ViewAccess::view_of(step));
  });
  return steps;
}

}  // namespace sluice
