#include "driver/latencies.hpp"

#include <numeric>

#include <benchmark/benchmark.h>

namespace sluice::bench {

void Latencies::add(const Latencies& others) noexcept {
  for (std::size_t i = 0; i != counts_.size(); ++i) counts_[i] += others.counts_[i];
}

void Latencies::record(benchmark::State& state, const std::string& prefix) const {
  if (std::reduce(counts_.begin(), counts_.end()) == 0) return;  // No thread got a core in time.
  state.counters[prefix + "p50_ns"] = nanoseconds_at(500);
  state.counters[prefix + "p99_ns"] = nanoseconds_at(990);
  state.counters[prefix + "p99.9_ns"] = nanoseconds_at(999);
}

double Latencies::nanoseconds_at(std::uint64_t per_mille) const noexcept {
  const std::uint64_t rank = std::reduce(counts_.begin(), counts_.end()) * per_mille / 1000;
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i != counts_.size(); ++i) {
    seen += counts_[i];
    if (seen > rank) return static_cast<double>(std::uint64_t{i % kSteps} << (i / kSteps));
  }
  return 0;
}

}  // namespace sluice::bench
