#pragma once

// Running the models with one memory order weakened.

#include <span>
#include <string>
#include <vector>

#include "driver/searches.hpp"
#include "driver/sources.hpp"

namespace sluice::verify {

/// Hunts each mutant with the models that execute it, and prints the table. False if one survives
/// without an argument, or dies despite one; or, when every model ran, if an access was never
/// executed or an argument is for no mutant.
[[nodiscard]] bool check_mutants(std::span<const Run> runs, const Sources& sources,
                                 const Settings& settings);

/// As replay(), with the order that `id` names weakened. Throws std::invalid_argument if the runs
/// that passed do not execute it.
[[nodiscard]] bool replay_mutant(const std::string& id, std::vector<Run> runs,
                                 const Sources& sources);

}  // namespace sluice::verify
