#pragma once

// Call stacks. A schedule's stacks form one tree, so an access records its stack as one pointer.

#include "check/arena.hpp"

namespace sluice::check {

/// A call that is, or was, in progress.
struct Frame {
  const void* return_address = nullptr;  ///< Null at the root.
  Frame* caller = nullptr;
  Frame* first_callee = nullptr;
  Frame* sibling = nullptr;

  [[nodiscard]] Frame* callee(const void* returns_to) {
    for (Frame* known = first_callee; known != nullptr; known = known->sibling) {
      if (known->return_address == returns_to) return known;
    }
    return first_callee = make<Frame>(Frame{returns_to, this, nullptr, first_callee});
  }
};

/// The instruction before `pc`, and how it was reached.
struct Place {
  Frame* frame = nullptr;
  const void* pc = nullptr;
};

/// Notes where the C and C++ libraries are loaded.
void find_standard_libraries();

/// Whether `pc` is in one of those libraries. They report neither their calls nor their atomics.
[[nodiscard]] bool is_in_standard_library(const void* pc);

/// Adds the calls between `place.frame` and `place.pc`, which must be on this thread's stack.
[[nodiscard]] Place with_uninstrumented_calls(Place place);

}  // namespace sluice::check
