// What it costs a worker to ask whether it should stop, while the answer is no.

#include <atomic>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <string>

#include <sluice/coordinator.hpp>

#include "driver/crew.hpp"
#include "driver/suite.hpp"

namespace sluice::bench {
namespace {

struct StopToken {
  std::stop_source source;
  std::stop_token token = source.get_token();

  bool should_stop() const { return token.stop_requested(); }
};

struct AtomicFlag {
  std::atomic<bool> flag{false};

  bool should_stop() const { return flag.load(std::memory_order_acquire); }
};

struct LockedFlag {
  std::mutex mutex;
  bool flag = false;

  bool should_stop() { return std::scoped_lock(mutex), flag; }
};

template <class Flag>
void ask(benchmark::State& state, unsigned threads) {
  constexpr unsigned kPerReport = 256;  // A report costs as much as the question.
  alignas(128) Flag flag;
  std::atomic<bool> heard_yes{false};
  Crew crew;
  for (unsigned thread = 0; thread != threads; ++thread) {
    crew.spawn([&](Crew::Member& self) {
      Flag& asked = flag;
      for (std::uint64_t count = kPerReport; self.running(); count += kPerReport) {
#pragma GCC unroll 8
        for (unsigned i = 0; i != kPerReport; ++i) {
          if (asked.should_stop()) [[unlikely]]
            return heard_yes.store(true);
        }
        self.report(count);
      }
    });
  }
  crew.measure(state);
  crew.stop();
  if (heard_yes) fail(state, "told to stop, though nobody asked");
}

template <class Flag>
void add_flag(const std::string& subject) {
  for (const unsigned threads : {1U, 2U}) {
    add("coordinator/should_stop/" + subject + "/threads:" + std::to_string(threads),
        [threads](benchmark::State& state) { ask<Flag>(state, threads); });
  }
}

const Suite suite([] {
  add_flag<Coordinator>("sluice");
  describe("stop_token", "std::stop_token.");
  add_flag<StopToken>("stop_token");
  describe("atomic-flag", "A bare std::atomic<bool>.");
  add_flag<AtomicFlag>("atomic-flag");
  describe("locked-flag", "A bool behind a std::mutex.");
  add_flag<LockedFlag>("locked-flag");
});

}  // namespace
}  // namespace sluice::bench
