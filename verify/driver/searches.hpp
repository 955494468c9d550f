#pragma once

// Running the models on the code as it is.

#include <span>
#include <string>
#include <vector>

#include "driver/sources.hpp"
#include "model.hpp"

namespace sluice::verify {

struct Settings {
  std::vector<std::string> filters;  ///< Parts of model names; none means every model.
  std::size_t jobs = 2;
  bool mutants = true;
  /// Random schedules are multiplied until there are this many in all.
  std::optional<std::uint64_t> deep;
  bool replay = false;
  std::uint64_t seed = 1;  ///< Of the first random schedule; each later one takes the next.
  std::optional<std::string> mutant;
  std::vector<std::string> only;  ///< Parts of mutants' keys; none means every mutant.
  /// Cuts every search short, for a first look.
  std::optional<std::uint64_t> at_most;
  bool remember = false;
  std::string root = SLUICE_SOURCE_ROOT;
  std::string survivors = SLUICE_SOURCE_ROOT "/verify/mutants/survivors.txt";
};

/// One search of one model: a row of the table.
struct Run {
  const Model* model;
  Exploration exploration;
  Findings findings{};
  double seconds = 0;
  bool cut_short = false;  ///< By Settings::at_most.
};

/// Throws std::invalid_argument for a filter that matches no model.
[[nodiscard]] std::vector<Run> plan_runs(const Settings& settings);
void execute(std::span<Run> runs, std::size_t jobs);

/// Prints the table. False if any verdict is not the expected one, or a rare path was missed.
[[nodiscard]] bool report_runs(std::span<const Run> runs, const Sources& sources);

/// Prints the history of the first failure among `runs`. False if there is one.
[[nodiscard]] bool replay(std::span<const Run> runs, const Sources& sources);

[[nodiscard]] const char* to_string(Verdict verdict);

}  // namespace sluice::verify
