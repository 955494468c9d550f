// glob() is of no use here: it takes a folder that it may not search for one without matches.

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include <dirent.h>
#include <fnmatch.h>

#include <sluice/records/file_pattern.hpp>

namespace sluice {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

/// The places of the first pair of braces that has a comma, and of the commas between them. As in a
/// shell, other braces stand for themselves.
std::vector<std::size_t> first_choice(const std::string& pattern) {
  std::vector<std::vector<std::size_t>> open;  // The marks of each pair that is yet to close.
  std::vector<std::size_t> first;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '\\') {
      ++at;
    } else if (pattern[at] == '{') {
      open.push_back({at});
    } else if (!open.empty() && (pattern[at] == ',' || pattern[at] == '}')) {
      std::vector<std::size_t>& marks = open.back();
      marks.push_back(at);
      if (pattern[at] == ',') continue;
      if (marks.size() > 2 && (first.empty() || marks[0] < first[0])) first = std::move(marks);
      open.pop_back();
    }
  }
  return first;
}

/// Calls `visit` with each pattern that the braces in `pattern` stand for.
void expand_braces(const std::string& pattern, const auto& visit) {
  const std::vector<std::size_t> marks = first_choice(pattern);
  if (marks.empty()) visit(pattern);
  for (std::size_t i = 1; i < marks.size(); ++i) {
    std::string chosen = pattern.substr(0, marks.front());
    chosen.append(pattern, marks[i - 1] + 1, marks[i] - marks[i - 1] - 1);
    expand_braces(chosen.append(pattern, marks.back() + 1), visit);
  }
}

/// A folder that is not there has no matches. One that fails in another way may be hiding some.
void require_nothing_hidden(const std::string& folder, std::error_code error) {
  if (!error || error == std::errc::no_such_file_or_directory ||
      error == std::errc::not_a_directory) {
    return;
  }
  throw fs::filesystem_error("cannot list a folder of the pattern", folder, error);
}

/// The names in `folder` that match `part`. Not by directory_iterator, which in libstdc++ ends the
/// process if an allocation fails.
Paths matching_names(const std::string& folder, const std::string& part) {
  const std::string path = folder.empty() ? "." : folder;
  if (part.find_first_of("*?[\\") == std::string::npos) {
    std::error_code error;
    const bool found = exists(fs::symlink_status(folder + part, error));
    require_nothing_hidden(path, error);
    return found ? Paths{part} : Paths{};
  }

  Paths names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(path.c_str()), ::closedir);
  while (listing) {
    errno = 0;
    const dirent* const entry = ::readdir(listing.get());  // NOLINT(concurrency-mt-unsafe): our own
    if (entry == nullptr) break;
    if (::fnmatch(part.c_str(), entry->d_name, FNM_PERIOD) == 0) names.emplace_back(entry->d_name);
  }
  require_nothing_hidden(path, {errno, std::generic_category()});
  return names;
}

void add_matches(const std::string& folder, std::string_view pattern, Paths& files);

/// The same in `folder` and in every folder below it. It follows links, but not back into one of
/// the folders `above`, which led to it.
void add_matches_at_any_depth(const std::string& folder, std::string_view pattern, Paths& files,
                              Paths& above) {
  const std::string path = folder.empty() ? "." : folder;
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  require_nothing_hidden(path, error);
  const auto is_this = [&](const std::string& other) { return fs::equivalent(other, path, error); };
  if (!is_folder || std::ranges::any_of(above, is_this)) return;

  add_matches(folder, pattern, files);
  above.push_back(path);
  for (const std::string& name : matching_names(folder, "*")) {
    add_matches_at_any_depth(folder + name + '/', pattern, files, above);
  }
  above.pop_back();
}

/// Adds the files that match `pattern` in `folder`, which is empty or ends with a slash.
void add_matches(const std::string& folder, std::string_view pattern, Paths& files) {
  const std::size_t slash = pattern.find('/');
  const std::string part(pattern.substr(0, slash));
  if (part == "**") {
    std::string_view rest = pattern;
    while (rest.starts_with("**/")) rest.remove_prefix(3);
    Paths above;
    return add_matches_at_any_depth(folder, rest == "**" ? "*" : rest, files, above);
  }
  if (const std::size_t stars = part.find("**");
      stars != std::string::npos && (stars == 0 || part[stars - 1] != '\\')) {
    throw std::invalid_argument("'" + part +
                                "' in a pattern: write **/ for every level, as in **/*.rec, or * "
                                "for one");
  }
  for (const std::string& name : matching_names(folder, part)) {
    if (slash != std::string_view::npos) {
      add_matches(folder + name + '/', pattern.substr(slash + 1), files);
    } else if (std::error_code left_to_the_reader;
               !fs::is_directory(folder + name, left_to_the_reader)) {
      files.push_back(folder + name);
    }
  }
}

/// The longest start of `pattern` that names a folder, with its slash.
std::string literal_folder(const std::string& pattern) {
  std::size_t length = 0;
  std::error_code not_a_folder;
  for (std::size_t slash = pattern.find('/');
       slash != std::string::npos && fs::is_directory(pattern.substr(0, slash + 1), not_a_folder);
       slash = pattern.find('/', slash + 1)) {
    length = slash + 1;
  }
  return pattern.substr(0, length);
}

}  // namespace

std::vector<std::string> match_files(const std::string& pattern) {
  std::error_code not_a_name;
  const fs::file_status literal = fs::status(pattern, not_a_name);
  if (is_directory(literal)) {
    throw fs::filesystem_error("the pattern names a folder; add /* for its files", pattern,
                               std::make_error_code(std::errc::is_a_directory));
  }
  if (exists(literal)) return {pattern};

  const std::string folder = literal_folder(pattern);
  Paths files;
  expand_braces(pattern.substr(folder.size()), [&](const std::string& choice) {
    const std::size_t before = files.size();
    const bool from_root = folder.empty() && choice.starts_with('/');
    add_matches(from_root ? "/" : folder, std::string_view(choice).substr(from_root ? 1 : 0),
                files);
    if (files.size() != before) return;
    throw fs::filesystem_error("no file matches the pattern", folder + choice,
                               std::make_error_code(std::errc::no_such_file_or_directory));
  });
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());  // Braces may overlap.
  return files;
}

}  // namespace sluice
