#pragma once

// The library's source text, to name the sites that models execute and to find those they do not.

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/explore.hpp"

namespace sluice::verify {

/// A call that names an order stronger than relaxed, or one of a function that takes a Caller.
struct OrderedCall {
  std::string file;
  unsigned first_line;
  unsigned last_line;
};

class Sources {
 public:
  /// Reads include/, src/ and verify/ under `root`.
  explicit Sources(const std::string& root);

  /// From the project's root, as in "src/status.cpp".
  [[nodiscard]] std::string path(Where at) const;
  [[nodiscard]] std::string position(Where at) const;
  [[nodiscard]] std::string_view line(Where at) const;
  /// Whether it is in the library, outside platform/.
  [[nodiscard]] bool is_shipped(Where at) const;

  /// The `[name]` in the comment above the statement, or nothing.
  [[nodiscard]] std::string_view pairing(Where at) const;

  /// The library's ordered calls that match none of the `executed` sites.
  [[nodiscard]] std::vector<OrderedCall> unexecuted_calls(std::span<const Site> executed) const;

  /// Where shipped code or a model names an atomic, thread, lock or clock without sluice::platform.
  [[nodiscard]] std::vector<std::string> platform_bypasses() const;

 private:
  [[nodiscard]] std::string_view line(const std::string& path, std::size_t number) const;

  std::map<std::string, std::vector<std::string>> files_;
};

/// The enclosing function's name, without its class, parameters or lambdas, which compilers spell
/// differently.
[[nodiscard]] std::string_view function_name(Where at);

[[nodiscard]] std::vector<std::string> read_lines(const std::string& path);

}  // namespace sluice::verify
