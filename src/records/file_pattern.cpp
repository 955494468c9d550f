#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <system_error>

#include <glob.h>

#include <sluice/records/file_pattern.hpp>

namespace sluice {
namespace {

/// A folder that is not there has no matches. One that cannot be listed may be hiding some.
int stops_the_search(const char* /*folder*/, int error) {
  return error == ENOENT || error == ENOTDIR ? 0 : 1;
}

/// Escapes the longest start of `pattern` that names a folder, so that glob() takes it as it is.
std::string with_literal_folder(std::string_view pattern) {
  std::size_t length = 0;
  std::error_code not_a_folder;
  for (std::size_t slash = pattern.find('/');
       slash != std::string_view::npos &&
       std::filesystem::is_directory(pattern.substr(0, slash + 1), not_a_folder);
       slash = pattern.find('/', slash + 1)) {
    length = slash;
  }
  constexpr std::string_view kSpecial = "*?[]{}\\";
  std::string escaped;
  for (const char letter : pattern.substr(0, length)) {
    if (kSpecial.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped.append(pattern.substr(length));
}

[[noreturn]] void fail(const char* problem, const std::string& pattern, std::errc error) {
  throw std::filesystem::filesystem_error(problem, pattern, std::make_error_code(error));
}

}  // namespace

std::vector<std::string> match_files(const std::string& pattern) {
  std::error_code not_a_name;
  const std::filesystem::file_status literal = std::filesystem::status(pattern, not_a_name);
  if (is_directory(literal)) {
    fail("the pattern names a folder; add /* for its files", pattern, std::errc::is_a_directory);
  }
  if (exists(literal)) return {pattern};

  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  constexpr int kFlags = GLOB_BRACE | GLOB_MARK | GLOB_NOSORT;
  const std::string escaped = with_literal_folder(pattern);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only with GLOB_TILDE
  const int outcome = ::glob(escaped.c_str(), kFlags, stops_the_search, &found);
  if (outcome == GLOB_NOSPACE) throw std::bad_alloc();
  if (outcome == GLOB_ABORTED) {
    fail("cannot list a folder of the pattern", pattern, static_cast<std::errc>(errno));
  }

  std::vector<std::string> files;
  for (const std::string_view name : std::span(found.gl_pathv, found.gl_pathc)) {
    if (!name.ends_with('/')) files.emplace_back(name);
  }
  if (files.empty()) {  // glob() keeps quiet about why a plain name was not found.
    throw std::filesystem::filesystem_error("no file matches the pattern", pattern, not_a_name);
  }
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());  // Braces may overlap.
  return files;
}

}  // namespace sluice
