#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <thread>

#include "driver/suite.hpp"

namespace sluice::bench {

/// Threads that loop until told to stop, and a stopwatch that watches them from outside.
///
/// A run lasts a fixed time, not a fixed number of items, so a subject that collapses or stalls
/// gets a low figure and takes no longer. Starting and ending threads is outside the measurement.
class Crew {
 public:
  /// What a thread sees of the crew. Aligned so that no two share a pair of cache lines.
  class alignas(128) Member {
   public:
    [[nodiscard]] bool running() const noexcept { return !stop_.load(std::memory_order_relaxed); }

    /// Publishes how many steps this thread has made in all.
    void report(std::uint64_t steps) noexcept { steps_.store(steps, std::memory_order_relaxed); }

   private:
    friend Crew;
    std::atomic<bool> stop_{false};
    std::atomic<std::uint64_t> steps_{0};
    std::thread thread_;
  };

  /// `steps_per_item` is 2 where one thread reports an item's push and another its pop.
  explicit Crew(unsigned steps_per_item = 1) : steps_per_item_(steps_per_item) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { stop(); }

  /// Starts a thread. `body` begins once measuring does.
  void spawn(std::function<void(Member&)> body);

  /// Warms up, watches for window(), and sets `items_per_second` and `cpu_ns_per_item`.
  void measure(benchmark::State& state);

  /// As measure(), and sets `slowest_share_pct`: the slowest thread's part of all steps.
  void measure_with_share(benchmark::State& state);

  /// Lets the threads run for window(), where they keep their own figures.
  void run_unwatched();

  /// As measure(), with a thread suspended. The thread spawned `first`th and the next take turns at
  /// being stopped at arbitrary instructions. The suspension measured is the first that stalls the
  /// others, or else the last. `slack` is how many items may still move before a stall shows.
  void measure_suspended(std::size_t first, std::size_t slack, benchmark::State& state);

  /// Stops and joins the first `count` threads spawned, or all.
  void stop(std::size_t count = SIZE_MAX);

 private:
  struct Reading;

  void start();
  void warm_up();
  [[nodiscard]] std::uint64_t steps() const noexcept;
  [[nodiscard]] Reading watch(Seconds time) const;
  [[nodiscard]] Reading watch_suspended(std::size_t first, std::size_t slack);

  unsigned steps_per_item_;
  std::atomic<bool> started_{false};
  std::deque<Member> members_;
};

}  // namespace sluice::bench
