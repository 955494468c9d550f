// Running out of memory. A program of its own, because it replaces operator new.

#include <atomic>
#include <cstdlib>
#include <functional>
#include <limits>
#include <new>

#include <sluice/fifo_queue.hpp>
#include <sluice/runner_collection.hpp>

#include "guide_thread_pool.hpp"
#include "runners/helpers.hpp"

namespace {

// The allocations of all threads are numbered from 1. Those in this interval fail.
std::atomic<long> allocations = 0;
std::atomic<long> first_failure = 0;
std::atomic<long> last_failure = 0;

}  // namespace

void* operator new(std::size_t size) {
  const long number = ++allocations;
  if (number < first_failure || number > last_failure) {
    if (void* const memory = std::malloc(size)) return memory;
  }
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t) noexcept { std::free(block); }

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using Queue = FifoQueue<int>;

/// Fails each allocation of `program` in turn, once and then from there on. Every run must return
/// true or throw std::bad_alloc; an abort, a hang or a leak fails the test too.
void fail_each_allocation(bool program()) {
  const auto reaches = [&](long first, long last) {
    bool right = true;
    allocations = 0;
    first_failure = first;
    last_failure = last;
    const std::exception_ptr error = detail::exception_from([&] { right = program(); });
    last_failure = 0;
    const bool reached = allocations >= first;
    EXPECT_TRUE(error ? reached && ExceptionTypes::of<std::bad_alloc>().match(error) : right)
        << "with allocations " << first << " to " << last << " failing";
    return reached;
  };
  long first = 1;
  while (reaches(first, first) && reaches(first, std::numeric_limits<long>::max())) ++first;
  EXPECT_GT(first, 1) << "operator new was not replaced";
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
