// Runs each uncontended path under callgrind, for `scripts/bench instructions`.

#include <array>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>

#include <valgrind/callgrind.h>

#include <sluice/coordinator.hpp>
#include <sluice/critical_section.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/shuffle_queue.hpp>

namespace {

using sluice::Status;

constexpr std::size_t kLap = 1024;
constexpr std::size_t kBatch = 64;

/// Out of line, so that one path's code does not depend on the others in this file.
template <class Call>
[[gnu::noinline]] std::size_t repeat(Call& call) {
  std::size_t items = 0;
  for (std::size_t step = 1; items < kLap && step != 0; items += step) step = call();
  return items;
}

/// Counts `call`, loop included, over many laps of `kLap` items; `prepare` precedes each lap.
/// `call` returns how many items it dealt with, so a path cannot get cheaper by failing.
template <class Prepare, class Call>
void count(const std::string& path, Prepare prepare, Call call) {
  constexpr std::size_t kLaps = 64;  // Enough to drown the first call's dynamic linking.
  for (std::size_t lap = 0; lap != kLaps; ++lap) {
    prepare();
    CALLGRIND_TOGGLE_COLLECT;
    const std::size_t items = repeat(call);
    CALLGRIND_TOGGLE_COLLECT;
    if (items != kLap) throw std::runtime_error(path + " gave the wrong answer");
  }
  const std::string label = std::to_string(kLaps * kLap) + ' ' + path;
  CALLGRIND_DUMP_STATS_AT(label.c_str());
}

template <class Result>
bool holds_seven(const Result& result) {
  return result && *result == 7;
}

/// `queue` has room for a lap above its floor.
template <class Queue>
void count_queue(const std::string& name, Queue queue) {
  const auto fill = [&] {
    while (queue.try_push(7) == Status::ok) {
    }
  };
  const auto drain = [&] {
    while (queue.try_pop()) {
    }
  };
  std::array<std::uint64_t, kBatch> batch{};

  fill();  // Up to the floor, which stays.
  count(name + " try_push", drain, [&] { return queue.try_push(7) == Status::ok; });
  count(name + " try_push, full", fill, [&] { return queue.try_push(7) == Status::full; });
  count(name + " push", drain, [&] { return queue.push(7) == Status::ok; });
  count(name + " try_pop", fill, [&] { return holds_seven(queue.try_pop()); });
  count(name + " try_pop, empty", drain, [&] { return queue.try_pop().status() == Status::empty; });
  count(name + " pop", fill, [&] { return holds_seven(queue.pop()); });
  count(name + " push_many", drain, [&] { return queue.push_many(batch).count; });
  count(name + " try_pop_many", fill,
        [&] { return queue.try_pop_many(batch.data(), kBatch).count; });
  count(name + " pop_up_to", fill, [&] { return queue.pop_up_to(batch.data(), kBatch).count; });
}

void count_section() {
  sluice::CriticalSection section;
  count("section execute", [] {}, [&] { return section.execute([] { return true; }); });
}

void count_coordinator() {
  const sluice::Coordinator coordinator;
  count("coordinator should_stop", [] {}, [&] { return !coordinator.should_stop(); });
}

}  // namespace

int main() {
  constexpr std::size_t kFloor = 9 * kLap;
  count_queue("fifo", sluice::FifoQueue<std::uint64_t>(kLap));
  count_queue("shuffle", sluice::ShuffleQueue<std::uint64_t>(
                             {.capacity = kFloor + kLap, .min_after_dequeue = kFloor, .seed = 1}));
  count_section();
  count_coordinator();
  std::cout << SLUICE_BENCH_TOOLCHAIN << '\n';
}
