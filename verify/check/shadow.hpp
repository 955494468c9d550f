#pragma once

// What the checker knows of each byte of the program's memory: the accesses that a later one could
// race with, and the state of the atomic or lock that begins there.

#include <cstddef>
#include <cstdint>

#include "check/arena.hpp"

namespace sluice::check {

enum class AccessKind : std::uint8_t { read, write, atomic_read, atomic_write, free };

/// Fails if the calling thread's access races, or is to freed memory. An atomic access must be
/// reported after it has taken effect, as it may be ordered by its own acquire.
void access(const volatile void* object, std::size_t size, AccessKind use);

/// Drops all that is known of memory that has been freed or unmapped.
void forget(Region memory);

/// The checker's state for `object`, or null. `kind` tells apart several states at one address. A
/// non-atomic write there drops them.
[[nodiscard]] void*& attachment(const volatile void* object, const void* kind);

/// The `T` that stands for the object at this address, which is made on first use.
template <class T>
[[nodiscard]] T& state_of(const volatile void* object) {
  static constinit char kind = 0;
  void*& state = attachment(object, &kind);
  if (state == nullptr) state = make<T>();
  return *static_cast<T*>(state);
}

}  // namespace sluice::check
