#include "driver/round_trip.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

#include <benchmark/benchmark.h>

namespace sluice::bench {

void time_trips(benchmark::State& state, const std::function<Id(Id)>& trip) {
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;

  // Filled now, so that no trip is charged for a page fault.
  std::vector<Clock::duration> times(static_cast<std::size_t>(window() / 100ns) + 1);
  Id id = 0;
  bool intact = true;
  const auto run_for = [&](Seconds limit) {
    std::size_t count = 0;
    auto last = Clock::now();
    for (const auto end = last + limit; last < end && count != times.size();) {
      ++id;
      intact &= trip(id) == id;
      const auto now = Clock::now();
      times[count++] = now - last;
      last = now;
    }
    return count;
  };

  run_for(window() / 5);
  times.resize(run_for(window()));
  if (!intact) return fail(state, "wrong checksum: an item came back changed");

  std::ranges::sort(times);
  const auto per_mille = [&](std::size_t rank) {
    return times[times.size() * rank / 1000] / 1.0ns;
  };
  state.SetIterationTime(window().count());
  state.counters["p50_ns"] = static_cast<double>(per_mille(500));
  state.counters["p99_ns"] = static_cast<double>(per_mille(990));
  state.counters["p99.9_ns"] = static_cast<double>(per_mille(999));
}

}  // namespace sluice::bench
