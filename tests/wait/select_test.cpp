#include <array>
#include <chrono>
#include <forward_list>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <sluice/select.hpp>
#include <sluice/shuffle_queue.hpp>

#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"
#include "wait/own_queue.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

TEST(Select, OneCaseTakesEffectAndTheOthersTouchNothing) {
  std::array<int, 3> wins{};
  for (int round = 0; round < 200; ++round) {
    IntQueue numbers(1);
    ItemQueue items(1);
    ItemQueue output(1);
    put(numbers, 1);
    put(items, 2);
    Item value(3);
    int seen = 0;
    const std::size_t winner = select(on_pop(numbers, [&](int number) { seen += number; }),
                                      on_pop(items, [&](Item item) { seen += item.value(); }),
                                      on_push(output, value, [&] { seen += 3; }))
                                   .value();
    ++wins.at(winner);
    ASSERT_EQ(seen, static_cast<int>(winner) + 1);
    ASSERT_EQ(numbers.empty(), winner == 0);
    ASSERT_EQ(items.empty(), winner == 1);
    ASSERT_EQ(output.empty(), winner != 2);
    ASSERT_EQ(value.value(), winner == 2 ? Item::kMovedFrom : 3);
  }
  for (const int count : wins) EXPECT_GT(count, 0);
  EXPECT_EQ(Item::alive(), 0);
}

TEST(Select, AKeptCasePushesItsConstValueEachTimeAndKeepsNoElement) {
  FifoQueue<std::string> texts(2);
  const std::string ping(40, 'x');
  auto send = on_push(texts, ping, kIgnore);
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(select(send));
  EXPECT_EQ(select(0s, send).status(), timeout);
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(texts.try_pop().value(), ping);
    EXPECT_TRUE(select(in_order, send));
  }

  ItemQueue items(1);
  put(items, 1);
  auto receive = on_pop(items, kIgnore);
  EXPECT_TRUE(select(receive));
  EXPECT_EQ(Item::alive(), 0);
}

TEST(Select, AWaitThatEndsLeavesNoTrace) {
  IntQueue input(1);
  ItemQueue output(1);
  put(output, 1);
  Item value(2);
  const auto wait_for_either = [&](const Wait& wait) {
    return select(wait, on_pop(input, kIgnore), on_push(output, std::move(value), kIgnore))
        .status();
  };
  EXPECT_EQ(wait_for_either(0s), timeout);
  const auto deadline = std::chrono::steady_clock::now() + 2ms;
  EXPECT_EQ(wait_for_either(deadline), timeout);
  EXPECT_GE(std::chrono::steady_clock::now(), deadline);

  std::jthread waiter(
      [&](const std::stop_token& token) { EXPECT_EQ(wait_for_either(token), stopped); });
  await_waiter(output.room_event());
  waiter = {};
  EXPECT_EQ(value.value(), 2);
  EXPECT_FALSE(input.elements_event().has_waiters() || output.room_event().has_waiters());
}

TEST(Select, ItWakesForAnyCaseAndRunsTheHandlerOnItsOwnThread) {
  for (const std::size_t ready : {0U, 1U}) {
    IntQueue input(1);
    IntQueue output(1);
    put(output, 1);
    const std::jthread other([&] {
      await_waiter(input.elements_event());
      await_waiter(output.room_event());
      ready == 0 ? put(input, 1) : void(output.try_pop());
    });
    std::thread::id ran_on;
    const auto note = [&](auto... /*element*/) { ran_on = std::this_thread::get_id(); };
    EXPECT_EQ(select(on_pop(input, note), on_push(output, 2, note)).value(), ready);
    EXPECT_EQ(ran_on, std::this_thread::get_id());
  }
}

TEST(Select, WhatAHandlerThrowsReachesTheCallerAfterItsCaseHasTakenEffect) {
  IntQueue queue(1);
  const auto fail = [](auto... /*element*/) { throw std::range_error("handler"); };
  const int value = 1;
  EXPECT_THROW((void)select(on_push(queue, value, fail)), std::range_error);
  EXPECT_EQ(queue.size(), 1U);
  EXPECT_THROW((void)select(on_pop(queue, fail)), std::range_error);
  EXPECT_EQ(queue.size(), 0U);
}

TEST(Select, NoReadyCaseStarvesUnlessAnOrderWasAskedFor) {
  IntQueue first(1);
  IntQueue second(1);
  put(first, 1);
  put(second, 1);
  const auto refill = [](IntQueue& queue) {
    return on_pop(queue, [&queue](int value) { put(queue, value); });
  };
  // Two calls a lap, with which a choice that merely counted round would fall into step.
  std::array<std::size_t, 2> second_wins{};
  for (int lap = 0; lap < 1000; ++lap) {
    for (std::size_t& wins : second_wins) wins += *select(refill(first), refill(second));
    ASSERT_EQ(*select(in_order, refill(first), refill(second)), 0U);
  }
  for (const std::size_t wins : second_wins) EXPECT_NEAR(static_cast<double>(wins), 500, 150);
  EXPECT_TRUE(first.try_pop());
  EXPECT_EQ(*select(in_order, 0s, refill(first), refill(second)), 1U);
}

TEST(Select, ALoopMergesQueuesOfAnyKindsAndEndsWhenAllHave) {
  constexpr int kEach = 200;
  ItemQueue fifo(2);
  ShuffleQueue<int> shuffle({.capacity = 4, .min_after_dequeue = 2});
  OwnQueue own(1);
  const auto feed = []<class Queue>(Queue& queue) {
    return std::jthread([&queue] {
      using T = Queue::value_type;
      for (int i = 1; i <= kEach; ++i) EXPECT_TRUE(select(on_push(queue, T(i), kIgnore)));
      queue.close();
    });
  };
  const std::array feeders{feed(fifo), feed(shuffle), feed(own)};
  std::array<int, feeders.size()> sums{};
  const auto merge = [&] {
    return select(on_pop(fifo, [&](Item item) { sums[0] += item.value(); }),
                  on_pop(shuffle, [&](int value) { sums[1] += value; }),
                  on_pop(own, [&](int value) { sums[2] += value; }));
  };
  while (merge()) {
  }
  EXPECT_EQ(merge().status(), closed);
  for (const int sum : sums) EXPECT_EQ(sum, kEach * (kEach + 1) / 2);
}

TEST(Select, ACaseDropsOutWhenItsQueueHasEnded) {
  IntQueue input(1);
  IntQueue output(1);
  put(input, 1);
  put(output, 1);
  input.close();
  const auto either = [&](const Wait& wait) {
    return select(wait, on_pop(input, kIgnore), on_push(output, 2, kIgnore)).status();
  };
  EXPECT_EQ(either(0s), ok);
  EXPECT_EQ(either(0s), timeout);
  const std::jthread closer([&] {
    await_waiter(output.room_event());
    output.close();
  });
  EXPECT_EQ(either({}), closed);
  EXPECT_EQ(output.size(), 1U);
}

TEST(Select, APushCaseDropsOutOfAQueueThatIsStillClosing) {
  IntQueue queue(1);
  put(queue, 1);
  const auto waiting_push = queue.begin_push();
  const std::jthread closer([&] {
    await_waiter(queue.room_event());
    queue.close();
  });
  EXPECT_EQ(select(on_push(queue, 2, kIgnore)).status(), closed);
}

TEST(Select, ACancelledQueueEndsItOnceDrained) {
  IntQueue idle(1);
  IntQueue broken(1);
  const auto either = [&] { return select(on_pop(idle, kIgnore), on_pop(broken, kIgnore)); };
  const std::jthread producer([&] {
    await_waiter(broken.elements_event());
    put(broken, 1);
    broken.cancel();
  });
  EXPECT_EQ(either().value(), 1U);
  EXPECT_EQ(either().status(), cancelled);
  EXPECT_EQ(select(on_pop(idle, kIgnore), on_push(broken, 1, kIgnore)).status(), cancelled);
  idle.close();
  EXPECT_EQ(either().status(), cancelled);
}

TEST(Select, OneQueueMayBeInSeveralCases) {
  IntQueue queue(1);
  const auto either = [&] { return *select(on_pop(queue, kIgnore), on_push(queue, 1, kIgnore)); };
  EXPECT_EQ(either(), 1U);
  EXPECT_EQ(either(), 0U);
  const std::jthread producer([&] {
    await_waiter(queue.elements_event());
    put(queue, 1);
  });
  EXPECT_TRUE(select(on_pop(queue, kIgnore), on_pop(queue, kIgnore)));
}

TEST(Select, OneThatTakesFromAnotherQueuePassesItsWakeUpOn) {
  OwnQueue preferred(1);
  IntQueue contested(1);
  IntQueue last(1);
  std::jthread selector([&] {
    EXPECT_EQ(*select(in_order, on_pop(preferred, kIgnore), on_pop(contested, kIgnore),
                      on_pop(last, kIgnore)),
              0U);
  });
  await_waiter(last.elements_event());  // So it is first in line for `contested`.
  Loop loop;
  const AsyncPop second_in_line(contested, loop);
  ASSERT_EQ(preferred.push_unannounced(1), ok);
  put(contested, 7);
  selector.join();
  loop.run();
  EXPECT_EQ(second_in_line.value, 7);
}

TEST(PopAny, ItSaysClosedAtOnceWithNothingToWaitFor) {
  EXPECT_EQ(pop_any(std::vector<IntQueue*>()).status(), closed);
}

TEST(PopAny, ItNamesTheQueueAndEndsAsSelectDoes) {
  ItemQueue first(1);
  ItemQueue second(1);
  EXPECT_EQ(pop_any({&first, &second}, 0s).status(), timeout);
  put(second, 7);
  second.close();
  const auto [index, item] = pop_any({&first, &second}).value();
  EXPECT_EQ(index, 1U);
  EXPECT_EQ(item.value(), 7);
  EXPECT_EQ(pop_any({&first, &second}, 1ms).status(), timeout);
  first.cancel();
  EXPECT_EQ(pop_any({&first, &second}).status(), cancelled);
  EXPECT_EQ(pop_any({&second}).status(), closed);
}

TEST(PopAny, ItServesEachOfManyQueues) {
  constexpr std::size_t kQueues = 40;
  std::forward_list<std::unique_ptr<IntQueue>> queues;
  for (std::size_t i = 0; i < kQueues; ++i) queues.push_front(std::make_unique<IntQueue>(1));
  const std::jthread producer([&] {
    for (int i = 0; const auto& queue : queues) {
      await_waiter(queue->elements_event());
      put(*queue, i++);
      queue->close();
    }
  });
  std::vector<int> times_served(kQueues);
  while (const auto popped = pop_any(queues)) {
    EXPECT_EQ(static_cast<int>(popped->first), popped->second);
    ++times_served.at(popped->first);
  }
  EXPECT_EQ(times_served, std::vector<int>(kQueues, 1));
}

}  // namespace
}  // namespace sluice::test
