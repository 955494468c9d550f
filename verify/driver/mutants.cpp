#include "driver/mutants.hpp"

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <tuple>

#include "driver/workers.hpp"

namespace sluice::verify {
namespace {

using enum std::memory_order;

// Each model gets a short try before any gets a long one, since most mutants die at once.
constexpr std::uint64_t kFirstTry = 200;
constexpr std::uint64_t kGrowth = 5;
constexpr std::uint64_t kLastTry = 125'000;
constexpr std::uint64_t kLastTryIfArgued = 1'000;

struct Mutant {
  Mutation mutation;
  /// Survives edits elsewhere in the file: "first_error.hpp get [first-error] load
  /// acquire>relaxed".
  std::string key;
  /// For the command line: "first_error.hpp:10:relaxed".
  std::string id;
};

struct Kill {
  const Run* by = nullptr;
  Verdict verdict = Verdict::pass;
};

const char* to_string(std::memory_order order) {
  switch (order) {
    case relaxed: return "relaxed";
    case release: return "release";
    case acq_rel: return "acq_rel";
    case seq_cst: return "seq_cst";
    default: return "acquire";
  }
}

const char* to_string(Access access) {
  switch (access) {
    case Access::load: return "load";
    case Access::store: return "store";
    case Access::compare_exchange: return "cas";
    default: return "rmw";
  }
}

std::vector<std::memory_order> one_step_weaker(const Site& site) {
  if (site.order == acq_rel) return {acquire, release};
  if (site.order != seq_cst) return {relaxed};
  if (site.access == Access::load) return {acquire};
  return {site.access == Access::store ? release : acq_rel};
}

bool contains(std::span<const Site> sites, const Site& site) {
  return std::ranges::any_of(sites, [&](const Site& other) { return same_place(site, other); });
}

std::vector<Site> ordered_sites(std::span<const Run> runs, const Sources& sources) {
  std::vector<Site> sites;
  for (const Run& run : runs) {
    if (run.findings.verdict != Verdict::pass) continue;
    for (const Site& site : run.findings.sites()) {
      if (site.order != relaxed && !contains(sites, site) && sources.is_shipped(site.at)) {
        sites.push_back(site);
      }
    }
  }
  std::ranges::sort(sites, {}, [](const Site& site) {
    return std::tuple(std::string_view(site.at.file_name()), site.at.line(), site.at.column());
  });
  return sites;
}

Kill hunt(const Mutation& mutation, std::span<const Run> runs, std::uint64_t last_try) {
  for (std::uint64_t schedules = kFirstTry; schedules <= last_try; schedules *= kGrowth) {
    for (const Run& run : runs) {
      const Findings& clean = run.findings;
      const bool exhausted = schedules != kFirstTry && schedules / kGrowth >= clean.schedules;
      if (clean.verdict != Verdict::pass || exhausted || !contains(clean.sites(), mutation.site)) {
        continue;
      }
      // Only schedules that passed without the mutation, so that a failure is the mutation's.
      Exploration exploration = run.exploration;
      exploration.max_schedules = std::min(schedules, clean.schedules);
      exploration.mutation = mutation;
      const auto attempt = [&](std::size_t, Findings& result) { explore(exploration, result); };
      const Verdict verdict = in_workers<Findings>(1, 1, attempt).front().verdict;
      if (verdict != Verdict::pass) return {&run, verdict};
    }
  }
  return {};
}

/// Every weakening by one step of a shipped order that `runs` executed.
std::vector<Mutant> find_mutants(std::span<const Run> runs, const Sources& sources) {
  std::vector<Mutant> mutants;
  for (const Site& site : ordered_sites(runs, sources)) {
    std::string file = sources.path(site.at);
    file.erase(0, file.rfind('/') + 1);
    std::string place = file;
    for (const std::string_view word : {function_name(site.at), sources.pairing(site.at)}) {
      if (!word.empty()) place.append(" ").append(word);
    }
    place.append(" ").append(to_string(site.access)).append(" ").append(to_string(site.order));
    file.append(":").append(std::to_string(site.at.line()));
    for (const std::memory_order weaker : one_step_weaker(site)) {
      mutants.push_back(
          {{site, weaker}, place + ">" + to_string(weaker), file + ":" + to_string(weaker)});
    }
  }
  return mutants;
}

}  // namespace

bool replay_mutant(const std::string& id, std::vector<Run> runs, const Sources& sources) {
  const std::vector<Mutant> mutants = find_mutants(runs, sources);
  const auto mutant = std::ranges::find(mutants, id, &Mutant::id);
  if (mutant == mutants.end()) {
    std::string message = "no mutant is called '" + id + "'; these models have";
    for (const Mutant& other : mutants) message.append("\n  ").append(other.id);
    throw std::invalid_argument(mutants.empty() ? message + " none" : message);
  }
  std::erase_if(runs, [](const Run& run) { return run.findings.verdict != Verdict::pass; });
  for (Run& run : runs) run.exploration.mutation = mutant->mutation;
  return replay(runs, sources);
}

bool check_mutants(std::span<const Run> runs, const Sources& sources,
                   std::span<const std::string> argued, const Settings& settings) {
  const std::vector<Mutant> mutants = find_mutants(runs, sources);
  const auto is_argued = [&](const Mutant& m) { return std::ranges::count(argued, m.key) != 0; };
  const auto kills =
      in_workers<Kill>(mutants.size(), settings.jobs, [&](std::size_t i, Kill& kill) {
        kill = hunt(mutants[i].mutation, runs, is_argued(mutants[i]) ? kLastTryIfArgued : kLastTry);
      });

  int width = 0;
  for (const Mutant& m : mutants) width = std::max(width, static_cast<int>(m.key.size()));
  std::printf("\n%-*s  %4s  %s\n", width, "mutant", "line", "fate");
  std::size_t killed = 0;
  std::size_t survived = 0;
  for (std::size_t i = 0; i != mutants.size(); ++i) {
    const Mutant& mutant = mutants[i];
    std::printf("%-*s  %4u  ", width, mutant.key.c_str(), mutant.mutation.site.at.line());
    if (kills[i].by != nullptr) {
      ++killed;
      std::printf("%s in %s\n", to_string(kills[i].verdict), kills[i].by->model->name.c_str());
    } else {
      survived += is_argued(mutant) ? 0U : 1U;
      std::puts(is_argued(mutant) ? "argued in docs/verification.md" : "FAIL: survived");
    }
  }

  std::size_t total = mutants.size();
  bool arguments_apply = true;
  const bool every_model_ran = settings.filters.empty();
  if (every_model_ran) {
    for (const OrderedCall& call : sources.ordered_calls_outside(ordered_sites(runs, sources))) {
      ++total;
      ++survived;
      std::printf("%-*s  %4u  FAIL: no model executes it\n", width, call.file.c_str(),
                  call.first_line);
    }
    for (const std::string& key : argued) {
      if (std::ranges::count(mutants, key, &Mutant::key) != 0) continue;
      arguments_apply = false;
      std::printf("%-*s  %4s  FAIL: argued, but there is no such mutant\n", width, key.c_str(), "");
    }
  }

  std::printf("\n%zu mutants: %zu killed, %zu argued, %zu survived\n", total, killed,
              total - killed - survived, survived);
  const bool enough_killed = !every_model_ran || killed * 10 >= total * 9;
  if (!enough_killed) std::puts("FAIL: fewer than 90% were killed");
  return survived == 0 && arguments_apply && enough_killed;
}

}  // namespace sluice::verify
