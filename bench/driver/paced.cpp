#include "driver/paced.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include <benchmark/benchmark.h>

#include "driver/latencies.hpp"
#include "driver/ledger.hpp"

namespace sluice::bench {

std::string Pace::name() const {
  return (burst == 1 ? "steady/" : "bursts-of-" + std::to_string(burst) + '/') +
         std::to_string(rate);
}

std::size_t Pace::messages() const {
  const double wanted = std::max(3.0 * rate, 1000.0) * window().count();
  return std::max<std::size_t>(static_cast<std::size_t>(wanted + 0.5) / burst, 1) * burst;
}

Seconds processor_time(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void run_paced(benchmark::State& state, Pace pace, const std::function<void(Word)>& send,
               const std::function<Word()>& receive) {
  using Clock = Latencies::Clock;
  const std::size_t measured = pace.messages();
  const std::size_t warm_up = (measured / 3 / pace.burst + 1) * pace.burst;

  Ledger ledger;
  Latencies latencies;
  Seconds used{};
  std::thread consumer([&] {
    Checksum received;
    while (received.count != warm_up) received.add(receive());
    const Seconds before = processor_time(CLOCK_THREAD_CPUTIME_ID);
    while (received.count != warm_up + measured) {
      const Word sent_at = receive();
      latencies.add(Clock::now().time_since_epoch() - Clock::duration(sent_at));
      received.add(sent_at);
    }
    used = processor_time(CLOCK_THREAD_CPUTIME_ID) - before;
    ledger.received(received);
  });

  Checksum sent;
  for (auto due = Clock::now(); sent.count != warm_up + measured;) {
    // A producer that was held up does not catch up, which would make a burst.
    auto now = Clock::now();
    while (now < due) now = Clock::now();
    due = now + std::chrono::duration_cast<Clock::duration>(pace.period());
    for (unsigned i = 0; i != pace.burst; ++i, now = Clock::now()) {
      const auto stamp = static_cast<Word>(now.time_since_epoch().count());
      send(stamp);
      sent.add(stamp);
    }
  }
  consumer.join();
  ledger.sent(sent);

  state.SetIterationTime(static_cast<double>(measured) / pace.rate);
  state.counters["cpu_ns_per_message"] = used.count() * 1e9 / static_cast<double>(measured);
  latencies.record(state, "latency_");
  ledger.audit(state);
}

void add_paces(const std::string& table, const std::string& subject,
               void (*run)(benchmark::State&, Pace)) {
  for (const unsigned burst : {1U, 10U}) {
    for (unsigned rate = 100; rate <= 1'000'000; rate *= 10) {
      const Pace pace{rate, burst};
      add(table + '/' + pace.name() + '/' + subject,
          [=](benchmark::State& state) { run(state, pace); });
    }
  }
}

}  // namespace sluice::bench
