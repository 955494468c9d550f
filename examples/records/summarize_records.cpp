// Says what is in some TFRecord files of tf.train.Example or SequenceExample. For each feature it
// gives the type, the number of records with a value, and the sum of the values (for bytes, of
// their lengths); for each feature list the type, the numbers of steps and of values, and their
// sum.
//
//   summarize_records PATTERN [none|gzip|zlib]

#include <algorithm>
#include <cstdint>
#include <exception>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/records/records.hpp>

namespace {

struct Totals {
  std::uint64_t seen = 0;  // Records that have the feature, or steps of the list.
  std::uint64_t with_values = 0;
  std::uint64_t values = 0;
  long double sum = 0;  // Exact for 64-bit integers.

  template <class T>
  void add(const std::vector<T>& more) {
    if (!more.empty()) ++with_values;
    values += more.size();
    for (const T& value : more) {
      if constexpr (std::is_arithmetic_v<T>) {
        sum += value;
      } else {
        sum += value.size();
      }
    }
  }
};

using Summary = std::map<std::pair<std::string, sluice::FeatureKind>, Totals>;

void add_feature(const sluice::FeatureView& feature, Summary& summary) {
  Totals& totals = summary[{std::string(feature.name()), feature.kind()}];
  ++totals.seen;
  switch (feature.kind()) {
    case sluice::FeatureKind::none: break;
    case sluice::FeatureKind::bytes: totals.add(feature.values<std::string_view>()); break;
    case sluice::FeatureKind::float32: totals.add(feature.values<float>()); break;
    case sluice::FeatureKind::int64: totals.add(feature.values<std::int64_t>()); break;
  }
}

void add_record(std::string_view record, Summary& features, Summary& lists) {
  for (const auto& feature : sluice::list_features(record)) add_feature(feature, features);
  for (const sluice::FeatureListView& list : sluice::list_feature_lists(record)) {
    lists.try_emplace(
        {std::string(list.name()), sluice::FeatureKind::none});  // Even with no steps.
    for (const sluice::FeatureView& step : list.steps()) add_feature(step, lists);
  }
}

/// A name comes from the file, and must not steer the terminal.
std::string printable(std::string name) {
  std::ranges::replace_if(name, [](unsigned char code) { return code < ' ' || code == 0x7f; }, '?');
  return name;
}

/// A feature without a type is counted under the first type that its name has in another record.
void merge_untyped(Summary& summary) {
  for (auto entry = summary.begin(); entry != summary.end();) {
    const auto& [name, kind] = entry->first;
    const auto next = std::next(entry);
    if (kind == sluice::FeatureKind::none && next != summary.end() && next->first.first == name) {
      next->second.seen += entry->second.seen;
      summary.erase(entry);
    }
    entry = next;
  }
}

/// `counts(totals)` is the text between the type and the sum.
void print(const char* label, Summary& summary, auto counts) {
  merge_untyped(summary);
  for (const auto& [key, totals] : summary) {
    const auto& [name, kind] = key;
    std::cout << label << ' ' << printable(name) << ' ' << to_string(kind) << ' ' << counts(totals)
              << ' ' << std::fixed
              << std::setprecision(kind == sluice::FeatureKind::float32 ? 3 : 0) << totals.sum
              << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3 || std::string_view(argv[1]) == "--help") {
    std::cerr << "usage: summarize_records 'PATTERN' [none|gzip|zlib]\n";
    return 2;
  }
  const auto compression =
      argc > 2 ? std::optional(sluice::parse_compression(argv[2])) : std::nullopt;

  Summary features;
  Summary lists;
  std::uint64_t records = 0;
  for (const std::string& path : sluice::match_files(argv[1])) {
    sluice::RecordReader reader(path, {.compression = compression});
    try {
      for (; const auto record = reader.next(); ++records) add_record(*record, features, lists);
    } catch (const sluice::ParseError& error) {
      throw sluice::ParseError(reader.key() + ": " + error.what());
    }
  }
  std::cout << "records " << records << '\n';
  print("feature", features, [](const Totals& totals) { return totals.with_values; });
  print("list", lists, [](const Totals& totals) {
    return std::to_string(totals.seen) + ' ' + std::to_string(totals.values);
  });
} catch (const std::exception& error) {
  std::cerr << "summarize_records: " << error.what() << '\n';
  return 1;
}
