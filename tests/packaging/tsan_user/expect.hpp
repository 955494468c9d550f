#pragma once

// Each program here hands plain data between threads in the ways that some classes order. Built
// with -fsanitize=thread against an ordinary build of the library, it must exit with 0 and no
// report. With the argument `race` it makes one of its own, which must be reported.

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <source_location>
#include <thread>

inline void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: failed\n", where.file_name(), where.line());
  std::_Exit(1);
}

void spin_until(const auto& holds) {
  while (!holds()) std::this_thread::yield();
}

/// Writes just after `publish` on one thread, and reads just after `receive` on another. Nothing
/// orders the two, unless the library tells ThreadSanitizer more than is true.
void race_past(const auto& publish, const auto& receive) {
  const auto late = std::make_unique<long>();
  // ThreadSanitizer can miss two accesses at one instant, or one by a thread that is ending.
  std::atomic<bool> unread = false;
  const std::jthread writer([&] {
    publish();
    *late = 1;
    unread.store(true, std::memory_order_relaxed);
    spin_until([&] { return !unread.load(std::memory_order_relaxed); });
  });
  spin_until([&] { return unread.load(std::memory_order_relaxed); });
  receive();
  expect(*late == 1);
  unread.store(false, std::memory_order_relaxed);
}
