#include "check/symbols.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/libc.hpp"
#include "check/report.hpp"

namespace sluice::check {
namespace {

constexpr auto npos = std::string_view::npos;

void for_each_call(Place place, auto visit) {
  if (place.pc != nullptr) visit(place.pc);
  for (const Frame* frame = place.frame; frame != nullptr; frame = frame->caller) {
    if (frame->return_address != nullptr) visit(frame->return_address);
  }
}

bool read_line(std::FILE* file, String& line) {
  line.clear();
  int c = 0;
  while ((c = std::fgetc(file)) != EOF && c != '\n') line += static_cast<char>(c);
  return c != EOF || !line.empty();
}

/// Without its return type, template arguments and parameters.
String short_name(std::string_view name) {
  String brief;
  int depth = 0;
  for (std::size_t i = 0; i != name.size(); ++i) {
    const char c = name[i];
    if (name.substr(i).starts_with("operator")) {
      const std::size_t end = std::min(name.find('(', i + std::strlen("operator(")), name.size());
      if (depth == 0) brief += name.substr(i, std::min(end, name.find('<', i + 10)) - i);
      i = depth == 0 ? end - 1 : std::min(name.find_first_not_of("<>=-", i + 8), name.size()) - 1;
    } else if (c == '<' || c == '(' || c == '[') {
      ++depth;
    } else if (c == '>' || c == ')' || c == ']') {
      --depth;
    } else if (depth == 0 && name.substr(i).starts_with(" const")) {
      i += std::strlen("const");
    } else if (depth == 0 && c == ' ') {
      if (i + 1 != name.size() && name[i + 1] != '&') brief.clear();
    } else if (depth == 0 && c != '&' && !(c == ':' && (brief.empty() || brief.ends_with("::")))) {
      brief += c;
    }
  }
  if (const std::size_t lambda = brief.rfind("{lambda");
      lambda != npos && brief.ends_with("}::operator()")) {
    brief.erase(lambda) += "lambda";
  }
  return brief;
}

/// "/a/b/../c" is "/a/c".
String without_dot_dots(String path) {
  for (std::size_t up = 0; (up = path.find("/../", 1)) != npos;) {
    const std::size_t parent = path.rfind('/', up - 1);
    if (parent == npos) break;
    path.erase(parent, up + std::strlen("/..") - parent);
  }
  return path;
}

Owner owner_of(const SourceLine& source) {
  const auto is_in = [&](const char* folder) { return source.file.find(folder) != npos; };
  if (source.line == 0 || is_in("/verify/check/") || is_in("/sysdeps/") || is_in("/nptl/") ||
      is_in("/csu/")) {
    return Owner::hidden;
  }
  if (is_in("/c++/")) return Owner::standard;
  const bool is_sluice =
      is_in("include/sluice/") || source.file.starts_with(SLUICE_SOURCE_ROOT "/src/");
  return is_sluice || is_in("/usr/include/") || is_in("/usr/local/include/") ? Owner::library
                                                                             : Owner::program;
}

/// The standard output of a command, or null.
std::FILE* start_command(const Vector<String>& words) {
  Vector<char*> arguments;
  for (const String& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return nullptr;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  libc::close(ends[1]);
  return fdopen(ends[0], "r");
}

const link_map* module_of(const void* pc) {
  Dl_info symbol;
  void* module = nullptr;
  return dladdr1(pc, &symbol, &module, RTLD_DL_LINKMAP) == 0 ? nullptr
                                                             : static_cast<link_map*>(module);
}

}  // namespace

String SourceLine::position() const {
  return line == 0 ? file : format("%s:%u", file.c_str() + (file.rfind('/') + 1), line);
}

String SourceLine::text() const {
  String code;
  std::FILE* const source = std::fopen(file.c_str(), "re");
  if (source == nullptr) return code;
  for (unsigned read = 0; read != line && read_line(source, code);) ++read;
  std::fclose(source);
  return code.erase(0, code.find_first_not_of(" \t"));
}

Symbols::Symbols(std::span<const Place> places) {
  for (const Place& place : places) {
    for_each_call(place, [&](const void* pc) {
      const auto at = std::ranges::lower_bound(addresses_, pc, {}, &Address::pc);
      if (at == addresses_.end() || at->pc != pc) addresses_.insert(at, {pc, {}});
    });
  }
  for (auto first = addresses_.begin(); first != addresses_.end();) {
    const link_map* const module = module_of(first->pc);
    const auto last = std::find_if(first, addresses_.end(), [&](const Address& address) {
      return module_of(address.pc) != module;
    });
    if (module != nullptr && !is_in_standard_library(first->pc)) {
      const String executable = format("/proc/%d/exe", getpid());
      look_up({first, last}, *module->l_name == '\0' ? executable.c_str() : module->l_name,
              module->l_addr);
    }
    first = last;
  }
}

void Symbols::look_up(std::span<Address> addresses, const char* module, std::uintptr_t base) {
  Vector<String> command{"addr2line", "-aCfie", module};
  for (const Address& address : addresses)
    command.push_back(format("%#zx", address_of(address.pc) - 1 - base));

  // It prints each address, and then a function and a position for each call at that address.
  std::size_t seen = 0;
  if (std::FILE* const output = start_command(command)) {
    for (String first, second; read_line(output, first);) {
      if (first.starts_with("0x")) {
        ++seen;
      } else if (seen - 1 < addresses.size() && read_line(output, second)) {
        const std::size_t colon = std::min(second.rfind(':'), second.size());
        SourceLine source{short_name(first), without_dot_dots(second.substr(0, colon))};
        if (colon != second.size())
          source.line = static_cast<unsigned>(std::strtoul(&second[colon + 1], nullptr, 10));
        source.owner = owner_of(source);
        addresses[seen - 1].lines.push_back(source);
      }
    }
    std::fclose(output);
  }
  if (seen != 0) return;
  for (std::size_t i = 0; i != addresses.size(); ++i) {
    addresses[i].lines.push_back(
        {"(install binutils for addr2line)", command[i + 3], 0, Owner::program});
  }
}

Vector<const SourceLine*> Symbols::stack_at(Place place) const {
  Vector<const SourceLine*> stack;
  for_each_call(place, [&](const void* pc) {
    for (const SourceLine& line :
         std::ranges::lower_bound(addresses_, pc, {}, &Address::pc)->lines) {
      if (line.owner != Owner::hidden) stack.push_back(&line);
    }
  });
  return stack;
}

}  // namespace sluice::check
