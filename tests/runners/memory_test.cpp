// Running out of memory.

#include <functional>

#include <sluice/fifo_queue.hpp>
#include <sluice/runner_collection.hpp>

#include "guide_thread_pool.hpp"
#include "runners/helpers.hpp"
#include "support/out_of_memory.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using Queue = FifoQueue<int>;

TEST(OutOfMemory, AQueuesStorageIsAmongWhatFails) {
  fail_each_allocation([] { return Queue(1000).try_push(1) == Status::ok; });
}

TEST(OutOfMemory, APipelineDeliversEverythingOrThrows) {
  fail_each_allocation([] {
    Queue in(2);
    Queue out(2);
    Collections collections;
    QueueRunner source(in, [&, n = 0]() mutable { return n < 4 ? in.push(++n) : Status::closed; });
    QueueRunner relay(out, EnqueueOps::copies(2, [&] { return out.push(in.pop().value()); }));
    add_queue_runner(collections, source);
    add_queue_runner(collections, relay);
    Coordinator coordinator;
    start_queue_runners(collections, coordinator);
    int sum = 0;
    for (const int item : out) sum += item;
    coordinator.join();
    return sum == 10;
  });
}

TEST(OutOfMemory, RunningThreadsAreStillStoppedAndJoined) {
  fail_each_allocation([] {
    Queue queue(1);
    QueueRunner runner(queue, EnqueueOps::copies(2, [&] { return queue.push(0); }));
    runner.start();
    Coordinator coordinator;
    for (int i = 0; i < 2; ++i) {
      coordinator.spawn("a name that is too long to be stored in place",
                        [&] { coordinator.wait_for_stop(); });
    }
    return true;
  });
}

TEST(OutOfMemory, ABrokenStreamStillEndsInAnError) {
  fail_each_allocation([] {
    Queue queue(1);
    QueueRunner runner(queue, EnqueueOps::copies(2, [] { return Status::cancelled; }));
    runner.start();
    if (queue.pop().status() != Status::cancelled) return false;
    try {
      runner.join();
    } catch (const StatusError&) {
      return true;
    }
    return false;
  });
}

TEST(OutOfMemory, AForgottenStartStillReleasesTheConsumer) {
  fail_each_allocation([] {
    Queue queue(1);
    const QueueRunner runner(queue, [] { return false; }, {.start_within = 1ms});
    return queue.pop().status() == Status::cancelled && queue.cause() != nullptr;
  });
}

TEST(OutOfMemory, CollectionsAndNamedSectionsAreLeftUnlocked) {
  fail_each_allocation([] {
    Collections collections;
    const auto add = [&] { CriticalSection::named("a").execute([&] { collections.add("a", 1); }); };
    const bool failed = detail::exception_from(add) != nullptr;
    add();
    const bool right = collections.get<int>("a").size() == (failed ? 1U : 2U);
    collections.clear("a");
    return right && collections.names().empty();
  });
}

// Starting a thread allocates, so each of the pool's threads fails to start in turn.
TEST(OutOfMemory, TheGuidesThreadPoolRunsItsTaskOrThrows) {
  fail_each_allocation([] {
    bool ran = false;
    ThreadPool(4).submit([&] { ran = true; });
    return ran;
  });
}

}  // namespace
}  // namespace sluice::test
