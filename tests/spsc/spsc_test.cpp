// What SpscQueue promises beyond the shared suites.

#include <chrono>
#include <cstddef>
#include <iterator>

#include "queue/kinds.hpp"
#include "support/any_queue.hpp"
#include "support/frozen.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

std::unique_ptr<AnyQueue> make_spsc(std::size_t capacity) {
  return AnyQueue::make({.capacity = capacity, .sharing = Sharing::one_each_side});
}

/// More than any ring has beyond its capacity.
constexpr std::size_t kSlackCells = platform::kCacheLine / sizeof(int) + 1;

TEST(SpscQueue, LeftoversAreDestroyedOnceAtEveryOffsetAndFill) {
  constexpr std::size_t kCapacity = 17;  // So that a batch moves in runs.
  for (std::size_t offset = 0; offset <= kCapacity + kSlackCells; ++offset) {
    for (std::size_t stored = 0; stored <= kCapacity; ++stored) {
      for (const Op op : {Op::try_pop, Op::try_pop_many, Op::pop_exactly}) {
        auto queue = make_spsc(kCapacity);
        for (std::size_t left = offset; left != 0;) {
          left -= queue->perform({Op::try_push_many, left}).values.size();
          queue->perform({Op::try_pop_many, kCapacity});
        }
        queue->perform({Op::push_many, stored});
        const std::size_t taken = queue->perform({op, 3}, 0s).values.size();
        ASSERT_EQ(Item::alive(), static_cast<long>(stored - taken));
        queue.reset();
        ASSERT_EQ(Item::alive(), 0);
      }
    }
  }
}

TEST(SpscQueue, BlocksOfBytesGoRoundTheEnd) {
  SpscQueue<int> queue(100);
  Ints out;
  for (int first = 1; first < 97 * 50; first += 97) {
    ASSERT_EQ(queue.try_push_many(sequence(first, first + 96)), (Transferred{97, ok}));
    ASSERT_EQ(queue.pop_exactly(std::back_inserter(out), 60).status, ok);
    ASSERT_EQ(queue.try_pop_many(std::back_inserter(out), 60), (Transferred{37, ok}));
  }
  EXPECT_EQ(out, sequence(1, 97 * 50));
}

TEST(SpscQueue, AFrozenProducerHidesNothingAndDelaysNoEnd) {
  const auto queue = make_spsc(4);
  queue->perform({Op::push, 1, 1});
  Frozen producer(*queue, {Op::try_push, 1, 2});
  queue->perform({Op::close});
  EXPECT_EQ(queue->perform({Op::pop_up_to, 4}).values, Ints{1});
  EXPECT_EQ(producer.thaw().status, closed);
  EXPECT_EQ(queue->perform({Op::try_pop}).status, closed);
}

TEST(SpscQueue, AFrozenBatchPopKeepsAnEighthAtMost) {
  const auto queue = make_spsc(64);
  queue->perform({Op::push_many, 64});
  const Frozen consumer(*queue, {Op::try_pop_many, 64}, /*nth=*/57);
  EXPECT_EQ(queue->perform({Op::try_push_many, 64}).values.size(), 56U);
}

TEST(SpscQueue, FrontShowsTheNextElementAndLeavesIt) {
  SpscQueue<int> queue(2);
  for (int value = 1; value != 100; ++value) {
    ASSERT_EQ(queue.front(), nullptr);
    ASSERT_EQ(queue.push(value), ok);
    ++*queue.front();
    ASSERT_EQ(queue.size(), 1U);
    ASSERT_EQ(queue.pop().value(), value + 1);
  }
}

TEST(SpscQueueDeathTest, ACallBesideAHandleIsReported) {
  SpscQueue<int> queue(4);
  fill(queue, {1, 2});
  const auto cell = queue.reserve();
  const auto item = queue.borrow();
  EXPECT_DEATH((void)queue.try_push(3), "still holds a reservation");
  EXPECT_DEATH((void)queue.try_pop(), "still holds a borrowed element");
}

#ifndef NDEBUG
TEST(SpscQueueDeathTest, ASecondProducerOrConsumerIsReported) {
  const auto overlap = [](Op op) {
    const auto queue = make_spsc(4);
    queue->perform({Op::push_many, 2});
    const Frozen first(*queue, {op});
    queue->perform({op});
  };
  EXPECT_DEATH(overlap(Op::try_push), "second producer");
  EXPECT_DEATH(overlap(Op::push_many), "second producer");
  EXPECT_DEATH(overlap(Op::pop), "second consumer");
  EXPECT_DEATH(overlap(Op::pop_exactly), "second consumer");
}
#endif

}  // namespace
}  // namespace sluice::test
