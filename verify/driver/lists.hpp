#pragma once

// The two lists in verify/mutants/, each of which describes its format at its top.

#include <map>
#include <set>
#include <string>

namespace sluice::verify {

/// The keys of the "argued" mutants: those that no model kills, for a reason that the list gives.
using Survivors = std::set<std::string>;

/// Throws std::runtime_error if a key has no argument, or has two.
[[nodiscard]] Survivors read_survivors(const std::string& path);

/// For a mutant's key, the search to try first.
using Killers = std::map<std::string, std::string>;

[[nodiscard]] Killers read_killers();
void write_killers(const Killers& killers);

}  // namespace sluice::verify
