#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>

#include <getopt.h>

#include "driver/mutants.hpp"
#include "driver/searches.hpp"
#include "driver/sources.hpp"

namespace sluice::verify {
namespace {

constexpr std::uint64_t kDeepSchedules = 100'000'000;

constexpr const char* kUsage = R"(usage: scripts/verify [OPTION]... [PART OF A MODEL'S NAME]...
Checks the models, then weakens each memory order that they execute and requires one to fail.

  --deep[=N]       multiply the random schedules until there are N in all (100000000)
  --no-mutants     check only the code as it is
  --jobs N         worker processes (one a core)
  --seed N         start the random searches from this schedule (1)
  --replay         print the history of the first schedule that fails
  --mutant ID      replay with one order weakened, as in event_count.cpp:10:relaxed
)";

std::uint64_t positive_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || number == 0) {
    throw std::invalid_argument("'" + std::string(text) + "' is not a positive number");
  }
  return number;
}

/// Nothing if the caller asked for help.
std::optional<Settings> parse(int argc, char** argv) {
  static constexpr std::array<option, 8> kOptions{{
      {"deep", optional_argument, nullptr, 'd'},
      {"no-mutants", no_argument, nullptr, 'n'},
      {"jobs", required_argument, nullptr, 'j'},
      {"seed", required_argument, nullptr, 's'},
      {"replay", no_argument, nullptr, 'r'},
      {"mutant", required_argument, nullptr, 'm'},
      {"help", no_argument, nullptr, 'h'},
  }};
  Settings settings;
  settings.jobs = std::max(std::thread::hardware_concurrency(), 1U);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the driver has one thread
  for (int flag = 0; (flag = getopt_long(argc, argv, "hj:", kOptions.data(), nullptr)) != -1;) {
    switch (flag) {
      case 'd': settings.deep = optarg != nullptr ? positive_number(optarg) : kDeepSchedules; break;
      case 'n': settings.mutants = false; break;
      case 'j': settings.jobs = static_cast<unsigned>(positive_number(optarg)); break;
      case 's': settings.seed = positive_number(optarg); break;
      case 'r': settings.replay = true; break;
      case 'm': settings.mutant = optarg; break;
      case 'h': return std::nullopt;
      default: throw std::invalid_argument("see --help");
    }
  }
  settings.filters.assign(argv + optind, argv + argc);
  return settings;
}

/// The manual is the list: each line "- Mutant `KEY`" there is followed by its argument.
std::vector<std::string> argued_mutants() {
  constexpr std::string_view kPrefix = "- Mutant `";
  std::vector<std::string> keys;
  for (const std::string& line : read_lines(SLUICE_SOURCE_ROOT "/docs/verification.md")) {
    if (!line.starts_with(kPrefix)) continue;
    keys.push_back(line.substr(kPrefix.size(), line.find('`', kPrefix.size()) - kPrefix.size()));
  }
  return keys;
}

bool check(const Settings& settings) {
  const Sources sources(SLUICE_SOURCE_ROOT);
  std::vector<Run> runs = plan_runs(settings);
  if (settings.replay && !settings.mutant) return replay(runs, sources);

  execute(runs, settings.jobs);
  if (settings.mutant) {
    const std::vector<Mutant> mutants = find_mutants(runs, sources);
    const auto mutant = std::ranges::find(mutants, *settings.mutant, &Mutant::id);
    if (mutant == mutants.end()) throw std::invalid_argument("these models have no such mutant");
    std::erase_if(runs, [](const Run& run) { return run.findings.verdict != Verdict::pass; });
    for (Run& run : runs) run.exploration.mutation = mutant->mutation;
    return replay(runs, sources);
  }
  return report_runs(runs, sources) &&
         (!settings.mutants || check_mutants(runs, sources, argued_mutants(), settings));
}

}  // namespace
}  // namespace sluice::verify

int main(int argc, char** argv) {
  try {
    const auto settings = sluice::verify::parse(argc, argv);
    if (settings) return sluice::verify::check(*settings) ? 0 : 1;
    std::fputs(sluice::verify::kUsage, stdout);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "verify: %s\n", error.what());
    return 2;
  }
}
