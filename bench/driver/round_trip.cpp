#include "driver/round_trip.hpp"

#include <benchmark/benchmark.h>

#include "driver/latencies.hpp"

namespace sluice::bench {

void time_trips(benchmark::State& state, const std::function<Id(Id)>& trip) {
  Id id = 0;
  bool intact = true;
  const auto run_for = [&](Seconds limit) {
    Latencies times;
    auto last = Latencies::Clock::now();
    for (const auto end = last + limit; last < end;) {
      ++id;
      intact &= trip(id) == id;
      const auto now = Latencies::Clock::now();
      times.add(now - last);
      last = now;
    }
    return times;
  };

  run_for(window() / 5);
  run_for(window()).record(state);
  state.SetIterationTime(window().count());
  if (!intact) fail(state, "wrong checksum: an item came back changed");
}

}  // namespace sluice::bench
