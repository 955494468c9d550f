#include "driver/suite.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>

namespace sluice::bench {
namespace {

std::vector<void (*)()>& suites() {
  static std::vector<void (*)()> all;
  return all;
}

bool any_failed = false;
Seconds measured_window{0.03};
unsigned steps_of_work = 0;

/// Each step needs the one before, so the time is proportional to `steps`.
[[gnu::noinline]] void multiply(unsigned steps) noexcept {
  std::uint64_t value = 3;
  for (; steps != 0; --steps) {
    value *= value;
    asm volatile("" : "+r"(value));
  }
}

unsigned steps_taking(Seconds time) {
  constexpr unsigned kTrialSteps = 100'000;
  Seconds fastest = Seconds::max();
  for (int trial = 0; trial != 50; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    multiply(kTrialSteps);
    fastest = std::min<Seconds>(fastest, std::chrono::steady_clock::now() - start);
  }
  return static_cast<unsigned>(kTrialSteps * time / fastest);
}

}  // namespace

Suite::Suite(void (*add_benchmarks)()) { suites().push_back(add_benchmarks); }

void add(const std::string& name, std::function<void(benchmark::State&)> run) {
  const auto once = [run = std::move(run)](benchmark::State& state) {
    while (state.KeepRunning()) run(state);
  };
  benchmark::RegisterBenchmark(name.c_str(), once)
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

void describe(const std::string& subject, const std::string& traits) {
  benchmark::AddCustomContext("subject " + subject, traits);
}

void fail(benchmark::State& state, const std::string& why) {
  any_failed = true;
  state.SkipWithError(why.c_str());
}

Seconds window() { return measured_window; }

void work() noexcept { multiply(steps_of_work); }

void random_work(std::uint64_t random_bits) noexcept {
  const auto spared = static_cast<unsigned>((random_bits >> 32) * (steps_of_work / 2 + 1) >> 32);
  multiply(steps_of_work - spared);
}

}  // namespace sluice::bench

int main(int argc, char** argv) {
  using namespace sluice::bench;

  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return EXIT_FAILURE;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread so far.
  if (const char* seconds = std::getenv("SLUICE_BENCH_SECONDS")) {
    measured_window = Seconds(std::strtod(seconds, nullptr));
    if (!(measured_window >= Seconds(0.001) && measured_window <= Seconds(10))) {
      std::cerr << "SLUICE_BENCH_SECONDS must be from 0.001 to 10, not " << seconds << '\n';
      return EXIT_FAILURE;
    }
  }
  steps_of_work = steps_taking(std::chrono::nanoseconds(100));

  benchmark::AddCustomContext("compiler", SLUICE_BENCH_COMPILER);
  benchmark::AddCustomContext("skipped", SLUICE_BENCH_SKIPPED);
  for (const auto add_benchmarks : suites()) add_benchmarks();
  const bool any_ran = benchmark::RunSpecifiedBenchmarks() != 0;
  benchmark::Shutdown();
  return any_ran && !any_failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
