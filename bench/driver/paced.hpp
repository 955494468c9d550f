#pragma once

// What a message costs a consumer that is nearly always blocked, as most are.

#include <cstddef>
#include <ctime>
#include <functional>
#include <string>

#include "driver/items.hpp"
#include "driver/suite.hpp"
#include "driver/workload.hpp"

namespace sluice::bench {

/// So many messages a second, on average, which come `burst` at a time.
struct Pace {
  unsigned rate;
  unsigned burst = 1;

  /// For example "steady/1000".
  [[nodiscard]] std::string name() const;
  /// Between the starts of two bursts.
  [[nodiscard]] Seconds period() const { return Seconds(static_cast<double>(burst) / rate); }
  /// Those of three windows, but no fewer than one for each millisecond of the window.
  [[nodiscard]] std::size_t messages() const;
};

/// The processor time of one of the system's clocks.
[[nodiscard]] Seconds processor_time(clockid_t clock);

/// Sends at that pace from this thread, which spins in between, and receives on another. Sets
/// `cpu_ns_per_message`, the receiving thread's, and `latency_p50_ns` and so on, from before a push
/// to after its pop.
void run_paced(benchmark::State& state, Pace pace, const std::function<void(Word)>& send,
               const std::function<Word()>& receive);

template <class Queue>
void paced(benchmark::State& state, Pace pace) {
  alignas(128) Queue queue{Workload()};
  const auto receive = [&] {
    Word item = 0;
    return queue.pop(item), item;
  };
  run_paced(state, pace, [&](Word item) { queue.push(item); }, receive);
}

/// Adds "TABLE/PACE/SUBJECT", from 100 to 1,000,000 messages a second, steady and in bursts.
void add_paces(const std::string& table, const std::string& subject,
               void (*run)(benchmark::State&, Pace));

}  // namespace sluice::bench
