#include "driver/sources.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>

namespace sluice::verify {
namespace {

constexpr auto npos = std::string_view::npos;

constexpr std::array kUnmodelledNames{
    "std::atomic",
    "__atomic",
    "std::thread",
    "std::jthread",
    "std::this_thread",
    "thread_local",
    "pthread_",
    "std::mutex",
    "std::shared_mutex",
    "std::condition_variable",
    "std::call_once",
    "std::stop_callback",
    "_clock::now",
    "std::recursive_",
    "std::timed_mutex",
    "std::shared_timed_mutex",
    "std::latch",
    "std::barrier",
    "std::counting_semaphore",
    "std::binary_semaphore",
    "std::async",
    "std::future",
    "std::shared_future",
    "std::promise",
    "std::packaged_task",
    "using namespace std;",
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

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '~';
}

std::string_view last_name_in(std::string_view text) {
  std::size_t begin = text.size();
  while (begin != 0 && is_in_name(text[begin - 1])) --begin;
  return text.substr(begin);
}

enum class Use { call, member_call, scoped_call, declaration };

/// How the name that follows `text` is used.
Use use_after(std::string_view text) {
  if (text.ends_with('.') || text.ends_with("->")) return Use::member_call;
  if (text.ends_with("::")) return Use::scoped_call;
  if (!text.ends_with(' ')) return Use::call;
  const std::string_view word =
      last_name_in(text.substr(0, text.size() - (text.ends_with("& ") ? 2 : 1)));
  return word.empty() || word == "return" || word == "else" ? Use::call : Use::declaration;
}

/// A name and a pair of parentheses, with what stands directly between them.
struct Parentheses {
  std::string_view name;
  Use use;
  OrderedCall place;
  unsigned orders = 0;
  unsigned strong_orders = 0;
  bool declares_caller = false;
  bool forwards_caller = false;
};

/// Every pair in the file. A strong order that is in no parentheses gets an entry of its own.
std::vector<Parentheses> parentheses_in(const std::string& file,
                                        const std::vector<std::string>& lines) {
  std::vector<Parentheses> open;
  std::vector<Parentheses> closed;
  for (unsigned number = 1; number <= lines.size(); ++number) {
    const std::string_view code = code_of(lines[number - 1]);
    for (std::size_t i = 0; i != code.size(); ++i) {
      const std::string_view rest = code.substr(i);
      if (code[i] == '(') {
        const std::string_view name = last_name_in(code.substr(0, i));
        open.push_back({name, use_after(code.substr(0, i - name.size())), {file, number, number}});
      } else if (open.empty()) {
        if (starts_with_strong_order(rest))
          closed.push_back({"", Use::call, {file, number, number}, 1, 1});
      } else if (code[i] == ')') {
        closed.emplace_back(open.back()).place.last_line = number;
        open.pop_back();
      } else {
        open.back().orders += rest.starts_with("memory_order") ? 1U : 0U;
        open.back().strong_orders += starts_with_strong_order(rest) ? 1U : 0U;
        open.back().declares_caller |= rest.starts_with("platform::Caller");
        open.back().forwards_caller |= rest.starts_with("caller)");
      }
    }
  }
  return closed;
}

/// The name of the file's folder, which is the same under include/ and src/.
std::string subsystem_of(const std::string& path) {
  return std::filesystem::path(path).parent_path().filename();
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

std::vector<OrderedCall> Sources::unexecuted_calls(std::span<const Site> executed) const {
  std::vector<Parentheses> all;
  std::set<std::pair<std::string, std::string_view>> wrappers;
  std::set<std::string_view> other_functions;
  for (const auto& [path, lines] : files_) {
    for (const Parentheses& found : parentheses_in(path, lines)) {
      if (found.declares_caller) {
        wrappers.emplace(subsystem_of(path), found.name);
      } else if (found.use == Use::declaration && !path.starts_with("verify/")) {
        other_functions.insert(found.name);
      }
      if (is_shipped_path(path)) all.push_back(found);
    }
  }

  // The text does not show an object's class, so a member call is left out if a function that is
  // not a wrapper has the same name.
  const auto calls_a_wrapper = [&](const Parentheses& call) {
    return wrappers.contains({subsystem_of(call.place.file), call.name}) && call.orders == 0 &&
           !call.declares_caller && !call.forwards_caller &&
           (call.use == Use::call ||
            (call.use == Use::member_call && !other_functions.contains(call.name)));
  };
  std::vector<OrderedCall> accesses;
  std::vector<OrderedCall> wrapper_calls;
  for (const Parentheses& call : all) {
    accesses.insert(accesses.end(), call.strong_orders, call.place);
    if (calls_a_wrapper(call)) wrapper_calls.push_back(call.place);
  }

  const auto remove_call_at = [&](std::vector<OrderedCall>& calls, Where at) {
    const auto call = std::ranges::find_if(calls, [&, file = path(at)](const OrderedCall& c) {
      return c.file == file && c.first_line <= at.line() && at.line() <= c.last_line;
    });
    if (call != calls.end()) calls.erase(call);
  };
  for (const Site& site : executed) {
    if (site.order != std::memory_order_relaxed) remove_call_at(accesses, site.at);
    if (site.is_wrapped() || site.access == Access::inner_call) {
      remove_call_at(wrapper_calls, site.origin());
    }
  }
  accesses.insert(accesses.end(), wrapper_calls.begin(), wrapper_calls.end());
  return accesses;
}

std::vector<std::string> Sources::platform_bypasses() const {
  std::vector<std::string> bypasses;
  for (const auto& [path, lines] : files_) {
    if (!is_shipped_path(path) && !path.starts_with("verify/models/")) continue;
    for (std::size_t i = 0; i != lines.size(); ++i) {
      for (const std::string_view name : kUnmodelledNames) {
        if (code_of(lines[i]).find(name) == npos) continue;
        bypasses.push_back(std::string(name) + " at " + path + ":" + std::to_string(i + 1));
      }
    }
  }
  return bypasses;
}

std::string_view function_name(Where at) {
  const std::string_view signature = at.function_name();
  for (std::size_t end = 1; end < signature.size(); ++end) {
    if (signature[end] == '(' && is_in_name(signature[end - 1])) {
      return last_name_in(signature.substr(0, end));
    }
  }
  return signature;
}

}  // namespace sluice::verify
