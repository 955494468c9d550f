// Stages that keep an order on several threads, each beside itself on one. A run is timed from
// building the pipeline to the end of its data.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>

#include <sluice/input/input.hpp>

#include "driver/suite.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;
using Row = std::tuple<std::uint64_t>;

/// The numbers below `count`, in order, from a stage with a thread of its own.
auto rows_from_stage(Collections& collections, std::uint64_t count) {
  std::vector<std::uint64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return slice_input_producer(collections, std::tuple(std::move(numbers)),
                              {.num_epochs = 1, .shuffle = false});
}

/// The same from a function whose copies share a counter, and so must be called in turn.
auto rows_from_function(Collections& /*collections*/, std::uint64_t count) {
  return [next = std::make_shared<std::uint64_t>(0), count]() -> std::optional<Row> {
    return *next < count ? std::optional<Row>((*next)++) : std::nullopt;
  };
}

/// `run(count)` says whether the output was right. One thread needs about `each` for an item.
void add_timed(const std::string& name, Seconds each, auto run) {
  add(name, [=](benchmark::State& state) {
    const auto count = static_cast<std::uint64_t>(2 * window() / each);
    const auto start = std::chrono::steady_clock::now();
    const bool right = run(count);
    state.SetIterationTime(Seconds(std::chrono::steady_clock::now() - start).count());
    state.SetItemsProcessed(static_cast<std::int64_t>(count));
    if (!right) fail(state, "the output is not the input");
  });
}

/// Calls of work() in a row overlap in the processor, so their pace has to be measured.
int calls_of_work_taking(Seconds time) {
  constexpr int kCalls = 1000;
  Seconds fastest = Seconds::max();
  for (int trial = 0; trial < 50; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) work();
    fastest = std::min<Seconds>(fastest, std::chrono::steady_clock::now() - start);
  }
  return static_cast<int>(kCalls * time / fastest);
}

void add_map(const std::string& name, auto rows, std::size_t threads, int calls) {
  add_timed(name, 20us, [=](std::uint64_t count) {
    const auto twenty_microseconds = [calls](Row row) {
      for (int call = 0; call < calls; ++call) work();
      return std::get<0>(row);
    };
    Collections collections;
    const auto mapped = parallel_map(collections, rows(collections, count), twenty_microseconds,
                                     {.num_threads = threads});
    Coordinator coordinator;
    start_queue_runners(collections, coordinator);
    std::uint64_t in_place = 0;
    for (const std::uint64_t number : mapped) in_place += number == in_place ? 1 : 0;
    return in_place == count;
  });
}

void add_shuffle(const std::string& name, auto rows, std::size_t threads,
                 std::optional<std::uint64_t> seed) {
  add_timed(name, 400ns, [=](std::uint64_t count) {
    Collections collections;
    const auto batches = shuffle_batch(collections, rows(collections, count),
                                       {.batch_size = 128,
                                        .num_threads = threads,
                                        .min_after_dequeue = 1000,
                                        .allow_smaller_final_batch = true,
                                        .seed = seed});
    Coordinator coordinator;
    start_queue_runners(collections, coordinator);
    std::uint64_t sum = 0;
    for (const auto& batch : batches) {
      for (const auto& [number] : batch) sum += number + 1;
    }
    return sum == count * (count + 1) / 2;
  });
}

void add_ordered_rows(const std::string& source, auto rows, int calls_in_20us) {
  const std::string map = "pipeline/map-20us/2threads/" + source;
  add_map(map + "/sluice", rows, 2, calls_in_20us);
  add_map(map + "/one-thread", rows, 1, calls_in_20us);
  for (const std::size_t threads : {2U, 4U}) {
    const std::string row = "pipeline/seeded/" + std::to_string(threads) + "threads/" + source;
    add_shuffle(row + "/sluice", rows, threads, 1);
    add_shuffle(row + "/one-thread", rows, 1, 1);
    add_shuffle(row + "/one-thread-unseeded", rows, 1, std::nullopt);
  }
}

const Suite kOrderedSuite([] {
  describe("one-thread", "The same stage of sluice with num_threads = 1.");
  describe("one-thread-unseeded", "The same stage of sluice with num_threads = 1 and no seed.");
  const int calls = calls_of_work_taking(20us);
  add_ordered_rows("stage", rows_from_stage, calls);
  add_ordered_rows("function", rows_from_function, calls);
});

}  // namespace
}  // namespace sluice::bench
