#pragma once

// The rows in which locks are compared. A lock is anything with lock() and unlock().

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <mutex>
#include <numeric>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "driver/crew.hpp"
#include "driver/suite.hpp"

namespace sluice::bench {

/// What a thread does in each turn, in units of work(), beside adding one to a shared counter.
struct Turn {
  unsigned work_inside = 0;
  unsigned work_outside = 0;
  bool timed = false;  ///< Reading the clock costs more than a free lock, so few rows do.
};

template <class Lock, Turn kTurn>
void take_turns(benchmark::State& state, unsigned threads) {
  using Clock = std::chrono::steady_clock;
  const auto now = [] { return kTurn.timed ? Clock::now() : Clock::time_point(); };

  struct alignas(128) {
    Lock lock;
    std::uint64_t counter = 0;
  } shared;
  std::vector<std::uint64_t> turns(threads);
  std::vector<Clock::duration> longest_waits(threads);

  Crew crew;
  for (unsigned id = 0; id != threads; ++id) {
    crew.spawn([&, id](Crew::Member& member) {
      std::uint64_t taken = 0;
      Clock::duration longest{};
      while (member.running()) {
        const auto asked = now();
        {
          const std::scoped_lock inside(shared.lock);
          longest = std::max(longest, now() - asked);
          ++shared.counter;
          for (unsigned i = 0; i != kTurn.work_inside; ++i) work();
        }
        member.report(++taken);
        for (unsigned i = 0; i != kTurn.work_outside; ++i) work();
      }
      turns[id] = taken;
      longest_waits[id] = longest;
    });
  }
  crew.measure(state);
  crew.stop();

  if (shared.counter != std::reduce(turns.begin(), turns.end())) {
    return fail(state, "wrong count: two threads were inside at once");
  }
  if (kTurn.timed) {
    state.counters["longest_wait_us"] =
        std::chrono::duration<double, std::micro>(std::ranges::max(longest_waits)).count();
  }
}

template <class Lock>
void enter_lock(const std::string& subject) {
  const auto add_rows = [&](const std::string& table, auto run,
                            std::initializer_list<unsigned> counts) {
    for (const unsigned threads : counts) {
      const std::string row = "section/" + table + "/" + std::to_string(threads) + "T/";
      add(row + subject, [=](benchmark::State& state) { run(state, threads); });
    }
  };
  add_rows("short", take_turns<Lock, Turn{}>, {1, 2, 4, 16});
  add_rows("short-timed", take_turns<Lock, Turn{.timed = true}>, {2, 4, 16});
  add_rows("spaced", take_turns<Lock, Turn{.work_outside = 2}>, {2, 16});
  add_rows("long-timed", take_turns<Lock, Turn{.work_inside = 100, .timed = true}>, {2, 16});
}

}  // namespace sluice::bench
