#pragma once

// Contention: threads pinned to a core each race for the same end of one queue. In a stream on few
// cores they seldom do, as a producer mostly runs beside a consumer.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include <sluice/detail/util/random.hpp>

#include "driver/calls.hpp"
#include "driver/crew.hpp"
#include "driver/latencies.hpp"
#include "driver/ledger.hpp"
#include "driver/workload.hpp"

namespace sluice::bench {

/// A spinning barrier, which also tells whether any thread has reached it.
class alignas(128) Phases {
 public:
  explicit Phases(unsigned threads) : threads_(threads) {}

  [[nodiscard]] bool has_anyone_finished(std::uint64_t phase) const noexcept {
    return finishes_.load(std::memory_order_relaxed) > phase * threads_;
  }

  /// Returns once all have finished `phase`, or `self` is told to stop.
  void finish(std::uint64_t phase, const Crew::Member& self) noexcept;

 private:
  std::uint64_t threads_;
  std::atomic<std::uint64_t> finishes_{0};
};

/// One thread of a race. It makes the calls, and accounts for them.
struct Racer {
  [[gnu::always_inline]] bool try_push(auto& to) {
    Word item = next;
    if (!to.try_push(item)) return false;
    sent.add(next++);
    return true;
  }

  [[gnu::always_inline]] bool try_pop(auto& from) {
    Word item = 0;
    if (!from.try_pop(item)) return false;
    received.add(item);
    return true;
  }

  [[gnu::always_inline]] void begin_call() noexcept {
    if (latencies != nullptr) began = Latencies::Clock::now();
  }

  [[gnu::always_inline]] void end_call() noexcept {
    if (latencies != nullptr) latencies->add(Latencies::Clock::now() - began);
    self.report(sent.count + received.count);
    if (works) random_work(random.next());
  }

  Crew::Member& self;
  Phases& phases;        ///< Phase 0 is the start, which is over.
  Latencies* latencies;  ///< Null in the pass that measures throughput.
  bool works;
  Id next;
  detail::Random random{next};
  Latencies::Clock::time_point began{};
  Checksum sent{};
  Checksum received{};
};

/// Each thread pushes an item and then pops one. A queue may refuse while another thread is in
/// mid-call; the tries that follow, one pause apart, count as the same call.
struct PushPop {
  static Racer run(auto& to, auto& from, Racer racer, std::size_t /*room*/) {
    while (racer.self.running()) {
      racer.begin_call();
      while (!racer.try_push(to)) kSinglePause();
      racer.end_call();
      racer.begin_call();
      while (!racer.try_pop(from)) kSinglePause();
      racer.end_call();
    }
    return racer;
  }
};

/// All push until one has used its `room`, and then all pop until the queue is empty. So no thread
/// has an end to itself, and one that loses the races gets a smaller share.
struct FillDrain {
  static Racer run(auto& to, auto& from, Racer racer, std::size_t room) {
    for (std::uint64_t phase = 1; racer.self.running(); phase += 2) {
      for (std::size_t left = room; left != 0 && !racer.phases.has_anyone_finished(phase);) {
        racer.begin_call();
        left = racer.try_push(to) ? left - 1 : 0;
        racer.end_call();
      }
      racer.phases.finish(phase, racer.self);
      for (bool took = true; took;) {
        racer.begin_call();
        took = racer.try_pop(from);
        racer.end_call();
      }
      racer.phases.finish(phase + 1, racer.self);
    }
    return racer;
  }
};

/// Runs `body` on `workload.producers` pinned threads, twice. The first pass sets the throughput
/// and `slowest_share_pct`. The second reads the clock around each call, which slows the race, and
/// sets only `call_p50_ns`, `call_p99_ns` and `call_p99.9_ns`.
void run_race(benchmark::State& state, const Workload& workload, Ledger& ledger,
              const std::function<Racer(const Racer&)>& body);

template <class Queue, class Pattern>
void race(benchmark::State& state, const Workload& workload) {
  alignas(128) Queue queue(workload);
  alignas(128) Ledger ledger;
  ledger.sent(fill_to_floor(queue, workload));
  run_race(state, workload, ledger, [&](const Racer& racer) {
    auto&& to = producer_of(queue);
    auto&& from = consumer_of(queue);
    return Pattern::run(to, from, racer, (workload.capacity - workload.floor) / workload.producers);
  });
  ledger.received(take_the_rest(queue));
  ledger.audit(state);
}

/// Calls `run` with this thread, and so those that it starts, confined to one core.
void on_one_cpu(benchmark::State& state, const std::function<void()>& run);

/// Adds "TABLE/THREADS/8B/CAPACITY/SUBJECT", with and without work, for 2, 4, 8... threads and for
/// as many as there are cores. With one core it adds nothing.
void add_race(const std::string& table, const std::string& subject, Run run, Workload workload);

/// Adds every contended row of `group`, such as "fifo/push-pop/2T/8B/cap1024/boost".
template <class Queue>
void add_races(const std::string& group, const std::string& subject, const Workload& sizes = {}) {
  add_race(group + "/push-pop", subject, race<Queue, PushPop>, sizes);
  add_race(group + "/fill-drain", subject, race<Queue, FillDrain>, sizes);
}

}  // namespace sluice::bench
