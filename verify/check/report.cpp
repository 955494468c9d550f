#include "check/report.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cinttypes>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <iostream>

#include <fcntl.h>
#include <sys/syscall.h>

#include "check/libc.hpp"
#include "check/symbols.hpp"

namespace sluice::check {
namespace {

constexpr std::size_t kDefaultRows = 20;
constexpr std::size_t kEventsConsidered = 1024;
constexpr std::size_t kDeepestStack = 40;

using Message = std::array<char, 1024>;
using Stack = Vector<const SourceLine*>;

/// Not a String, as the arena may be what has failed.
#define SLUICE_FORMAT(message, pattern)                                   \
  Message message;                                                        \
  va_list arguments;                                                      \
  va_start(arguments, pattern);                                           \
  std::vsnprintf((message).data(), (message).size(), pattern, arguments); \
  va_end(arguments)

void print_stack(const Stack& all) {
  // Hides the standard library's frames. Of a run of another library's, it keeps the first and
  // last.
  Stack stack;
  for (const SourceLine* line : all) {
    if (!settings.history && line->owner == Owner::standard) continue;
    const auto is_library = [&](std::size_t back) {
      return stack[stack.size() - back]->owner == Owner::library;
    };
    if (!settings.history && line->owner == Owner::library && stack.size() >= 2 && is_library(1) &&
        is_library(2)) {
      stack.pop_back();
    }
    stack.push_back(line);
  }
  if (stack.empty()) stack = all;
  for (std::size_t i = 0; i != std::min(stack.size(), kDeepestStack); ++i) {
    const SourceLine& line = *stack[i];
    dprintf(report_fd, "    %-28s %s\n", line.position().c_str(), line.function.c_str());
  }
  if (stack.size() > kDeepestStack)
    dprintf(report_fd, "    and %zu more\n", stack.size() - kDeepestStack);
}

String state_of(const Thread& thread) {
  if (thread.asleep.what == nullptr) {
    if (&thread == self) return "is running";
    return thread.place.frame == nullptr ? "has not begun" : "can run";
  }
  const Thread* const awaited = thread.asleep.awaited == nullptr ? nullptr : *thread.asleep.awaited;
  if (awaited == nullptr) return format("waits %s", thread.asleep.what);
  const bool joins = std::strcmp(thread.asleep.what, "to join") == 0;
  return format(joins ? "waits %s T%u" : "waits %s held by T%u", thread.asleep.what,
                awaited->number);
}

/// A line of the history, which stands for the steps in a row that one line of the program made.
struct Row {
  const Event* event;
  const SourceLine* line;    // The program's own, if possible.
  const SourceLine* within;  // The library's, if the step was made in one.
  unsigned steps;
};

Row row_for(const Event& event, const Stack& stack) {
  const auto first = [&](auto wanted) -> const SourceLine* {
    const auto found =
        std::ranges::find_if(stack, [&](const SourceLine* line) { return wanted(*line); });
    return found == stack.end() ? nullptr : *found;
  };
  const SourceLine* const own =
      first([](const SourceLine& line) { return line.owner == Owner::program; });
  const SourceLine* const inner = first([](const SourceLine& line) {
    const auto has = [&](const char* part) { return line.file.find(part) != String::npos; };
    if (line.owner != Owner::standard) return true;
    return settings.history && !has("/atomic_base.h") && !has("/gthr") &&
           !line.file.ends_with("/atomic");
  });
  const SourceLine* const line = own != nullptr ? own : inner;
  return {&event, line, inner == line ? nullptr : inner, 1};
}

bool continues(const Row& row, const Row& next) {
  return !settings.history && !row.event->is_deviation && !next.event->is_deviation &&
         row.event->thread == next.event->thread && row.line != nullptr && next.line != nullptr &&
         row.line->line == next.line->line && row.line->file == next.line->file;
}

void print_history(std::span<const Event> events, const Symbols& symbols) {
  Vector<Row> rows;
  for (const Event& event : events) {
    Row row = row_for(event, symbols.stack_at(event.place));
    if (!rows.empty() && continues(rows.back(), row)) {
      row.steps += rows.back().steps;
      rows.pop_back();
    }
    rows.push_back(row);
  }
  if (rows.empty()) return;

  dprintf(report_fd, "\nThe last steps:\n");
  const std::size_t shown =
      std::min<std::size_t>(rows.size(), settings.history.value_or(kDefaultRows));
  for (const Row& row : std::span(rows).last(shown)) {
    String what = format(row.event->what, row.event->value);
    if (row.steps > 1) {
      what = format("%s (last of %u)", what.c_str(), row.steps);
    } else if (row.within != nullptr) {
      what += format(" in %s", row.within->position().c_str());
    }
    if (row.line == nullptr) {
      dprintf(report_fd, "  T%-2u %s\n", row.event->thread->number, what.c_str());
    } else {
      dprintf(report_fd, "  T%-2u %-40s %-20s %.70s\n", row.event->thread->number, what.c_str(),
              row.line->position().c_str(), row.line->text().c_str());
    }
  }
}

void print_schedule(Place earlier, bool with_history) {
  std::span<const Event> events = history->latest();
  const std::size_t wanted = with_history ? settings.history.value_or(kEventsConsidered) : 0;
  events = events.last(std::min(events.size(), wanted));

  if (is_in_standard_library(self->place.pc)) self->place = with_uninstrumented_calls(self->place);
  Vector<Place> places{earlier};
  for (const Thread* thread : all_threads()) places.push_back(thread->place);
  for (const Event& event : events) places.push_back(event.place);
  const Symbols symbols(places);

  print_stack(symbols.stack_at(earlier));
  const auto print_thread = [&](const Thread& thread) {
    if (thread.has_ended) return;
    dprintf(report_fd, "T%u %s\n", thread.number, state_of(thread).c_str());
    print_stack(symbols.stack_at(thread.place));
  };
  dprintf(report_fd, "\n");
  print_thread(*self);
  for (const Thread* thread : all_threads()) {
    if (thread != self) print_thread(*thread);
  }
  print_history(events, symbols);
}

/// Quotes `word` for a shell, if it needs that.
String quoted(const char* word) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::strchr("_-+=.,/:", c) != nullptr;
  };
  const std::span text(word, std::strlen(word));
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return word;
  String result = "'";
  for (const char c : text) c == '\'' ? result += "'\\''" : result += c;
  return result + "'";
}

bool is_being_debugged() {
  std::array<char, 4096> status{};
  const int fd = libc::open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  if (fd < 0 || libc::read(fd, status.data(), status.size() - 1) <= 0) return false;
  return std::strstr(status.data(), "TracerPid:\t0") == nullptr;
}

void begin_report(int status) {
  in_program = nullptr;
  if (schedule.progress == nullptr) return;
  // A second verdict means that the report itself has crashed.
  if (const int first = schedule.progress->verdict.exchange(status)) end_process(first);
  if (self == nullptr || ftrylockfile(stdout) != 0) return;
  std::cout.flush();
  std::fflush(stdout);
}

[[noreturn]] void end_report(int status) {
  if (self != nullptr) {
    print_replay(schedule.number);
    // The program may have closed every descriptor.
    schedule.progress->has_reported = libc::fcntl(report_fd, F_GETFD) >= 0;
    if (settings.replay && is_being_debugged()) {
      std::signal(SIGTRAP, SIG_DFL);
      std::raise(SIGTRAP);  // The debugger stops here, with the faulty thread selected.
    }
  }
  end_process(status);
}

[[noreturn]] void report_fault(Place earlier, const char* verdict, const Message& message) {
  begin_report(kFaultFound);
  dprintf(report_fd, "sluice-check: %s in schedule %" PRIu64 "\n%s\n", verdict, schedule.number,
          message.data());
  if (self != nullptr) print_schedule(earlier, true);
  end_report(kFaultFound);
}

}  // namespace

String format(const char* pattern, ...) {
  SLUICE_FORMAT(message, pattern);
  return message.data();
}

void fail(const char* verdict, const char* pattern, ...) {
  SLUICE_FORMAT(message, pattern);
  report_fault({}, verdict, message);
}

void fail_after(Place earlier, const char* verdict, const char* pattern, ...) {
  SLUICE_FORMAT(message, pattern);
  report_fault(earlier, verdict, message);
}

void refuse(const char* pattern, ...) {
  SLUICE_FORMAT(message, pattern);
  begin_report(kCannotCheck);
  dprintf(report_fd, "sluice-check: error: %s\n", message.data());
  if (self != nullptr && self->place.frame != nullptr) print_schedule({}, false);
  end_report(kCannotCheck);
}

void print_replay(std::uint64_t number) {
  if (settings.replay) return;
  dprintf(report_fd, "\nTo replay it: %sSLUICE_CHECK_REPLAY=%" PRIu64, settings.replay_prefix,
          number);
  for (const char* word : command_line) dprintf(report_fd, " %s", quoted(word).c_str());
  dprintf(report_fd, "\n");
}

void end_process(int status) {
  for (;;) syscall(SYS_exit_group, status);
}

}  // namespace sluice::check

// engine/search.hpp calls this when it cannot go on.
void sluice::verify::fail(std::string_view why, Where /*at*/) {
  check::refuse("%.*s", static_cast<int>(why.size()), why.data());
}
