#pragma once

// The rows in which queues for one producer and one consumer meet.

#include <string>

#include "driver/round_trip.hpp"
#include "driver/stream.hpp"

namespace sluice::bench {

template <class Queue, class Calls>
void enter_spsc_with(const std::string& subject) {
  if constexpr (Calls::template kOfferedBy<Queue>) {
    add_stream<Queue, Calls>("spsc", subject, {});
    if constexpr (Calls::kItems == 1) {
      const std::string table = "spsc/" + std::string(Calls::kName);
      const std::string rest = "/1P1C/8B/cap1024/" + subject;
      const Workload eager{.backoff = kSinglePause};
      add_variants(table + "-round-trip" + rest, round_trip<Queue, Calls>, eager, false);
      if constexpr (Calls::kPolls) {
        add_variants(table + "-single-pause" + rest, stream<Queue, Calls>, eager, false);
      }
    }
  }
}

/// Enters `Queue` in each row whose calls it offers.
template <class Queue>
void enter_spsc(const std::string& subject) {
  enter_spsc_with<Queue, TryCalls>(subject);
  enter_spsc_with<Queue, BlockingCalls>(subject);
  enter_spsc_with<Queue, TryBatchCalls>(subject);
  enter_spsc_with<Queue, BlockingBatchCalls>(subject);
}

}  // namespace sluice::bench
