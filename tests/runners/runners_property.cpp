// Random programs of coordinators, runners, collections and input stages, on real threads.

#include <algorithm>
#include <deque>
#include <latch>
#include <map>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <sluice/input/input.hpp>

#include "runners/helpers.hpp"

namespace sluice::test {
namespace {

using Queue = FifoQueue<int>;

int between(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }
std::size_t size_between(int low, int high) { return static_cast<std::size_t>(between(low, high)); }
bool coin() { return between(0, 1) == 1; }

/// For runners whose consumers come first, by however long.
RunnerOptions unwatched() { return {.start_within = std::nullopt}; }

RC_GTEST_PROP(Coordinator, RacingRequestsKeepOneErrorThatEveryoneSees, ()) {
  const int threads = between(1, 5);
  std::vector<std::exception_ptr> offered(static_cast<std::size_t>(threads));
  for (std::exception_ptr& error : offered) error = coin() ? broken("one of them") : nullptr;
  std::vector<std::exception_ptr> seen(offered.size());
  std::latch ready(threads);

  Coordinator coordinator;
  for (std::size_t i = 0; i < offered.size(); ++i) {
    coordinator.spawn("requester", [&, i] {
      ready.arrive_and_wait();
      coordinator.request_stop(offered[i]);
      seen[i] = coordinator.requested_exception();
    });
  }
  const std::exception_ptr thrown = detail::exception_from([&] { coordinator.join(); });

  RC_ASSERT(std::ranges::count(offered, thrown) == (thrown ? 1 : threads));
  for (std::size_t i = 0; i < offered.size(); ++i) {
    RC_ASSERT(bool(seen[i] == thrown || (!seen[i] && !offered[i])));
  }
}

RC_GTEST_PROP(QueueRunner, EverythingArrivesAndThenTheQueueCloses, ()) {
  Queue queue(size_between(1, 8));
  Coordinator coordinator;
  std::deque<QueueRunner<Queue>> runners;
  int total = 0;
  for (int runner = between(1, 3); runner != 0; --runner) {
    EnqueueOps ops;
    for (int op = between(1, 2); op != 0; --op) {
      const int first = std::exchange(total, total + between(0, 20));
      ops.add([&queue, next = first, end = total]() mutable {
        return next < end ? queue.push(next++) : Status::closed;
      });
    }
    runners.emplace_back(queue, std::move(ops), unwatched());
  }
  const bool one_after_another = coin();
  coordinator.spawn("starter", [&] {
    for (auto& runner : runners) {
      runner.start(coordinator);
      if (one_after_another) runner.join();
    }
  });

  const std::vector<int> items = drain(queue);
  coordinator.join();
  RC_ASSERT(sorted(items) == numbers(total));
}

RC_GTEST_PROP(QueueRunner, AnErrorInAnyStageReachesTheLastQueueAsItsCause, ()) {
  const std::size_t stages = size_between(1, 4);
  const std::size_t faulty = size_between(0, static_cast<int>(stages) - 1);
  const int bad = between(0, 15);

  std::deque<Queue> queues;
  Collections collections;
  std::deque<QueueRunner<Queue>> runners;
  for (std::size_t i = 0; i < stages; ++i) {
    Queue* in = i == 0 ? nullptr : &queues.back();
    Queue& out = queues.emplace_back(size_between(1, 4));
    // As careless as users are: any failed pop is taken for the end of the input.
    auto op = [in, &out, next = 0, bad = i == faulty ? bad : -1]() mutable {
      const Result<int> item = in != nullptr ? in->pop() : Result<int>(std::in_place, next++);
      if (item && *item == bad) throw Broken("bad item");
      return item && out.push(*item) == Status::ok;
    };
    add_queue_runner(collections, runners.emplace_back(out, op, unwatched()));
  }
  Coordinator coordinator;
  if (coin()) runners.back().start(coordinator);  // Changes the order of the cancels.
  start_queue_runners(collections, coordinator);

  std::vector<int> got;
  const std::string error = thrown_by<std::exception>([&] {
    for (const int item : queues.back()) got.push_back(item);
  });
  RC_ASSERT(error == "bad item");
  RC_ASSERT(std::ssize(got) <= bad && got == numbers(static_cast<int>(got.size())));
  RC_ASSERT(thrown_by([&] { coordinator.join(); }) == "bad item");
}

RC_GTEST_PROP(Collections, ConcurrentAddsAndUpdatesAreAtomicAndKeepEachThreadsOrder, ()) {
  using Entry = std::pair<int, int>;  // The thread, and its count so far.
  const int threads = between(1, 4);
  const int adds = between(0, 20);
  const auto name = [lists = between(1, 3)](int i) { return std::to_string(i % lists); };

  Collections collections;
  collections.add("total", 0);
  Coordinator coordinator;
  for (int thread = 0; thread < threads; ++thread) {
    coordinator.spawn("adder", [&, thread] {
      for (int i = 0; i < adds; ++i) {
        const std::vector<Entry> before = collections.get<Entry>(name(i));
        collections.add(name(i), Entry(thread, i));
        collections.update<int>("total", [](std::vector<int>& total) { ++total[0]; });
        const std::vector<Entry> after = collections.get<Entry>(name(i));
        if (std::ranges::mismatch(before, after).in1 != before.end()) throw Broken("not a prefix");
      }
    });
  }
  coordinator.join();

  RC_ASSERT(collections.get<int>("total") == std::vector{threads * adds});
  collections.clear("total");
  int found = 0;
  for (const std::string& list : collections.names()) {
    std::map<int, std::vector<int>> by_thread;
    for (const auto& [thread, i] : collections.get<Entry>(list))
      by_thread[thread].push_back(i), ++found;
    for (const auto& [thread, order] : by_thread) RC_ASSERT(std::ranges::is_sorted(order));
  }
  RC_ASSERT(found == threads * adds);
}

/// Rows through a producer, a transform that dawdles at random, and a shuffling stage.
struct Job {
  int rows = between(1, 30);
  ProducerOptions producer{
      .num_epochs = size_between(1, 3), .seed = size_between(0, 9), .capacity = size_between(1, 8)};
  ShuffleBatchOptions batching{.batch_size = size_between(1, 9),
                               .num_threads = size_between(1, 3),
                               .capacity = size_between(11, 20),
                               .min_after_dequeue = size_between(0, 10),
                               .allow_smaller_final_batch = coin()};
  int bad_row = -1;

  struct Outcome {
    std::vector<std::vector<int>> batches;
    std::vector<int> items;
    std::string error;
  };

  Outcome run() const {
    Collections collections;
    auto slices = slice_input_producer(collections, std::tuple(numbers(rows)), producer);
    const auto parse = [this](std::tuple<int> row) {
      if (platform::now().time_since_epoch().count() % 3 == 0) std::this_thread::yield();
      return std::get<0>(row) == bad_row ? throw Broken("bad row") : std::get<0>(row);
    };
    auto batches = shuffle_batch(collections, transform_source(slices, parse), batching);
    Coordinator coordinator;
    start_queue_runners(collections, coordinator);

    Outcome outcome;
    outcome.error = thrown_by([&] {
      for (const std::vector<int>& batch : batches) {
        outcome.batches.push_back(batch);
        outcome.items.insert(outcome.items.end(), batch.begin(), batch.end());
      }
    });
    return outcome;
  }
};

RC_GTEST_PROP(Input, BatchesAreFullAndHoldEachRowOnceAnEpoch, ()) {
  Job job;
  if (coin()) job.batching.seed = 1;
  const Job::Outcome outcome = job.run();

  const std::size_t size = job.batching.batch_size;
  const std::size_t total = static_cast<std::size_t>(job.rows) * *job.producer.num_epochs;
  const std::size_t dropped = job.batching.allow_smaller_final_batch ? 0 : total % size;
  RC_ASSERT(outcome.items.size() == total - dropped);
  for (std::size_t i = 0; i < outcome.batches.size(); ++i) {
    RC_ASSERT(outcome.batches[i].size() == std::min(size, total - i * size));
  }
  for (const int row : outcome.items) {
    RC_ASSERT(row >= 0 && row < job.rows);
    RC_ASSERT(
        std::cmp_less_equal(std::ranges::count(outcome.items, row), *job.producer.num_epochs));
  }
}

RC_GTEST_PROP(Input, OneSeedGivesTheSameBatchesEvenUpToAnError, ()) {
  Job job;
  job.batching.seed = size_between(0, 9);
  if (coin()) job.bad_row = between(0, job.rows - 1);
  const Job::Outcome first = job.run();
  const Job::Outcome second = job.run();
  RC_ASSERT(first.batches == second.batches);
  RC_ASSERT((first.error == "bad row") == (job.bad_row >= 0));
}

RC_GTEST_PROP(Input, ShardsAreDisjointAndCompleteWhateverTheirSeeds, ()) {
  const int rows = between(0, 20);
  const std::size_t count = size_between(1, 4);
  std::vector<int> all;
  for (std::size_t index = 0; index < count; ++index) {
    Collections collections;
    auto shard = slice_input_producer(collections, std::tuple(numbers(rows)),
                                      {.num_epochs = 1, .shard = {index, count}});
    shard.runner().start();
    for (const auto& [row] : drain(shard)) all.push_back(row);
  }
  RC_ASSERT(sorted(all) == numbers(rows));
}

}  // namespace
}  // namespace sluice::test
