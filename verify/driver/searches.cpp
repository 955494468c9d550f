#include "driver/searches.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <ctime>
#include <stdexcept>

#include "driver/workers.hpp"

namespace sluice::verify {
namespace {

// A bounded search that needs more has too high a bound, and fails.
constexpr std::uint64_t kMostBoundedSchedules = 3'000'000;

/// A control is a model with a planted fault, which shows that the checker can find it.
bool is_control(const Model& model) { return model.options.expected != Verdict::pass; }

bool is_named(const Model& model, const std::string& part) {
  return model.name.find(part) != std::string::npos;
}

std::vector<const Model*> selected_models(const Settings& settings) {
  for (const std::string& part : settings.filters) {
    if (std::ranges::none_of(all_models(), [&](const Model& m) { return is_named(m, part); })) {
      throw std::invalid_argument("no model has '" + part + "' in its name");
    }
  }
  std::vector<const Model*> models;
  for (const Model& model : all_models()) {
    const auto names_it = [&](const std::string& part) { return is_named(model, part); };
    if (settings.filters.empty() || std::ranges::any_of(settings.filters, names_it)) {
      models.push_back(&model);
    }
  }
  // A control fails by design, and would hide the failure that is to be replayed.
  const auto fails_by_design = [](const Model* model) { return is_control(*model); };
  if (settings.replay && !std::ranges::all_of(models, fails_by_design)) {
    std::erase_if(models, fails_by_design);
  }
  return models;
}

/// Multiplies the random searches' schedules alike, until there are at least `total`.
void scale_random_searches(std::span<Run> runs, std::uint64_t total) {
  const auto counts = [](const Run& run) {
    return !run.exploration.bound && !is_control(*run.model);
  };
  std::uint64_t ordinary = 0;
  for (const Run& run : runs) ordinary += counts(run) ? run.exploration.max_schedules : 0;
  for (Run& run : runs) {
    if (counts(run)) run.exploration.max_schedules *= (total - 1) / ordinary + 1;
  }
}

std::string search_name(const Run& run) {
  if (!run.exploration.bound) return "random";
  if (run.findings.extent == Extent::exhaustive) return "full";
  return "bound " + std::to_string(*run.exploration.bound);
}

bool reaches(const Run& run, std::string_view goal, const Sources& sources) {
  return std::ranges::any_of(run.findings.sites(), [&](const Site& site) {
    if (site.access == Access::label) return goal == site.label;
    return site.took_effect && (goal == function_name(site.origin()) ||
                                goal == function_name(site.at) || goal == sources.pairing(site.at));
  });
}

/// A path that the random search had to reach and did not, or nothing.
std::string missed_path(const Run& run, const Sources& sources) {
  if (run.exploration.bound || run.findings.verdict != Verdict::pass) return {};
  for (const std::string& goal : run.model->options.reaches) {
    if (!reaches(run, goal, sources)) return goal;
  }
  return {};
}

struct Judgement {
  bool as_expected;
  std::string text;
};

Judgement judge(const Run& run, const Sources& sources) {
  const bool sampled = run.findings.extent == Extent::sampled;
  if (run.cut_short && sampled && run.findings.verdict == Verdict::pass) return {true, "cut short"};
  const std::string missed = missed_path(run, sources);
  const Verdict verdict = missed.empty() ? run.findings.verdict : Verdict::missed_path;
  const std::string found = to_string(verdict) + (missed.empty() ? "" : " " + missed);
  if (verdict != run.model->options.expected) {
    return {false, verdict == Verdict::pass ? "the control was not rejected" : found};
  }
  if (is_control(*run.model)) return {true, "pass (rejected: " + found + ")"};
  if (run.exploration.bound && sampled) {
    return {false, "unfinished; lower its bound"};
  }
  return {true, found};
}

void print_failure(const Findings& findings, const Sources& sources) {
  std::printf("%s in schedule %" PRIu64, to_string(findings.verdict), findings.schedules);
  if (findings.verdict == Verdict::failed_expectation || findings.verdict == Verdict::data_race ||
      findings.verdict == Verdict::bad_memory) {
    std::printf(" at %s %s", sources.position(findings.failed_at).c_str(), findings.reason.data());
  }
  std::puts("");
}

void print_history(const Sources& sources) {
  for (const Event& event : last_history()) {
    const std::string position = sources.position(event.at);
    const std::string code(sources.line(event.at).substr(0, 80));
    std::printf("T%u  %-22s %#-14" PRIx64 " %-24s %s\n", event.thread, event.what, event.value,
                position.substr(position.rfind('/') + 1).c_str(), code.c_str());
  }
}

}  // namespace

const char* to_string(Verdict verdict) {
  switch (verdict) {
    case Verdict::crash: return "crash or hang";
    case Verdict::pass: return "pass";
    case Verdict::failed_expectation: return "failed expectation";
    case Verdict::data_race: return "data race";
    case Verdict::bad_memory: return "use of invalid memory";
    case Verdict::leak: return "leak";
    case Verdict::deadlock: return "deadlock";
    case Verdict::livelock: return "livelock";
    case Verdict::missed_path: return "never reached";
  }
  return "?";
}

std::vector<Run> plan_runs(const Settings& settings) {
  std::vector<Run> runs;
  for (const Model* model : selected_models(settings)) {
    const Options& options = model->options;
    runs.push_back({model,
                    {.model = model->body,
                     .first_seed = settings.seed,
                     .max_schedules = std::max<std::uint64_t>(options.random, 1)}});
    if (options.bound) {
      runs.push_back(
          {model,
           {.model = model->body, .bound = options.bound, .max_schedules = kMostBoundedSchedules}});
    }
  }
  if (settings.deep) scale_random_searches(runs, *settings.deep);
  for (Run& run : runs) {
    run.cut_short = settings.at_most && *settings.at_most < run.exploration.max_schedules;
    if (run.cut_short) run.exploration.max_schedules = *settings.at_most;
  }
  return runs;
}

void execute(std::span<Run> runs, std::size_t jobs) {
  struct Timed {
    Findings findings;
    std::clock_t cpu_time;
  };
  const auto results =
      run_in_processes<Timed>(runs.size(), jobs, [&](std::size_t i, Timed& result) {
        explore(runs[i].exploration, result.findings);
        result.cpu_time = std::clock();
      });
  for (std::size_t i = 0; i != runs.size(); ++i) {
    runs[i].findings = results[i].findings;
    runs[i].seconds = static_cast<double>(results[i].cpu_time) / CLOCKS_PER_SEC;
  }
}

bool report_runs(std::span<const Run> runs, const Sources& sources) {
  int width = 0;
  for (const Run& run : runs) width = std::max(width, static_cast<int>(run.model->name.size()));
  std::printf("%-*s  %-8s %10s %7s  %s\n", width, "model", "search", "schedules", "CPU s",
              "verdict");

  std::uint64_t schedules = 0;
  std::size_t failures = 0;
  for (const Run& run : runs) {
    const Findings& findings = run.findings;
    const auto [as_expected, verdict] = judge(run, sources);
    std::printf("%-*s  %-8s %10" PRIu64 " %7.1f  %s%s\n", width, run.model->name.c_str(),
                search_name(run).c_str(), findings.schedules, run.seconds,
                as_expected ? "" : "FAIL: ", verdict.c_str());
    schedules += findings.schedules;
    failures += as_expected ? 0U : 1U;

    if (as_expected || findings.verdict == Verdict::pass) continue;
    std::printf("    ");
    print_failure(findings, sources);
    std::printf("    scripts/verify --replay %s", run.model->name.c_str());
    if (!run.exploration.bound) {
      std::printf(" --seed %" PRIu64, run.exploration.first_seed + findings.schedules - 1);
    }
    std::puts("");
  }
  std::printf("\n%zu searches, %" PRIu64 " schedules, %zu failed\n", runs.size(), schedules,
              failures);
  return failures == 0;
}

bool replay(std::span<const Run> runs, const Sources& sources) {
  for (const Run& run : runs) {
    const Findings findings = run_in_processes<Findings>(1, 1, [&](std::size_t, Findings& result) {
                                explore(run.exploration, result);
                                if (result.verdict != Verdict::pass) print_history(sources);
                              }).front();
    if (findings.verdict == Verdict::pass) continue;
    std::printf("\n%s, %s search: ", run.model->name.c_str(), search_name(run).c_str());
    print_failure(findings, sources);
    return false;
  }
  std::puts("No schedule fails.");
  return true;
}

}  // namespace sluice::verify
