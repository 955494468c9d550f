#include "driver/mutants.hpp"

#include <algorithm>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <tuple>

#include "driver/lists.hpp"
#include "driver/workers.hpp"

namespace sluice::verify {
namespace {

using enum std::memory_order;

// In schedules. Each model gets a short try before any gets a long one, since most mutants die at
// once.
constexpr std::uint64_t kFirstTry = 40;
constexpr std::uint64_t kFirstBoundedTry = 1'000;  // Its first schedules are all much alike.
constexpr std::uint64_t kGrowth = 5;
constexpr std::uint64_t kLastTry = 125'000;
constexpr std::uint64_t kWorthRemembering = 200;  // A slower kill goes into killers.txt.

struct Mutant {
  Mutation mutation;
  /// A name that edits to other functions do not change. It has the file, the function, the pairing
  /// or the wrapper that is called, a number if the function has several alike, and the weakening:
  /// "shuffle_ring.cpp snapshot load_head#2 load seq_cst>acquire".
  std::string key;
  /// For the command line: "first_error.hpp:10:relaxed".
  std::string id;
};

struct Kill {
  const Run* by = nullptr;  ///< Null if the mutant survived.
  Verdict verdict = Verdict::pass;
  std::uint64_t schedules = 0;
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

std::string title(const Run& run) {
  return run.model->name + (run.exploration.bound ? " bounded" : " random");
}

bool contains(std::span<const Site> sites, const Site& site) {
  return std::ranges::any_of(sites, [&](const Site& other) { return same_place(site, other); });
}

/// The library's sites that a passing run executed, in source order.
std::vector<Site> executed_sites(std::span<const Run> runs, const Sources& sources) {
  std::vector<Site> sites;
  for (const Run& run : runs) {
    if (run.findings.verdict != Verdict::pass) continue;
    for (const Site& site : run.findings.sites()) {
      if (!contains(sites, site)) sites.push_back(site);
    }
  }
  std::erase_if(sites, [&](const Site& site) { return !sources.is_shipped(site.origin()); });
  std::ranges::sort(sites, {}, [](const Site& site) {
    const Where origin = site.origin();
    return std::tuple(std::string_view(origin.file_name()), origin.line(), origin.column(),
                      site.at.line(), site.access);
  });
  return sites;
}

/// Every weakening by one step of an order at one of `sites`.
std::vector<Mutant> find_mutants(std::span<const Site> sites, const Sources& sources) {
  std::vector<Mutant> mutants;
  std::map<std::string, unsigned> occurrences;
  for (const Site& site : sites) {
    if (site.order == relaxed) continue;
    std::string file = sources.path(site.origin());
    file.erase(0, file.rfind('/') + 1);
    std::string place = file;
    const std::string_view via =
        site.is_wrapped() ? function_name(site.at) : sources.pairing(site.at);
    for (const std::string_view word : {function_name(site.origin()), via}) {
      if (!word.empty()) place.append(" ").append(word);
    }
    std::string access = " ";
    access.append(to_string(site.access)).append(" ").append(to_string(site.order)).append(">");
    if (const unsigned nth = ++occurrences[place + access]; nth > 1) {
      place.append("#").append(std::to_string(nth));
    }
    file.append(":").append(std::to_string(site.origin().line())).append(":");
    for (const std::memory_order weaker : one_step_weaker(site)) {
      mutants.push_back(
          {{site, weaker}, place + access + to_string(weaker), file + to_string(weaker)});
    }
  }
  return mutants;
}

/// Tries only schedules that passed without the mutation, so that a failure is the mutation's.
Kill try_to_kill(const Mutation& mutation, const Run& run, std::uint64_t schedules) {
  Exploration exploration = run.exploration;
  exploration.max_schedules = std::min(schedules, run.findings.schedules);
  exploration.mutation = mutation;
  const auto attempt = [&](std::size_t, Findings& result) { explore(exploration, result); };
  const Findings findings = run_in_processes<Findings>(1, 1, attempt).front();
  return findings.verdict == Verdict::pass ? Kill{}
                                           : Kill{&run, findings.verdict, findings.schedules};
}

/// Tries `likely_killer` in full, and then every run that executes the site, for longer and longer.
Kill find_killer(const Mutation& mutation, std::span<const Run> runs,
                 std::string_view likely_killer, std::uint64_t last_try) {
  std::vector<const Run*> candidates;
  for (const Run& run : runs) {
    if (run.findings.verdict != Verdict::pass || !contains(run.findings.sites(), mutation.site)) {
      continue;
    }
    if (title(run) != likely_killer) {
      candidates.push_back(&run);
    } else if (const Kill kill = try_to_kill(mutation, run, run.findings.schedules); kill.by) {
      return kill;
    }
  }
  for (std::uint64_t schedules = kFirstTry; schedules <= last_try; schedules *= kGrowth) {
    for (const Run* run : candidates) {
      if (run->exploration.bound && schedules < kFirstBoundedTry) continue;
      if (const Kill kill = try_to_kill(mutation, *run, schedules); kill.by) return kill;
    }
    if (schedules < kFirstBoundedTry) continue;
    std::erase_if(candidates, [&](const Run* run) { return run->findings.schedules <= schedules; });
  }
  return {};
}

void update_killers(Killers killers, std::span<const Mutant> mutants, std::span<const Kill> kills) {
  for (std::size_t i = 0; i != mutants.size(); ++i) {
    if (kills[i].by == nullptr) continue;
    killers.erase(mutants[i].key);
    if (kills[i].schedules > kWorthRemembering) killers[mutants[i].key] = title(*kills[i].by);
  }
  write_killers(killers);
}

}  // namespace

bool replay_mutant(const std::string& id, std::vector<Run> runs, const Sources& sources) {
  const std::vector<Mutant> mutants = find_mutants(executed_sites(runs, sources), sources);
  const auto mutant =
      std::ranges::find_if(mutants, [&](const Mutant& m) { return m.id == id || m.key == id; });
  if (mutant == mutants.end()) {
    std::string message = "no mutant is called '" + id + "'; these models have";
    for (const Mutant& other : mutants) message.append("\n  ").append(other.id);
    throw std::invalid_argument(mutants.empty() ? message + " none" : message);
  }
  std::erase_if(runs, [](const Run& run) { return run.findings.verdict != Verdict::pass; });
  for (Run& run : runs) run.exploration.mutation = mutant->mutation;
  return replay(runs, sources);
}

bool check_mutants(std::span<const Run> runs, const Sources& sources, const Settings& settings) {
  const std::vector<Site> sites = executed_sites(runs, sources);
  std::vector<Mutant> mutants = find_mutants(sites, sources);
  std::erase_if(mutants, [&](const Mutant& mutant) {
    const auto names_it = [&](const std::string& part) {
      return mutant.key.find(part) != std::string::npos;
    };
    return !settings.only.empty() && std::ranges::none_of(settings.only, names_it);
  });
  const Survivors argued = read_survivors(settings.survivors);
  const Killers killers = read_killers();
  const auto kills =
      run_in_processes<Kill>(mutants.size(), settings.jobs, [&](std::size_t i, Kill& kill) {
        const auto killer = killers.find(mutants[i].key);
        kill = find_killer(mutants[i].mutation, runs, killer == killers.end() ? "" : killer->second,
                           argued.contains(mutants[i].key) ? kFirstTry : kLastTry);
      });

  int width = 0;
  for (const Mutant& m : mutants) width = std::max(width, static_cast<int>(m.key.size()));
  std::printf("\n%-*s  %4s  %s\n", width, "mutant", "line", "result");
  bool has_passed = true;
  const auto row = [&](const std::string& key, unsigned line, bool fine, const std::string& fate) {
    std::printf("%-*s  %4u  %s%s\n", width, key.c_str(), line, fine ? "" : "FAIL: ", fate.c_str());
    has_passed &= fine;
  };

  std::size_t killed = 0;
  std::size_t survived = 0;
  for (std::size_t i = 0; i != mutants.size(); ++i) {
    const std::string& key = mutants[i].key;
    const unsigned line = mutants[i].mutation.site.origin().line();
    const bool is_argued = argued.contains(key);
    if (const Kill& kill = kills[i]; kill.by != nullptr) {
      ++killed;
      row(key, line, !is_argued,
          std::string(is_argued ? "argued, but " : "") + to_string(kill.verdict) + " in " +
              kill.by->model->name);
    } else {
      survived += is_argued ? 0U : 1U;
      row(key, line, is_argued, is_argued ? "argued" : "survived");
    }
  }

  std::size_t total = mutants.size();
  const bool is_whole_check =
      settings.filters.empty() && settings.only.empty() && !settings.at_most;
  if (is_whole_check) {
    for (const OrderedCall& call : sources.unexecuted_calls(sites)) {
      ++total;
      ++survived;
      row(call.file, call.first_line, false, "no model executes it");
    }
    for (const std::string& key : argued) {
      if (std::ranges::count(mutants, key, &Mutant::key) != 0) continue;
      row(key, 0, false, "argued, but there is no such mutant");
    }
  }
  std::printf("\n%zu mutants: %zu killed, %zu argued, %zu survived\n", total, killed,
              total - killed - survived, survived);
  if (settings.remember) update_killers(is_whole_check ? Killers() : killers, mutants, kills);
  return has_passed;
}

}  // namespace sluice::verify
