// Calls that sleep: what wakes them, and what must not.

#include <array>
#include <chrono>
#include <deque>
#include <iterator>
#include <list>
#include <stdexcept>
#include <stop_token>
#include <thread>

#include "queue/kinds.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;
using std::back_inserter;
using Clock = std::chrono::steady_clock;

SLUICE_TYPED_SUITE(Waiting, Kinds);
SLUICE_TYPED_SUITE(BoundedWaiting, BoundedKinds);
SLUICE_TYPED_SUITE(SharedWaiting, SharedKinds);
SLUICE_TYPED_SUITE(BoundedSharedWaiting, BoundedSharedKinds);

Sleeper sleep_in_pop(auto& queue, const Wait& wait = {}) {
  return Sleeper([&queue, wait] { return queue.pop(wait).status(); });
}
Sleeper sleep_in_push(auto& queue, int value, const Wait& wait = {}) {
  return Sleeper([&queue, value, wait] { return queue.push(value, wait); });
}

TYPED_TEST(BoundedWaiting, APushSleepsUntilOnePop) {
  auto queue = make_queue<TypeParam>(2);
  fill(queue, {1, 2});
  Sleeper producer = sleep_in_push(queue, 3);
  EXPECT_EQ(queue.size(), 2U);
  const int first = queue.pop().value();
  EXPECT_EQ(producer.result(), ok);
  EXPECT_EQ(TypeParam::in_order(drain(queue, {first})), sequence(1, 3));
}

TYPED_TEST(BoundedWaiting, ATimedCallNeverReturnsEarly) {
  auto queue = make_queue<TypeParam>(1);
  const auto deadline = Clock::now() + 20ms;
  EXPECT_EQ(queue.pop(deadline).status(), timeout);
  EXPECT_TRUE(Clock::now() >= deadline);

  fill(queue, {1});
  const std::stop_source never;
  const auto start = Clock::now();
  EXPECT_EQ(queue.push(2, {20ms, never.get_token()}), timeout);
  EXPECT_TRUE(Clock::now() >= start + 20ms);
}

TYPED_TEST(Waiting, PopSomeWaitsForOneAndTakesWhatIsThere) {
  auto queue = make_queue<TypeParam>(4);
  Ints out;
  EXPECT_EQ(queue.pop_some(back_inserter(out), 0), (Transferred{0, ok}));
  EXPECT_EQ(queue.pop_some(back_inserter(out), 9, 0s), (Transferred{0, timeout}));
  Sleeper consumer([&] { return queue.pop_some(back_inserter(out), 9).status; });
  fill(queue, {1});
  EXPECT_EQ(consumer.result(), ok);
  EXPECT_TRUE(queue.empty());
  fill(queue, {2, 3, 4});
  EXPECT_FALSE(queue.empty());
  EXPECT_EQ(queue.pop_some(back_inserter(out), 2), (Transferred{2, ok}));
  EXPECT_EQ(queue.pop_some(back_inserter(out), 9), (Transferred{1, ok}));
  EXPECT_EQ(TypeParam::in_order(out), sequence(1, 4));
  queue.close();
  EXPECT_EQ(queue.pop_some(back_inserter(out), 9), (Transferred{0, closed}));
}

TYPED_TEST(Waiting, ATimeoutCoversTheWholeBatch) {
  auto queue = make_queue<TypeParam>(4);
  const std::jthread trickle([&](const std::stop_token& stop) {
    while (queue.push(0, stop) == ok && !stop.stop_requested()) std::this_thread::sleep_for(2ms);
  });
  Ints out;
  EXPECT_EQ(queue.pop_up_to(back_inserter(out), 2000, 50ms).status, timeout);
}

TYPED_TEST(Waiting, TheLongestWaitsDoNotOverflow) {
  auto queue = make_queue<TypeParam>(1);
  for (const Wait& wait : {Wait(Clock::duration::max()), Wait(std::chrono::hours::max()),
                           Wait(Clock::time_point::max() - 1ns), Wait(std::chrono::years(200))}) {
    Sleeper consumer = sleep_in_pop(queue, wait);
    fill(queue, {1});
    EXPECT_EQ(consumer.result(), ok);
  }
}

TYPED_TEST(SharedWaiting, TheEndWakesEveryKindOfPop) {
  for (const Status end : {closed, cancelled}) {
    auto queue = make_queue<TypeParam>(4);
    std::array<Ints, 3> out;
    std::deque<Sleeper> consumers;
    consumers.emplace_back([&] { return queue.pop().status(); });
    consumers.emplace_back([&] { return queue.pop(1h).status(); });
    consumers.emplace_back([&] { return queue.pop_up_to(back_inserter(out[0]), 3).status; });
    consumers.emplace_back([&] { return queue.pop_exactly(back_inserter(out[1]), 3).status; });
    consumers.emplace_back([&] { return queue.pop_exactly(back_inserter(out[2]), 9).status; });
    end == closed ? queue.close() : queue.cancel();
    for (Sleeper& consumer : consumers) EXPECT_EQ(consumer.result(), end);
  }
}

TYPED_TEST(BoundedSharedWaiting, AStopTokenEndsOnlyItsOwnCall) {
  auto queue = make_queue<TypeParam>(1);
  const auto stop_the_second = [&](const auto& sleep, const auto& serve) {
    std::stop_source kept;
    std::stop_source fired;
    Sleeper stays = sleep(kept.get_token());
    Sleeper leaves = sleep({1h, fired.get_token()});
    fired.request_stop();
    EXPECT_EQ(leaves.result(), stopped);
    EXPECT_TRUE(stays.still_waits());
    serve();
    EXPECT_EQ(stays.result(), ok);
  };
  stop_the_second([&](const Wait& wait) { return sleep_in_pop(queue, wait); },
                  [&] { fill(queue, {1}); });
  fill(queue, {1});
  stop_the_second([&](const Wait& wait) { return sleep_in_push(queue, 2, wait); },
                  [&] { EXPECT_TRUE(queue.try_pop()); });
}

TYPED_TEST(BoundedWaiting, AStoppedBatchReportsWhatItMoved) {
  auto queue = make_queue<TypeParam>(2);
  const auto stop_midway = [](const auto& call) {
    std::stop_source stop;
    Transferred moved;
    Sleeper sleeper([&] { return (moved = call(stop.get_token())).status; });
    stop.request_stop();
    EXPECT_EQ(sleeper.result(), stopped);
    return moved.count;
  };
  Ints out;
  EXPECT_EQ(stop_midway([&](const Wait& wait) { return queue.push_many(Ints{1, 2, 3}, wait); }),
            2U);
  EXPECT_EQ(
      stop_midway([&](const Wait& wait) { return queue.pop_up_to(back_inserter(out), 3, wait); }),
      2U);
  EXPECT_EQ(TypeParam::in_order(out), sequence(1, 2));
}

TYPED_TEST(BoundedSharedWaiting, OneBatchWakesAsManyAsItServes) {
  auto queue = make_queue<TypeParam>(5);
  std::deque<Sleeper> sleepers;
  for (int i = 0; i < 5; ++i) sleepers.emplace_back([&] { return queue.pop().status(); });
  EXPECT_EQ(queue.push_many(sequence(1, 5)).status, ok);
  for (; !sleepers.empty(); sleepers.pop_front()) EXPECT_EQ(sleepers.front().result(), ok);

  fill(queue, sequence(1, 5));
  for (int i = 0; i < 5; ++i) sleepers.emplace_back([&] { return queue.push(0); });
  Ints out;
  EXPECT_EQ(queue.pop_exactly(back_inserter(out), 5).status, ok);
  for (Sleeper& producer : sleepers) EXPECT_EQ(producer.result(), ok);
}

TYPED_TEST(SharedWaiting, AWaitingPopExactlyHoldsNothingAndSwallowsNoWakeUp) {
  auto queue = make_queue<TypeParam>(4);
  Ints out;
  Sleeper batch([&] { return queue.pop_exactly(back_inserter(out), 3).status; });
  Sleeper single = sleep_in_pop(queue);
  fill(queue, {0});
  EXPECT_EQ(single.result(), ok);
  fill(queue, {1, 2});
  EXPECT_TRUE(batch.still_waits());
  EXPECT_EQ(queue.size(), 2U);
  fill(queue, {3});
  EXPECT_EQ(batch.result(), ok);
  EXPECT_EQ(TypeParam::in_order(out), sequence(1, 3));
}

TYPED_TEST(SharedWaiting, AWaiterThatLeavesTakesNoWakeUpWithIt) {
  auto queue = make_queue<TypeParam>(2);
  for (int round = 0; round < 60; ++round) {
    std::stop_source stop;
    const auto deadline = Clock::now() + 2ms;
    const Wait wait = round % 2 == 0 ? Wait(deadline) : Wait(stop.get_token());
    Status first{};
    WatchedThread leaving([&] { first = queue.pop(wait).status(); });
    poll_until([&] { return leaving.asleep() || leaving.finished(); });
    Sleeper staying = sleep_in_pop(queue);

    std::this_thread::sleep_until(deadline + round % 10 * 10us);
    stop.request_stop();
    fill(queue, {1});
    leaving.join();
    if (first == ok) fill(queue, {2});
    EXPECT_EQ(staying.result(), ok);
  }
}

TYPED_TEST(Waiting, ThePushBeforeACloseIsDeliveredFirst) {
  for (int round = 0; round < 200; ++round) {
    auto queue = make_queue<TypeParam>(1);
    const std::jthread producer([&] {
      fill(queue, {1});
      queue.close();
    });
    ASSERT_EQ(queue.pop().status(), ok);
    ASSERT_EQ(queue.pop().status(), closed);
  }
}

TYPED_TEST(BoundedSharedWaiting, WaitingPushesOutlastAClose) {
  auto queue = make_queue<TypeParam>(2);
  fill(queue, {1, 2});
  Sleeper single = sleep_in_push(queue, 3);
  Sleeper array([&] { return queue.push_many(sequence(4, 9)).status; });
  Sleeper list([&] { return queue.push_many(std::list{10, 11, 12}).status; });
  queue.close();
  EXPECT_TRUE(queue.is_closed());
  EXPECT_EQ(queue.try_push(0), closed);
  EXPECT_EQ(queue.push(0), closed);
  EXPECT_EQ(queue.push_many(Ints{0}), (Transferred{0, closed}));

  Ints out;
  EXPECT_EQ(queue.pop_up_to(back_inserter(out), 99), (Transferred{12, ok}));
  std::ranges::sort(out);
  EXPECT_EQ(out, sequence(1, 12));
  for (Sleeper* producer : {&single, &array, &list}) EXPECT_EQ(producer->result(), ok);
  queue.cancel();
  EXPECT_EQ(queue.pop().status(), closed);
}

TYPED_TEST(BoundedWaiting, ACloseCompletesWhenTheLastWaitingPushGivesUp) {
  auto queue = make_queue<TypeParam>(1);
  fill(queue, {1});
  std::stop_source stop;
  Sleeper producer = sleep_in_push(queue, 2, stop.get_token());
  queue.close();
  stop.request_stop();
  EXPECT_EQ(producer.result(), stopped);
  EXPECT_EQ(drain(queue), Ints{1});
  EXPECT_EQ(queue.try_pop().status(), closed);
}

TYPED_TEST(BoundedSharedWaiting, CancelTurnsWaitingPushesAwayEvenAfterAClose) {
  for (const bool close_first : {false, true}) {
    auto queue = make_queue<TypeParam>(2);
    Transferred pushed;
    Sleeper batch([&] { return (pushed = queue.push_many(sequence(1, 5))).status; });
    Sleeper single = sleep_in_push(queue, 9);
    if (close_first) queue.close();
    const auto cause = std::make_exception_ptr(std::runtime_error("broken"));
    queue.cancel(cause);
    EXPECT_EQ(TypeParam::in_order(drain(queue)), sequence(1, 2));
    EXPECT_EQ(queue.try_pop().status(), cancelled);
    EXPECT_TRUE(queue.cause() == cause);
    EXPECT_EQ(single.result(), cancelled);
    EXPECT_EQ(batch.result(), cancelled);
    EXPECT_EQ(pushed.count, 2U);
  }
}

TYPED_TEST(BoundedWaiting, PopExactlyBeyondTheCapacityHandsOverWhatItHasAtTheEnd) {
  auto queue = make_queue<TypeParam>(2);
  Ints out;
  Sleeper consumer([&] { return queue.pop_exactly(back_inserter(out), 9).status; });
  EXPECT_EQ(queue.push_many(sequence(1, 5)).status, ok);
  queue.close();
  EXPECT_EQ(consumer.result(), closed);
  EXPECT_EQ(TypeParam::in_order(out), sequence(1, 5));
}

/// A waiter that spins shows in the CPU time, and one that polls in the number of times it slept.
void expect_idle(const std::function<Status(Wait)>& call) {
  const auto usage = [] { return std::pair(cpu_time_of_this_thread(), sleeps_of_this_thread()); };
  const auto [cpu_before, sleeps_before] = usage();
  EXPECT_EQ(call(300ms), timeout);
  const auto [cpu_after, sleeps_after] = usage();
  EXPECT_LT((cpu_after - cpu_before) / 1ms, 30);
  EXPECT_LT(sleeps_after - sleeps_before, 10);
}

TYPED_TEST(BoundedWaiting, AnIdleWaiterUsesNoCpu) {
  auto queue = make_queue<TypeParam>(1);
  expect_idle([&](const Wait& wait) { return queue.pop(wait).status(); });
  fill(queue, {1});
  expect_idle([&](const Wait& wait) { return queue.push(2, wait); });
}

}  // namespace
}  // namespace sluice::test
