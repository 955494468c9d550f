#pragma once

// The rows in which unbounded queues meet. The capacity in a row's name is what a subject may
// reserve beforehand, and FifoQueue's bound.

#include <string>

#include "driver/race.hpp"
#include "driver/stream.hpp"

namespace sluice::bench {

template <class Queue, class Calls>
void enter_unbounded_with(const std::string& subject) {
  if constexpr (Calls::template kOfferedBy<Queue>) {
    for (const Workload& workload : balanced_workloads()) {
      add_stream<Queue, Calls>("unbounded", subject, workload);
    }
  }
}

/// Enters `Queue` in each row whose calls it offers.
template <class Queue>
void enter_unbounded(const std::string& subject) {
  enter_unbounded_with<Queue, TryCalls>(subject);
  enter_unbounded_with<Queue, BlockingCalls>(subject);
  if constexpr (TryCalls::kOfferedBy<Queue>) add_races<Queue>("unbounded", subject);
}

}  // namespace sluice::bench
