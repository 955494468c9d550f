#pragma once

#include "check/arena.hpp"

namespace sluice::check {

/// From now on malloc() takes from kHeap.
void open_heap();

/// Fails if `memory` begins or ends in a block that has been freed.
void check_not_freed(Region memory, const char* use);

}  // namespace sluice::check
