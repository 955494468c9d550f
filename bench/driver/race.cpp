#include "driver/race.hpp"

#include <algorithm>
#include <thread>
#include <vector>

#include <sched.h>

namespace sluice::bench {
namespace {

/// Those that this process may use, which in a container need not be all.
std::vector<unsigned> usable_cores() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<unsigned> cores;
  for (unsigned core = 0; core != CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

[[nodiscard]] bool pin_to(unsigned core) {
  cpu_set_t only{};
  CPU_SET(core, &only);
  return sched_setaffinity(0, sizeof only, &only) == 0;
}

}  // namespace

void Phases::finish(std::uint64_t phase, const Crew::Member& self) noexcept {
  ++finishes_;
  while (finishes_ < (phase + 1) * threads_ && self.running()) kSinglePause();
}

void run_race(benchmark::State& state, const Workload& workload, Ledger& ledger,
              const std::function<Racer(const Racer&)>& body) {
  const std::vector<unsigned> cores = usable_cores();
  const unsigned threads = workload.producers;
  std::vector<Latencies> latencies(threads);
  std::atomic<bool> all_pinned{true};

  for (const bool timed : {false, true}) {
    Phases phases(threads);
    Crew crew(2);
    for (unsigned thread = 0; thread != threads; ++thread) {
      crew.spawn([&, thread](Crew::Member& self) {
        if (!pin_to(cores.at(thread))) all_pinned = false;
        phases.finish(0, self);
        const Racer done = body({.self = self,
                                 .phases = phases,
                                 .latencies = timed ? &latencies[thread] : nullptr,
                                 .works = workload.works,
                                 .next = (Id{thread} << 40) + 1});
        ledger.sent(done.sent);
        ledger.received(done.received);
      });
    }
    timed ? crew.run_unwatched() : crew.measure_with_share(state);
  }

  Latencies all;
  for (const Latencies& own : latencies) all.add(own);
  all.record(state, "call_");
  if (!all_pinned) fail(state, "the system refused to pin a thread to a core");
}

void on_one_cpu(benchmark::State& state, const std::function<void()>& run) {
  std::thread([&] {
    pin_to(usable_cores().front()) ? run() : fail(state, "the system refused to pin a thread");
  }).join();
}

void add_race(const std::string& table, const std::string& subject, Run run, Workload workload) {
  const auto cores = static_cast<unsigned>(usable_cores().size());
  for (unsigned half = 1; half < cores; half *= 2) {
    workload.producers = workload.consumers = std::min(2 * half, cores);
    const std::string row = table + '/' + std::to_string(workload.producers) + "T/8B/cap" +
                            std::to_string(workload.capacity);
    for (const bool works : {false, true}) {
      workload.works = works;
      add(row + (works ? "/work50-100ns/" : "/") + subject,
          [=](benchmark::State& state) { run(state, workload); });
    }
  }
}

}  // namespace sluice::bench
