#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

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
  --seed N         seed of the first random schedule (1); each later one takes the next number
  --replay         print the history of the first schedule that fails
  --mutant ID      replay with one order weakened; ID is a mutant's key, or FILE:LINE:ORDER with
                   the weaker order
  --at-most N      cut every search short after N schedules, for a first look
  --only PART      try only the mutants with this in their keys; may be repeated
  --survivors FILE mutants that may survive, with reasons (verify/mutants/survivors.txt)
  --root FOLDER    where to read the sources (the tree that was built)
  --remember       note in verify/mutants/killers.txt the model that kills each slow-dying mutant

As the first argument, these run whole programs under sluice-check instead. Names, and --schedules N,
may follow the first two.

  --programs       sluice as it ships (verify/programs)
  --twins          the tests of sluice-check itself (tests/check)
  --speed          time 10,000 and 100,000 schedules of two threads and a queue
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
  static constexpr std::array<option, 13> kOptions{{
      {"deep", optional_argument, nullptr, 'd'},
      {"no-mutants", no_argument, nullptr, 'n'},
      {"jobs", required_argument, nullptr, 'j'},
      {"seed", required_argument, nullptr, 's'},
      {"replay", no_argument, nullptr, 'r'},
      {"mutant", required_argument, nullptr, 'm'},
      {"at-most", required_argument, nullptr, 'p'},
      {"only", required_argument, nullptr, 'o'},
      {"survivors", required_argument, nullptr, 'a'},
      {"root", required_argument, nullptr, 't'},
      {"remember", no_argument, nullptr, 'k'},
      {"help", no_argument, nullptr, 'h'},
  }};
  Settings settings;
  settings.jobs = std::max(std::thread::hardware_concurrency(), 1U);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the driver has one thread
  for (int flag = 0; (flag = getopt_long(argc, argv, "hj:", kOptions.data(), nullptr)) != -1;) {
    switch (flag) {
      case 'd': settings.deep = optarg != nullptr ? positive_number(optarg) : kDeepSchedules; break;
      case 'n': settings.mutants = false; break;
      case 'j': settings.jobs = positive_number(optarg); break;
      case 's': settings.seed = positive_number(optarg); break;
      case 'r': settings.replay = true; break;
      case 'm': settings.mutant = optarg; break;
      case 'p': settings.at_most = positive_number(optarg); break;
      case 'o': settings.only.emplace_back(optarg); break;
      case 'a': settings.survivors = optarg; break;
      case 't': settings.root = optarg; break;
      case 'k': settings.remember = true; break;
      case 'h': return std::nullopt;
      default: throw std::invalid_argument("see --help");
    }
  }
  settings.filters.assign(argv + optind, argv + argc);
  return settings;
}

/// False if any code synchronises without sluice::platform, where no model can see it.
bool report_platform_bypasses(const Sources& sources) {
  const std::vector<std::string> bypasses = sources.platform_bypasses();
  for (const std::string& bypass : bypasses) {
    std::printf("FAIL: %s bypasses sluice::platform, so no model can see it\n", bypass.c_str());
  }
  return bypasses.empty();
}

bool check(const Settings& settings) {
  const Sources sources(settings.root);
  if (!report_platform_bypasses(sources)) return false;  // First, as such a model may hang.
  std::vector<Run> runs = plan_runs(settings);
  if (settings.replay && !settings.mutant) return replay(runs, sources);

  execute(runs, settings.jobs);
  if (settings.mutant) return replay_mutant(*settings.mutant, std::move(runs), sources);
  return report_runs(runs, sources) &&
         (!settings.mutants || check_mutants(runs, sources, settings));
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
