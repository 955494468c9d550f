#pragma once

// What every benchmark file uses, whether or not it measures a queue. See bench/README.md.

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace benchmark {
class State;
}  // namespace benchmark

namespace sluice::bench {

using Seconds = std::chrono::duration<double>;

/// Define one at namespace scope; main() calls `add_benchmarks` before anything runs.
struct Suite {
  explicit Suite(void (*add_benchmarks)());
};

/// Adds a benchmark that runs once a repetition and times itself, as with Crew::measure().
void add(const std::string& name, std::function<void(benchmark::State&)> run);

/// Gives the report a line about a subject: what it is, and what it does not promise.
void describe(const std::string& subject, const std::string& traits);

/// Marks the benchmark as wrong, which makes the program exit with a failure.
void fail(benchmark::State& state, const std::string& why);

/// How long a self-timed benchmark measures: SLUICE_BENCH_SECONDS, or 30 ms.
[[nodiscard]] Seconds window();

/// About 100 ns of arithmetic that touches no memory.
void work() noexcept;

/// From 50 to 100 ns of it, as `random_bits` decide, so that threads do not fall into step.
void random_work(std::uint64_t random_bits) noexcept;

}  // namespace sluice::bench
