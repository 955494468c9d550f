#pragma once

// Running the models with one memory order weakened.

#include <span>
#include <string>
#include <vector>

#include "driver/searches.hpp"
#include "driver/sources.hpp"

namespace sluice::verify {

/// Runs each mutant under the models that execute it, and prints the table. A failure kills it.
///
/// False if a mutant survives and is not in survivors.txt, or is there and dies. When every model
/// ran, it is also false if an access was never executed, or if the list names an unknown mutant.
[[nodiscard]] bool check_mutants(std::span<const Run> runs, const Sources& sources,
                                 const Settings& settings);

/// As replay(), with the order that `id` names weakened. Throws std::invalid_argument if the runs
/// that passed do not execute it.
[[nodiscard]] bool replay_mutant(const std::string& id, std::vector<Run> runs,
                                 const Sources& sources);

}  // namespace sluice::verify
