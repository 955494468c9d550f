#pragma once

// Running the models with one memory order weakened.

#include <span>
#include <string>
#include <vector>

#include "driver/searches.hpp"
#include "driver/sources.hpp"

namespace sluice::verify {

/// Hunts each mutant with the models that execute it, and prints the table. False if one survives
/// that is not among the `argued` keys; or, when every model ran, if an order was never executed,
/// an argued key matches nothing, or fewer than nine in ten die.
[[nodiscard]] bool check_mutants(std::span<const Run> runs, const Sources& sources,
                                 std::span<const std::string> argued, const Settings& settings);

/// As replay(), with the order that `id` names weakened. Throws std::invalid_argument if the runs
/// that passed do not execute it.
[[nodiscard]] bool replay_mutant(const std::string& id, std::vector<Run> runs,
                                 const Sources& sources);

}  // namespace sluice::verify
