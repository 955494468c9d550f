#include "driver/sources.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace sluice::verify {
namespace {

constexpr auto npos = std::string_view::npos;

constexpr std::array kBehindTheSeam{
    "std::atomic",       "__atomic",
    "std::thread",       "std::jthread",
    "std::this_thread",  "thread_local",
    "pthread_",          "std::mutex",
    "std::shared_mutex", "std::condition_variable",
    "std::call_once",    "std::stop_callback",
    "_clock::now",
};

std::string_view trim(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

bool is_shipped_path(std::string_view path) {
  return (path.starts_with("include/") || path.starts_with("src/")) &&
         path.find("/platform/") == npos;
}

std::string_view code_of(std::string_view line) { return line.substr(0, line.find("//")); }

bool starts_with_strong_order(std::string_view code) {
  for (const std::string_view prefix : {"memory_order_", "memory_order::"}) {
    if (code.starts_with(prefix)) return !code.substr(prefix.size()).starts_with("relaxed");
  }
  return false;
}

/// Adds the parentheses around each order, so a compare-exchange with two is added twice. An order
/// outside any stands for itself.
void add_ordered_calls(const std::string& file, const std::vector<std::string>& lines,
                       std::vector<OrderedCall>& calls) {
  struct Parenthesis {
    unsigned line;
    unsigned orders;
  };
  std::vector<Parenthesis> open;
  for (unsigned number = 1; number <= lines.size(); ++number) {
    for (auto rest = code_of(lines[number - 1]); !rest.empty(); rest.remove_prefix(1)) {
      if (rest.front() == '(') {
        open.push_back({number, 0});
      } else if (rest.front() == ')' && !open.empty()) {
        calls.insert(calls.end(), open.back().orders, {file, open.back().line, number});
        open.pop_back();
      } else if (starts_with_strong_order(rest)) {
        open.empty() ? calls.push_back({file, number, number}) : void(++open.back().orders);
      }
    }
  }
}

}  // namespace

std::vector<std::string> read_lines(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

Sources::Sources(const std::string& root) {
  for (const char* folder : {"/include", "/src", "/verify"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root + folder)) {
      const std::string path = entry.path();
      if (path.ends_with("pp")) files_[path.substr(root.size() + 1)] = read_lines(path);
    }
  }
}

std::string Sources::path(Where at) const {
  const std::string_view compiled_as = at.file_name();
  for (const auto& [path, lines] : files_) {
    if (compiled_as.ends_with(path)) return path;
  }
  return std::string(compiled_as);
}

std::string Sources::position(Where at) const {
  return at.line() == 0 ? "" : path(at) + ":" + std::to_string(at.line());
}

std::string_view Sources::line(const std::string& path, std::size_t number) const {
  const auto file = files_.find(path);
  if (file == files_.end() || number == 0 || number > file->second.size()) return {};
  return trim(file->second[number - 1]);
}

std::string_view Sources::line(Where at) const { return line(path(at), at.line()); }

bool Sources::is_shipped(Where at) const { return is_shipped_path(path(at)); }

std::string_view Sources::pairing(Where at) const {
  const std::string file = path(at);
  for (std::size_t number = at.line(); number != 0; --number) {
    const std::string_view text = line(file, number);
    if (const std::size_t comment = text.find("// ["); comment != npos) {
      const std::string_view name = text.substr(comment + 3);
      return name.substr(0, name.find(']') + 1);
    }
    if (text.empty() || (number != at.line() && code_of(text).ends_with(';'))) break;
  }
  return {};
}

std::vector<OrderedCall> Sources::ordered_calls_outside(std::span<const Site> executed) const {
  std::vector<OrderedCall> calls;
  for (const auto& [path, lines] : files_) {
    if (is_shipped_path(path)) add_ordered_calls(path, lines, calls);
  }
  for (const Site& site : executed) {
    const auto call = std::ranges::find_if(calls, [&, file = path(site.at)](const OrderedCall& c) {
      return c.file == file && c.first_line <= site.at.line() && site.at.line() <= c.last_line;
    });
    if (call != calls.end()) calls.erase(call);
  }
  return calls;
}

std::vector<std::string> Sources::seam_bypasses() const {
  std::vector<std::string> bypasses;
  for (const auto& [path, lines] : files_) {
    if (!is_shipped_path(path)) continue;
    for (std::size_t i = 0; i != lines.size(); ++i) {
      for (const std::string_view name : kBehindTheSeam) {
        if (code_of(lines[i]).find(name) == npos) continue;
        bypasses.push_back(std::string(name) + " at " + path + ":" + std::to_string(i + 1));
      }
    }
  }
  return bypasses;
}

std::string_view function_name(Where at) {
  const std::string_view signature = at.function_name();
  const auto in_name = [&](std::size_t i) {
    const char c = signature[i];
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '~';
  };
  for (std::size_t end = 1; end < signature.size(); ++end) {
    if (signature[end] != '(' || !in_name(end - 1)) continue;
    std::size_t begin = end;
    while (begin != 0 && in_name(begin - 1)) --begin;
    return signature.substr(begin, end - begin);
  }
  return signature;
}

}  // namespace sluice::verify
