// Signals, fork(), exit(), and threads that end without returning.

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <memory>

#include <sluice/fifo_queue.hpp>
#include <sluice/queue_runner.hpp>

#include "runners/helpers.hpp"

#if SLUICE_HAS_POSIX
#include <pthread.h>
#include <unistd.h>
#endif

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using Ints = FifoQueue<int>;
using testing::ExitedWithCode;

bool no_input() { return false; }

#if SLUICE_HAS_POSIX
bool is_blocked(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}
#endif

/// Notes who looks at it.
struct Observed : Ints {
  Observed() : Ints(1) {}

  bool has_waiting_consumers() {
#ifdef __linux__
    deaf = is_blocked(SIGTERM) && is_blocked(SIGINT) && is_blocked(SIGRTMAX - 4);
#elif SLUICE_HAS_POSIX
    deaf = is_blocked(SIGTERM) && is_blocked(SIGINT);
#endif
    observer = std::this_thread::get_id();
    return false;
  }
  std::thread::id await_observer() const {
    await([&] { return observer != std::thread::id(); });
    return observer;
  }

  std::atomic<bool> deaf = false;
  std::atomic<std::thread::id> observer{};
};

bool forgotten_start_is_reported() {
  Ints queue(1);
  const QueueRunner runner(queue, no_input, {.start_within = 1ms});
  return queue.pop().status() == Status::cancelled;
}

TEST(StartWatchdog, OneThreadServesAllRunnersAndTakesNoSignal) {
  Observed first;
  Observed second;
  const QueueRunner early(first, no_input, {.start_within = 1ms});
  const QueueRunner late(second, no_input, {.start_within = 1ms});
  EXPECT_EQ(first.await_observer(), second.await_observer());
#if SLUICE_HAS_POSIX
  EXPECT_TRUE(first.deaf);
  EXPECT_FALSE(is_blocked(SIGTERM));
#endif
}

TEST(StartWatchdog, APatientRunnerDelaysNoOthersReport) {
  Ints queue(1);
  const QueueRunner never(queue, no_input, {.start_within = std::chrono::milliseconds::max()});
  const QueueRunner patient(queue, no_input, {.start_within = 24h});
  EXPECT_TRUE(forgotten_start_is_reported());
  EXPECT_TRUE(forgotten_start_is_reported());
  EXPECT_FALSE(queue.is_closed());
}

// Neither ThreadSanitizer nor qemu-user 7 lets the child of a process with threads start one.
#if SLUICE_HAS_POSIX && !defined(SLUICE_TEST_UNDER_TSAN) && !defined(SLUICE_TEST_UNDER_QEMU)
TEST(StartWatchdogDeathTest, AForkedChildMayStartInheritedRunnersAndMakeItsOwn) {
  Observed queue;
  auto runner =
      std::make_unique<QueueRunner<Observed>>(queue, no_input, RunnerOptions{.start_within = 1ms});
  queue.await_observer();
  const auto child = [&] {
    runner->start();
    const bool ran = queue.pop().status() == Status::closed;
    runner.reset();
    _exit(ran && forgotten_start_is_reported() ? 0 : 1);
  };
  EXPECT_EXIT(child(), ExitedWithCode(0), "");
  EXPECT_TRUE(forgotten_start_is_reported());
}
#endif

// Elsewhere pthread_exit() does not unwind the stack, or does so with another unwinder than C++'s.
#if defined(__GLIBC__) && defined(__GLIBCXX__)
TEST(ThreadEnd, ExitAndCancellationEndASpawnedThreadAsAReturnDoes) {
  Coordinator coordinator;
  coordinator.spawn("exits", [] { pthread_exit(nullptr); });
  coordinator.spawn("is cancelled", [&] {
    coordinator.stop_on_exception([] { pthread_cancel(pthread_self()), pthread_testcancel(); });
  });
  coordinator.join();
  EXPECT_FALSE(coordinator.should_stop());
}

TEST(ThreadEnd, AnOperationWhoseThreadExitsBreaksTheStream) {
  Ints queue(1);
  QueueRunner runner(queue, [] { pthread_exit(nullptr); });
  runner.start();
  EXPECT_EQ(queue.pop().status(), Status::cancelled);
  EXPECT_THROW(runner.join(), StatusError);
}
#endif

/// Has one of a runner's two threads call `end` with the owners of both, which are static.
void on_a_runners_thread(void end(std::unique_ptr<QueueRunner<Ints>>&)) {
  static Ints go(1);
  static Ints queue(1);
  static std::unique_ptr<QueueRunner<Ints>> runner;
  static Coordinator coordinator;
  const auto ending = [end] { static_cast<void>(go.pop()), end(runner); };
  runner =
      std::make_unique<QueueRunner<Ints>>(queue, EnqueueOps(ending, [] { return queue.push(0); }));
  runner->start(coordinator);
  go.close();
  for (;;) std::this_thread::sleep_for(1h);
}

TEST(ThreadEndDeathTest, AThreadMayCallExitWhileItsOwnersAreStatic) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread calls it
  EXPECT_EXIT(on_a_runners_thread([](auto& /*runner*/) { std::exit(42); }), ExitedWithCode(42), "");
}

TEST(ThreadEndDeathTest, AThreadThatDestroysItsOwnRunnerIsTold) {
  EXPECT_DEATH(on_a_runners_thread([](auto& runner) { runner.reset(); }),
               "'queue/0' destroyed its own");
}

}  // namespace
}  // namespace sluice::test
