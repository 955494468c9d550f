#include "driver/stream.hpp"

namespace sluice::bench {

void Stream::run(benchmark::State& state) {
  Ledger ledger;
  Crew crew(2);
  for (Id producer = 0; producer != workload_.producers; ++producer) {
    const Id first = (producer << 40) + 1;
    crew.spawn([&, first](Crew::Member& self) { ledger.sent(produce(self, first)); });
  }
  for (unsigned consumer = 0; consumer != workload_.consumers; ++consumer) {
    crew.spawn([&](Crew::Member& self) { ledger.received(consume(self)); });
  }

  const Crew::Victims producers{0, workload_.producers};
  const Crew::Victims consumers{workload_.producers, workload_.consumers};
  const std::size_t slack = 2 * workload_.capacity;
  switch (workload_.suspended) {
    case Workload::Suspended::nobody: crew.measure(state); break;
    case Workload::Suspended::producer: crew.measure_without(producers, slack, state); break;
    case Workload::Suspended::consumer: crew.measure_without(consumers, slack, state); break;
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
