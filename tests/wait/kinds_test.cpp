// Every kind of queue under each way of waiting.

#include <array>
#include <chrono>
#include <concepts>
#include <new>
#include <thread>
#include <type_traits>
#include <utility>

#include <sluice/channel.hpp>
#include <sluice/select.hpp>
#include <sluice/spsc_queue.hpp>
#include <sluice/unbounded_queue.hpp>

#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"
#include "wait/own_queue.hpp"

namespace sluice::test {
namespace {

using enum Status;

static_assert(std::movable<Sender<SpscQueue<int>>> && std::movable<Receiver<SpscQueue<int>>>);
static_assert(!std::copy_constructible<Sender<SpscQueue<int>>> &&
              !std::copy_constructible<Receiver<SpscQueue<int>>>);
static_assert(!std::is_copy_assignable_v<Sender<SpscQueue<int>>>);

/// Moves all of one channel into another, and then lets go of both.
template <class From, class To>
Task relay(Receiver<From> from, Sender<To> to, Loop& loop) {
  while (const Result<int> next = co_await async_pop(from, loop)) {
    const Status status = co_await async_push(to, *next, loop);
    EXPECT_EQ(status, ok);
  }
  to.reset();
}

TEST(KindsOfQueue, ASelectorFeedsCoroutinesThatFeedASelector) {
  constexpr int kCount = 500;
  auto left = make_channel<SpscQueue<int>>(1);
  auto right = make_channel<IntQueue>(2);
  auto left_out = make_channel<UnboundedQueue<int>>();
  auto right_out = make_channel<SpscQueue<int>>(1);

  Loop loop;  // It must outlive the pushes that may call it.
  const std::jthread dealer([&] {
    for (int i = 1; i <= kCount; ++i) {
      EXPECT_TRUE(select(on_push(left.first, i, kIgnore), on_push(right.first, i, kIgnore)));
    }
    left.first.reset();
    right.first.reset();
  });
  const std::array relays{relay(std::move(left.second), std::move(left_out.first), loop),
                          relay(std::move(right.second), std::move(right_out.first), loop)};
  std::jthread executor([&] {
    for (const Task& task : relays) loop.finish(task);
  });

  int sum = 0;
  const auto add_rising = [&sum](int& last) {
    return [&sum, &last](int value) {
      EXPECT_GT(value, std::exchange(last, value));
      sum += value;
    };
  };
  for (int last_left = 0, last_right = 0;
       select(on_pop(left_out.second, add_rising(last_left)),
              on_pop(right_out.second, add_rising(last_right)));) {
  }
  EXPECT_EQ(sum, kCount * (kCount + 1) / 2);
}

TEST(KindsOfQueue, AnUnboundedQueueIsAlwaysReadyForAPushUntilItEnds) {
  UnboundedQueue<int> queue;
  IntQueue idle(1);
  const auto either = [&] {
    return select(std::chrono::milliseconds(1), on_pop(idle, kIgnore), on_push(queue, 1, kIgnore));
  };
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(either().value(), 1U);
  queue.close();
  EXPECT_EQ(either().status(), timeout);
}

TEST(KindsOfQueue, APushThatCannotAllocateThrowsToItsCaller) {
  OwnQueue queue(1);
  queue.fail_the_next_push();
  EXPECT_THROW((void)select(on_push(queue, 1, [] { ADD_FAILURE(); })), std::bad_alloc);

  Loop loop;
  bool caught = false;
  const auto push = [&]() -> Task {
    try {
      (void)co_await async_push(queue, 1, loop);
    } catch (const std::bad_alloc&) {
      caught = true;
    }
  };
  queue.fail_the_next_push();
  EXPECT_TRUE(push().done() && caught);
  EXPECT_EQ(queue.size(), 0U);
}

struct Errand {
  Sender<UnboundedQueue<Errand>> more;
};

TEST(KindsOfQueue, ElementsMayHoldSendersOfTheirOwnChannel) {
  for (const bool run_it : {true, false}) {  // If not, only the last Receiver breaks the cycle.
    auto [sender, receiver] = make_channel<UnboundedQueue<Errand>>();
    EXPECT_EQ(sender.push({sender}), ok);
    sender.reset();
    EXPECT_FALSE(receiver.is_closed());
    if (run_it) (void)receiver.pop();
    EXPECT_EQ(receiver.is_closed(), run_it);
  }
}

}  // namespace
}  // namespace sluice::test
