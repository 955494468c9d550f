#pragma once

#include <sluice/fifo_queue.hpp>

#include "model.hpp"

namespace sluice::verify {

using TrackedQueue = FifoQueue<Tracked>;

/// Pushes what must be accepted.
void put(auto& queue, int value) { SLUICE_EXPECT(queue.push(Tracked(value)) == Status::ok); }

/// The element's value, or 0 if there is none.
[[nodiscard]] inline int value_or_zero(const Result<Tracked>& result) {
  return result ? result->value() : 0;
}

}  // namespace sluice::verify
