#include "driver/crew.hpp"

#include <algorithm>
#include <csignal>
#include <ctime>
#include <ranges>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>
#include <pthread.h>

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

/// Holds one thread asleep in a signal handler, wherever the signal found it.
class Suspender {
 public:
  Suspender() { std::signal(SIGUSR1, hold); }
  Suspender(const Suspender&) = delete;
  Suspender& operator=(const Suspender&) = delete;
  ~Suspender() { ++turn; }

  /// Suspends `thread`, and only then lets the one before go: they never compete for a core.
  void suspend(std::thread& thread) {
    const unsigned before = turn;
    pthread_kill(thread.native_handle(), SIGUSR1);
    while (turn == before || held != 1) nap();
  }

 private:
  static void nap() noexcept {
    const timespec time{.tv_sec = 0, .tv_nsec = 100'000};
    nanosleep(&time, nullptr);
  }

  static void hold(int /*signal*/) {
    ++held;
    for (const unsigned mine = ++turn; turn == mine;) nap();
    --held;
  }

  static inline std::atomic<unsigned> turn{0};
  static inline std::atomic<unsigned> held{0};
};

Seconds process_cpu_time() { return Seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC); }

}  // namespace

struct Crew::Reading {
  double items;
  Seconds elapsed;
  Seconds cpu;

  void record(benchmark::State& state) const {
    state.SetIterationTime(elapsed.count());
    state.counters["items_per_second"] = items / elapsed.count();
    if (items > 0) state.counters["cpu_ns_per_item"] = cpu / 1ns / items;
  }
};

void Crew::spawn(std::function<void(Member&)> body) {
  Member& member = members_.emplace_back();
  member.thread_ = std::thread([this, &member, body = std::move(body)] {
    started_.wait(false);
    body(member);
  });
}

void Crew::measure(benchmark::State& state) {
  warm_up();
  watch(window()).record(state);
}

void Crew::measure_with_share(benchmark::State& state) {
  warm_up();
  std::vector<std::uint64_t> before;
  before.reserve(members_.size());
  for (const Member& member : members_) before.push_back(member.steps_);
  watch(window()).record(state);

  std::uint64_t fewest = UINT64_MAX;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i != members_.size(); ++i) {
    const std::uint64_t made = members_[i].steps_ - before[i];
    fewest = std::min(fewest, made);
    total += made;
  }
  state.counters["slowest_share_pct"] =
      total == 0 ? 0 : 100 * static_cast<double>(fewest) / static_cast<double>(total);
}

void Crew::run_unwatched() {
  start();
  std::this_thread::sleep_for(window());
}

void Crew::measure_suspended(std::size_t first, std::size_t slack, benchmark::State& state) {
  warm_up();
  watch_suspended(first, slack).record(state);
}

// Nothing here may allocate, as the suspended thread may hold one of malloc's locks.
Crew::Reading Crew::watch_suspended(std::size_t first, std::size_t slack) {
  const auto others_go_on = [&] {
    for (double items = 0; items <= static_cast<double>(slack);) {
      const double more = watch(100us).items;
      // A glance may meet threads that are only waiting for a core, so look twice.
      if (more == 0 && watch(2ms).items == 0) return false;
      items += more;
    }
    return true;
  };

  Suspender suspender;
  const auto give_up = std::chrono::steady_clock::now() + 5 * window();
  for (std::size_t turn = 0;; ++turn) {
    suspender.suspend(members_.at(first + turn % 2).thread_);
    const bool is_last = std::chrono::steady_clock::now() > give_up;
    if (others_go_on() && !is_last) continue;
    const Reading reading = watch(window());
    if (reading.items == 0 || is_last) return reading;
  }
}

void Crew::stop(std::size_t count) {
  auto leaving = members_ | std::views::take(std::min(count, members_.size()));
  for (Member& member : leaving) member.stop_ = true;
  start();
  for (Member& member : leaving) {
    if (member.thread_.joinable()) member.thread_.join();
  }
}

void Crew::start() {
  started_ = true;
  started_.notify_all();
}

void Crew::warm_up() {
  start();
  std::this_thread::sleep_for(window() / 5);
}

std::uint64_t Crew::steps() const noexcept {
  std::uint64_t total = 0;
  for (const Member& member : members_) total += member.steps_.load(std::memory_order_relaxed);
  return total;
}

Crew::Reading Crew::watch(Seconds time) const {
  // The clocks enclose the counts, so losing the core in between can only lower a figure.
  const Seconds cpu_before = process_cpu_time();
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t steps_before = steps();
  std::this_thread::sleep_for(time);
  return {.items = static_cast<double>(steps() - steps_before) / steps_per_item_,
          .elapsed = std::chrono::steady_clock::now() - start,
          .cpu = process_cpu_time() - cpu_before};
}

}  // namespace sluice::bench
