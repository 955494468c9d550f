#include "driver/stream.hpp"

namespace sluice::bench {

void Stream::run(benchmark::State& state) {
  Ledger ledger;
  ledger.sent(fill());
  Crew crew(2);
  for (Id producer = 0; producer != workload_.producers; ++producer) {
    const Id first = (producer << 40) + 1;
    crew.spawn([&, first](Crew::Member& self) { ledger.sent(produce(self, first)); });
  }
  for (unsigned consumer = 0; consumer != workload_.consumers; ++consumer) {
    crew.spawn([&](Crew::Member& self) { ledger.received(consume(self)); });
  }

  if (workload_.suspended == Workload::Suspended::nobody) {
    crew.measure(state);
  } else {
    const bool is_producer = workload_.suspended == Workload::Suspended::producer;
    crew.measure_suspended(is_producer ? 0 : workload_.producers, 2 * workload_.capacity, state);
  }

  crew.stop(workload_.producers);
  end();
  crew.stop();
  ledger.received(drain());
  ledger.audit(state);
}

void add_variants(const std::string& name, Run run, Workload workload, bool polls) {
  if (!polls) return add(name, [=](benchmark::State& state) { run(state, workload); });
  for (const Backoff& backoff : kBackoffs) {
    workload.backoff = backoff;
    add(name + backoff.suffix(), [=](benchmark::State& state) { run(state, workload); });
  }
}

}  // namespace sluice::bench
