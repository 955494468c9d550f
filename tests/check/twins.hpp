#pragma once

// A test is a pair of programs: a right one, and its twin with one fault. `run` checks them.

#include <cstdlib>
#include <thread>
#include <utility>

namespace twins {

struct Twins {
  const char* name;
  const char* verdict;  ///< What the faulty one's report must contain.
  void (*body)(bool faulty);
  const Twins* next;
};

inline const Twins* all = nullptr;

/// Runs each function on a thread of its own, and joins them.
template <class... Functions>
void concurrently(Functions... functions) {
  const std::jthread threads[]{std::jthread(functions)...};
}

inline void expect(bool holds) {
  if (!holds) std::abort();
}

/// Keeps a value, and so the accesses that made it, from being optimised away.
template <class T>
void use(const T& value) {
  __asm__ volatile("" : : "g"(&value) : "memory");
}

}  // namespace twins

/// The body has `faulty`.
#define TWINS(name, verdict)                                                  \
  static void name(bool faulty);                                              \
  static twins::Twins name##_twins{#name, verdict, name,                      \
                                   std::exchange(twins::all, &name##_twins)}; \
  static void name(bool faulty)
