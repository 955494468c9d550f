#pragma once

// Interposition: a function that the executable defines replaces the C library's, even for calls
// from shared libraries.

#include <utility>

namespace sluice::check {

struct alignas(16) Symbol {
  const char* name;
  void* address;
};

/// The function that a hook replaces.
template <class Signature>
struct Original : Symbol {
  template <class... Args>
  auto operator()(Args&&... args) const {
    return reinterpret_cast<Signature*>(address)(std::forward<Args>(args)...);
  }
};

}  // namespace sluice::check

/// Begins the definition of the function with the C symbol `name`. It is weak, so that a program
/// may bring its own.
#define SLUICE_DEFINE(Result, name, ...)                                                    \
  [[gnu::weak, gnu::visibility("default")]] Result hook_##name(__VA_ARGS__) __asm__(#name); \
  Result hook_##name(__VA_ARGS__)

/// As SLUICE_DEFINE, for a function whose original is wanted, as `original_NAME`. start.cpp looks
/// them all up before anything else runs.
#define SLUICE_HOOK(Result, name, ...)                                                           \
  [[gnu::used, gnu::retain, gnu::section("sluice_check_originals")]] static constinit ::sluice:: \
      check::Original<Result(__VA_ARGS__)> original_##name{{#name, nullptr}};                    \
  SLUICE_DEFINE(Result, name, __VA_ARGS__)
