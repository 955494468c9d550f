#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include <sluice/async.hpp>

#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"
#include "wait/own_queue.hpp"

namespace sluice::test {
namespace {

using enum Status;

class Async : public testing::Test {
 protected:
  Task push(Item& value, std::stop_token token = {}) {
    pushed_ = co_await async_push(items_, std::move(value), loop_, std::move(token));
  }

  Loop loop_;
  IntQueue queue_{4};
  ItemQueue items_{1};
  std::optional<Status> pushed_;
  std::stop_source stop_;
};

TEST_F(Async, ACallThatCanFinishDoesNotSuspend) {
  Item value(1);
  stop_.request_stop();  // As with a Wait, the call is tried first.
  EXPECT_TRUE(push(value, stop_.get_token()).done());
  EXPECT_EQ(pushed_, ok);
  put(queue_, 7);
  EXPECT_EQ(AsyncPop(queue_, loop_, stop_.get_token()).value, 7);
  EXPECT_EQ(AsyncPop(queue_, loop_, stop_.get_token()).status, stopped);
  queue_.close();
  EXPECT_EQ(AsyncPop(queue_, loop_).status, closed);
  EXPECT_EQ(loop_.run(), 0U);
}

TEST_F(Async, APopResumesOnItsExecutorAndNotInThePush) {
  const AsyncPop pop(queue_, loop_);
  std::thread([&] { put(queue_, 7); }).join();
  EXPECT_FALSE(pop.status);
  EXPECT_EQ(loop_.run(), 1U);
  EXPECT_EQ(pop.value, 7);
}

TEST_F(Async, APopThatIsBeatenToTheElementWaitsOn) {
  const AsyncPop pop(queue_, loop_);
  put(queue_, 1);
  EXPECT_TRUE(queue_.try_pop());
  loop_.run();
  EXPECT_FALSE(pop.status);
  put(queue_, 2);
  loop_.run();
  EXPECT_EQ(pop.value, 2);
}

TEST_F(Async, OnePushResumesOneOfTenThousandAndTheEndResumesAll) {
  std::deque<AsyncPop> pops;
  for (int i = 0; i < 10'000; ++i) pops.emplace_back(queue_, loop_);
  const auto count = [&](Status status) {
    return std::ranges::count(pops, status, &AsyncPop::status);
  };
  EXPECT_EQ(loop_.run(), 0U);  // Nothing is there to use the CPU.
  for (int pushes = 1; pushes <= 3; ++pushes) {
    put(queue_, pushes);
    EXPECT_EQ(loop_.run(), 1U);
    EXPECT_EQ(count(ok), pushes);
  }
  queue_.cancel();
  EXPECT_EQ(loop_.run(), pops.size() - 3);
  EXPECT_EQ(count(cancelled), 10'000 - 3);
}

TEST_F(Async, AnExecutorThatNeverRunsKeepsNoElementFromAnother) {
  const auto check = [](auto executor_of) {
    IntQueue queue(1);
    Loop idle;
    Loop running;
    int value = 0;
    const auto pop = [&](Loop& loop) -> Task {
      const Result<int> popped = co_await async_pop(queue, executor_of(loop));
      value = popped.value();
    };
    const std::array tasks{pop(idle), pop(idle), pop(running), pop(running)};
    put(queue, 7);
    EXPECT_EQ(running.run(), 1U);
    EXPECT_EQ(value, 7);
  };
  check([](Loop& loop) -> Loop& { return loop; });
  check([](Loop& loop) { return std::ref(loop); });
  check([](Loop& loop) { return [&loop](auto work) { loop(std::move(work)); }; });
}

TEST_F(Async, ExecutorsThatCannotBeToldApartAreWokenOnlyAFewAtATime) {
  Loop idle;
  int value = 0;
  const auto pop = [&](Loop& loop) -> Task {
    const std::function<void(std::function<void()>)> opaque = std::ref(loop);
    value = (co_await async_pop(queue_, opaque)).value();
  };
  std::deque<Task> tasks;
  tasks.push_back(pop(idle));
  for (int i = 0; i < 1000; ++i) tasks.push_back(pop(loop_));
  for (int pushed = 1; pushed <= 3; ++pushed) {
    put(queue_, pushed);
    EXPECT_LE(loop_.run(), 17U);
    EXPECT_EQ(value, pushed);
  }
}

TEST_F(Async, AStopResumesOnlyItsOwnCoroutine) {
  const AsyncPop before(queue_, loop_);
  const AsyncPop stoppable(queue_, loop_, stop_.get_token());
  const AsyncPop after(queue_, loop_);
  stop_.request_stop();
  EXPECT_FALSE(stoppable.status);
  EXPECT_EQ(loop_.run(), 1U);
  EXPECT_EQ(stoppable.status, stopped);
  EXPECT_FALSE(before.status || after.status);
}

TEST_F(Async, OneThatIsStoppedOrDestroyedLosesNoElementAndNoWakeUp) {
  for (const bool destroy : {false, true}) {
    for (const bool woken_first : {false, true}) {
      IntQueue queue(1);
      std::stop_source stop;
      AsyncPop leaver(queue, loop_, stop.get_token());
      const AsyncPop next(queue, loop_);
      if (woken_first) put(queue, 7);
      destroy ? leaver.task.destroy() : void(stop.request_stop());
      if (!woken_first) put(queue, 7);
      loop_.run();
      EXPECT_EQ(leaver.status, destroy ? std::nullopt : std::optional(stopped));
      EXPECT_EQ(next.value, 7);
      EXPECT_FALSE(queue.elements_event().has_waiters());
    }
  }
}

TEST_F(Async, TheWorkOfADestroyedCoroutineMayRunAfterItsQueueHasGone) {
  {
    IntQueue queue(1);
    const AsyncPop pop(queue, loop_, stop_.get_token());
    put(queue, 1);
  }
  stop_.request_stop();
  EXPECT_EQ(loop_.run(), 1U);
}

TEST_F(Async, ASuspendedPushOutlastsACloseWithoutItsExecutor) {
  put(items_, 1);
  Item value(2);
  const Task task = push(value);
  items_.close();
  EXPECT_EQ(items_.try_pop()->value(), 1);
  EXPECT_EQ(items_.try_pop().value().value(), 2);
  EXPECT_EQ(items_.try_pop().status(), closed);
  EXPECT_FALSE(pushed_);
  loop_.run();
  EXPECT_EQ(pushed_, ok);
}

TEST_F(Async, SoDoManyOfWhichSomeHadBeenWoken) {
  constexpr int kPushes = 2'000;
  for (const bool cancels : {false, true}) {
    IntQueue queue(4);
    int finished = 0;
    const auto push_one = [&]() -> Task { finished += ok == co_await async_push(queue, 1, loop_); };
    std::deque<Task> tasks;
    for (int i = 0; i < kPushes; ++i) tasks.push_back(push_one());
    int sum = 0;
    while (queue.try_pop()) ++sum;
    queue.close();
    if (cancels) queue.cancel();
    while (queue.try_pop()) ++sum;
    EXPECT_EQ(queue.try_pop().status(), cancels ? cancelled : closed);
    loop_.run();
    EXPECT_EQ(sum, cancels ? 8 : kPushes);
    EXPECT_EQ(finished, sum);
    EXPECT_TRUE(std::ranges::all_of(tasks, &Task::done));
  }
}

TEST_F(Async, APushThatGivesUpKeepsItsValueAndLetsACloseComplete) {
  put(items_, 1);
  Item value(2);
  const Task stoppable = push(value, stop_.get_token());
  Task doomed = push(value);
  items_.close();
  stop_.request_stop();
  doomed.destroy();
  EXPECT_TRUE(items_.try_pop());
  EXPECT_EQ(items_.try_pop().status(), closed);
  loop_.run();
  EXPECT_EQ(pushed_, stopped);
  EXPECT_EQ(value.value(), 2);
}

TEST_F(Async, ACancelTurnsASuspendedPushAwayWithItsValue) {
  put(items_, 1);
  Item value(2);
  const Task task = push(value);
  items_.cancel();
  loop_.run();
  EXPECT_EQ(pushed_, cancelled);
  EXPECT_EQ(value.value(), 2);
}

TEST_F(Async, ABusyConsumerCanYield) {
  std::string order;
  const auto consume = [&]() -> Task {
    while (co_await async_pop(queue_, loop_)) {
      order += "pop ";
      co_await async_yield(loop_);
    }
  };
  put(queue_, 1);
  put(queue_, 2);
  queue_.close();
  loop_([&] { order += "other "; });
  const Task task = consume();
  loop_.finish(task);
  EXPECT_EQ(order, "pop other pop ");
}

TEST_F(Async, AUsersOwnQueueWorksBetweenThreads) {
  OwnQueue queue(1);
  const auto produce = [&](Loop& loop) -> Task {
    for (int i = 1; i <= 1000; ++i) {
      const Status status = co_await async_push(queue, i, loop);
      EXPECT_EQ(status, ok);
    }
    queue.close();
  };
  int sum = 0;
  const auto consume = [&]() -> Task {
    while (const auto next = co_await async_pop(queue, std::ref(loop_))) sum += *next;
  };
  Loop other;
  const std::jthread producer([&] { other.finish(produce(other)); });
  loop_.finish(consume());
  EXPECT_EQ(sum, 500'500);
}

// g++ 12 mishandles some temporaries in a co_await expression. These are the forms that the manual
// says are safe. Each suspends, and ASan sees a double destruction.
TEST_F(Async, TheUsualWaysOfWritingACallWork) {
  FifoQueue<std::string> texts(1);
  const std::string text(40, 'x');
  const auto shared = std::make_shared<Loop>();
  const auto produce = [&]() -> Task {
    const auto named = [shared](auto work) { (*shared)(std::move(work)); };
    Loop& loop = *shared;
    co_await async_yield(named);
    (void)co_await async_push(texts, text, named);
    (void)co_await async_push(texts, std::string(40, 'x'), named, stop_.get_token());
    (void)co_await async_push(texts, text.c_str(), std::ref(loop));
    (void)co_await async_push(texts, text + "", [&loop](auto work) { loop(std::move(work)); });
    texts.close();
  };
  const Task task = produce();
  int received = 0;
  for (shared->run(); const auto next = texts.try_pop(); shared->run()) received += *next == text;
  EXPECT_EQ(received, 4);
  EXPECT_EQ(shared.use_count(), 1);
}

}  // namespace
}  // namespace sluice::test
