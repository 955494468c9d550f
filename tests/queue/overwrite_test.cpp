// FifoQueue::push_overwrite.

#include <deque>
#include <stdexcept>

#include "queue/kinds.hpp"
#include "support/any_queue.hpp"
#include "support/frozen.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

using enum Status;

TEST(Overwrite, DropsTheOldestOnceAndOnlyWhenFull) {
  for (const int capacity : {1, 2, 3, 100}) {
    FifoQueue<int> queue(static_cast<std::size_t>(capacity));
    Ints dropped;
    for (int value = 1; value <= 500; ++value) {
      ASSERT_EQ(queue.push_overwrite(value, [&](int oldest) { dropped.push_back(oldest); }), ok);
      ASSERT_EQ(std::ssize(dropped), std::max(value - capacity, 0));
    }
    EXPECT_EQ(drain(queue, dropped), sequence(1, 500));
  }
}

TEST(Overwrite, AnOnDropThatThrowsCostsOnlyTheDroppedElement) {
  FifoQueue<int> queue(2);
  fill(queue, {1, 2});
  const auto refuse = [](int) { throw std::range_error("no"); };
  EXPECT_THROW((void)queue.push_overwrite(3, refuse), std::range_error);
  EXPECT_EQ(queue.push_overwrite(4), ok);
  EXPECT_EQ(drain(queue), (Ints{2, 4}));
}

TEST(Overwrite, KeepsItsRoomFromWaitingAndRacingPushes) {
  FifoQueue<int> queue(2);
  fill(queue, {1, 2});
  Sleeper waiting([&] { return queue.push(9); });
  Ints dropped;
  const auto race_for_the_room = [&](int oldest) {
    dropped.push_back(oldest);
    EXPECT_TRUE(waiting.still_waits());
    static_cast<void>(queue.try_push(7));
  };
  EXPECT_EQ(queue.push_overwrite(3, race_for_the_room), ok);
  EXPECT_EQ(dropped, (Ints{1, 2}));
  queue.cancel();
  EXPECT_EQ(drain(queue), (Ints{7, 3}));
}

TEST(Overwrite, ThatHasDroppedIsNotRefusedByAClose) {
  FifoQueue<int> queue(1);
  fill(queue, {1});
  EXPECT_EQ(queue.push_overwrite(2, [&](int) { queue.close(); }), ok);
  EXPECT_EQ(drain(queue), Ints{2});
  EXPECT_EQ(queue.try_pop().status(), closed);
}

TEST(Overwrite, DropsNothingAfterTheEnd) {
  for (const auto& [op, end] : {std::pair(Op::close, closed), std::pair(Op::cancel, cancelled)}) {
    const auto queue = AnyQueue::make({.capacity = 1});
    queue->perform({Op::push, 1, 1});
    queue->perform({op});
    const Call call = queue->perform({Op::push_overwrite, 1, 2});
    EXPECT_EQ(call.status, end);
    EXPECT_EQ(call.dropped, Ints{});
    EXPECT_EQ(queue->perform({Op::pop}).values, Ints{1});
  }
}

TEST(Overwrite, AnElementOnItsWayOutIsPoppedOrDroppedOnceAndWhole) {
  for (const Op leaving_by : {Op::pop, Op::push_overwrite}) {
    const auto queue = AnyQueue::make({.capacity = 2});
    queue->perform({Op::push_many, 2, 1});
    Frozen first(*queue, {leaving_by, 1, 0});
    Ints dropped;
    for (int value = 3; value <= 500; ++value) {
      const Call call = queue->perform({Op::push_overwrite, 1, value});
      ASSERT_EQ(call.status, ok);
      dropped.insert(dropped.end(), call.dropped.begin(), call.dropped.end());
    }
    EXPECT_EQ(queue->perform({Op::try_pop_many, 2}).values, (Ints{499, 500}));
    const Call late = first.thaw();
    EXPECT_EQ(leaving_by == Op::pop ? late.values : late.dropped, Ints{1});
    EXPECT_EQ(dropped, sequence(2, 498));
  }
  EXPECT_EQ(Item::alive(), 0);
}

TEST(Overwrite, IsFullOnlyWhenSuspendedThreadsHoldEveryCell) {
  const auto queue = AnyQueue::make({.capacity = 2, .spare = 1});
  std::deque<Frozen> consumers;
  while (consumers.size() != 3) {
    for (int value = 0; value < 9; ++value) {
      ASSERT_EQ(queue->perform({Op::push_overwrite, 1, value}).status, ok);
    }
    consumers.emplace_back(*queue, Request{Op::pop});
  }
  EXPECT_EQ(queue->perform({Op::push_overwrite}).status, full);
  consumers.back().thaw();
  EXPECT_EQ(queue->perform({Op::push_overwrite}).status, ok);
}

}  // namespace
}  // namespace sluice::test
