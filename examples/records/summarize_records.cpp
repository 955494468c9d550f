// Says what is in some TFRecord files of tf.train.Example: for each feature its type, the number of
// records with a value, and the sum of the values (for bytes, of their lengths).
//
//   summarize_records PATTERN [none|gzip|zlib]

#include <algorithm>
#include <cstdint>
#include <exception>
#include <iomanip>
#include <iostream>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/records/records.hpp>

namespace {

struct Totals {
  std::uint64_t records = 0;
  long double sum = 0;  // Exact for 64-bit integers.

  template <class T>
  void add(const std::vector<T>& values) {
    if (!values.empty()) ++records;
    for (const T& value : values) {
      if constexpr (std::is_arithmetic_v<T>) {
        sum += value;
      } else {
        sum += value.size();
      }
    }
  }
};

using Summary = std::map<std::pair<std::string, sluice::FeatureKind>, Totals>;

void add_record(std::string_view record, Summary& summary) {
  for (const sluice::FeatureView& feature : sluice::list_features(record)) {
    Totals& totals = summary[{std::string(feature.name()), feature.kind()}];
    switch (feature.kind()) {
      case sluice::FeatureKind::none: break;
      case sluice::FeatureKind::bytes: totals.add(feature.values<std::string_view>()); break;
      case sluice::FeatureKind::float32: totals.add(feature.values<float>()); break;
      case sluice::FeatureKind::int64: totals.add(feature.values<std::int64_t>()); break;
    }
  }
}

/// A name comes from the file, and must not steer the terminal.
std::string printable(std::string name) {
  std::ranges::replace_if(name, [](unsigned char code) { return code < ' ' || code == 0x7f; }, '?');
  return name;
}

void print(const Summary& summary) {
  for (auto entry = summary.begin(); entry != summary.end(); ++entry) {
    const auto& [name, kind] = entry->first;
    const auto next = std::next(entry);
    const bool typed_elsewhere = next != summary.end() && next->first.first == name;
    if (kind == sluice::FeatureKind::none && typed_elsewhere) continue;
    std::cout << "feature " << printable(name) << ' ' << to_string(kind) << ' '
              << entry->second.records << ' ' << std::fixed
              << std::setprecision(kind == sluice::FeatureKind::float32 ? 3 : 0)
              << entry->second.sum << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3 || std::string_view(argv[1]) == "--help") {
    std::cerr << "usage: summarize_records 'PATTERN' [none|gzip|zlib]\n";
    return 2;
  }
  const sluice::Compression compression = sluice::parse_compression(argc > 2 ? argv[2] : "none");

  Summary summary;
  std::uint64_t records = 0;
  for (const std::string& path : sluice::match_files(argv[1])) {
    sluice::RecordReader reader(path, {.compression = compression});
    try {
      for (; const auto record = reader.next(); ++records) add_record(*record, summary);
    } catch (const sluice::ParseError& error) {
      throw sluice::ParseError(reader.key() + ": " + error.what());
    }
  }
  std::cout << "records " << records << '\n';
  print(summary);
} catch (const std::exception& error) {
  std::cerr << "summarize_records: " << error.what() << '\n';
  return 1;
}
