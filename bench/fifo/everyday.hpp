#pragma once

// Rows for sluice and the queue that it would replace, under loads that programs have.

#include <string>

#include "driver/paced.hpp"
#include "driver/race.hpp"
#include "driver/round_trip.hpp"
#include "driver/stream.hpp"

namespace sluice::bench {

template <class Queue>
void enter_everyday(const std::string& subject) {
  add_paces("paced/fifo", subject, paced<Queue>);
  add_stream<Queue, BatchesIntoSingles>("fifo", subject, {});
  add_stream<Queue, SinglesIntoBatches>("fifo", subject, {});

  const auto add_on_one_cpu = [&](const std::string& kind, Run run, const Workload& workload) {
    add("one-cpu/" + kind + '/' + workload.name("8B") + '/' + subject,
        [=](benchmark::State& state) { on_one_cpu(state, [&] { run(state, workload); }); });
  };
  add_on_one_cpu("round-trip", round_trip<Queue, BlockingCalls>, {});
  add_on_one_cpu("blocking", stream<Queue, BlockingCalls>, {});
  add_on_one_cpu("blocking", stream<Queue, BlockingCalls>, {.producers = 2, .consumers = 2});
  add_on_one_cpu("blocking", stream<Queue, BlockingCalls>, {.capacity = 16});
}

}  // namespace sluice::bench
