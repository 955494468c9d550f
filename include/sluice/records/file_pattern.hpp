#pragma once

#include <string>
#include <vector>

#include <sluice/platform/compiler.hpp>

namespace sluice {

/// The files that match a shell pattern (`*`, `?`, `[a-z]`, `{a,b}`, and `**/` for any number of
/// folders). They are sorted by bytes, whatever the locale, so every rank of a job gets the same
/// list. The name of an existing file, or of an existing folder at the start of the pattern, stands
/// for itself.
///
/// Throws std::filesystem::filesystem_error if the pattern, or one of the choices in its braces,
/// matches nothing, or a folder that could hold a match cannot be listed or searched;
/// std::invalid_argument for `**` inside a name.
[[nodiscard]] SLUICE_API std::vector<std::string> match_files(const std::string& pattern);

}  // namespace sluice
