#include "driver/lists.hpp"

#include <fstream>
#include <stdexcept>
#include <string_view>

#include "driver/sources.hpp"

namespace sluice::verify {
namespace {

constexpr const char* kKillersPath = SLUICE_SOURCE_ROOT "/verify/mutants/killers.txt";
constexpr std::string_view kKillersHeading =
    "# The search that is tried first on each mutant that is slow to die. Only the time depends "
    "on\n"
    "# this list, which `scripts/verify --remember` writes.\n";
constexpr std::string_view kSeparator = ": ";

}  // namespace

Survivors read_survivors(const std::string& path) {
  Survivors survivors;
  std::string unargued;
  const auto end_paragraph = [&] {
    if (!unargued.empty()) throw std::runtime_error(path + ": '" + unargued + "' has no argument");
  };
  for (const std::string& line : read_lines(path)) {
    if (line.empty()) {
      end_paragraph();
    } else if (line.starts_with("- ")) {
      unargued = line.substr(2);
      if (!survivors.insert(unargued).second) throw std::runtime_error("listed twice: " + unargued);
    } else if (!line.starts_with('#')) {
      unargued.clear();
    }
  }
  end_paragraph();
  return survivors;
}

Killers read_killers() {
  Killers killers;
  for (const std::string& line : read_lines(kKillersPath)) {
    const std::size_t end = line.find(kSeparator);
    if (end != std::string::npos)
      killers[line.substr(0, end)] = line.substr(end + kSeparator.size());
  }
  return killers;
}

void write_killers(const Killers& killers) {
  std::ofstream file(kKillersPath);
  file << kKillersHeading;
  for (const auto& [key, search] : killers) file << key << kSeparator << search << '\n';
  if (!file.flush()) throw std::runtime_error(std::string("cannot write ") + kKillersPath);
}

}  // namespace sluice::verify
