#pragma once

// Running the models with one memory order weakened.

#include <span>
#include <string>
#include <vector>

#include "driver/searches.hpp"
#include "driver/sources.hpp"

namespace sluice::verify {

struct Mutant {
  Mutation mutation;
  /// Survives edits elsewhere in the file: "event_count.cpp Ticket [interrupt] load
  /// acquire>relaxed".
  std::string key;
  /// For the command line: "event_count.cpp:10:relaxed".
  std::string id;
};

/// Every weakening by one step of a shipped order that `runs` executed.
[[nodiscard]] std::vector<Mutant> find_mutants(std::span<const Run> runs, const Sources& sources);

/// Hunts each mutant with the models that execute it, and prints the table. False if one survives
/// that is not among the `argued` keys; or, when every model ran, if an order was never executed,
/// an argued key matches nothing, or fewer than nine in ten die.
[[nodiscard]] bool check_mutants(std::span<const Run> runs, const Sources& sources,
                                 std::span<const std::string> argued, const Settings& settings);

}  // namespace sluice::verify
