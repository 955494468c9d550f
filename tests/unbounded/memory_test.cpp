// UnboundedQueue's memory.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <new>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "queue/kinds.hpp"
#include "support/any_queue.hpp"
#include "support/counted_new.hpp"
#include "support/counting_resource.hpp"
#include "support/frozen.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

#ifdef __OPTIMIZE__
constexpr std::size_t kBurst = 10'000'000;
#else
constexpr std::size_t kBurst = 300'000;  // Still well over a megabyte.
#endif

class UnboundedMemory : public testing::Test {
 protected:
  [[nodiscard]] std::size_t held() const { return memory_.held(); }

  void expect_peak_for(std::size_t size, std::size_t element_size) const {
    RecordProperty("peak", std::to_string(held()));
    EXPECT_GE(held(), size * element_size);
    EXPECT_LE(held(), size * (element_size + 8) * 12 / 10);
  }
  void expect_it_back() const {
    RecordProperty("drained", std::to_string(held()));
    EXPECT_LT(held(), 64'000U);
  }

  CountingResource memory_;
  const QueueOptions counted_{.memory = &memory_};
};

TEST_F(UnboundedMemory, FollowsABurstUpAndDownWithAConsumerAsleepAfterwards) {
  UnboundedQueue<std::uint64_t> queue(counted_);
  for (std::uint64_t i = 0; i < kBurst; ++i) ASSERT_TRUE(queue.try_push(i) == Status::ok);
  expect_peak_for(kBurst, sizeof(std::uint64_t));

  std::uint64_t next = 0;
  Sleeper consumer([&] {
    for (const std::uint64_t value : queue) next += value == next ? 1U : 0U;
    return Status::closed;
  });
  expect_it_back();
  queue.close();
  EXPECT_EQ(consumer.result(), Status::closed);
  EXPECT_EQ(next, kBurst);
}

TEST_F(UnboundedMemory, ComesBackDespiteCallsSuspendedSinceBeforeTheBurst) {
  const auto queue = AnyQueue::make({.unbounded = true, .memory = &memory_});
  queue->perform({Op::push, 1, 7});
  Frozen consumer(*queue, {Op::pop});
  const Frozen producer(*queue, {Op::push});
  for (std::size_t i = 0; i < kBurst; ++i) ASSERT_TRUE(queue->try_push(Item(0)) == Status::ok);
  expect_peak_for(kBurst, sizeof(Item));
  for (std::size_t i = 0; i < kBurst; ++i) ASSERT_TRUE(queue->try_pop());
  expect_it_back();
  EXPECT_EQ(consumer.thaw().values, Ints{7});
}

TEST_F(UnboundedMemory, IsSmallWhenEmptyAndComesBackFromBorrowers) {
  UnboundedQueue<std::string> queue(counted_);
  EXPECT_LE(held() + sizeof queue, 2400U);
  std::vector<UnboundedQueue<std::string>::Borrowed> borrowed;
  for (int i = 0; i != 20'000; ++i) ASSERT_EQ(queue.push(std::to_string(i)), Status::ok);
  while (auto item = queue.try_borrow()) borrowed.push_back(std::move(item));
  for (std::size_t i = 0; i != 20'000; ++i) ASSERT_EQ(*borrowed.at(i), std::to_string(i));
  borrowed.clear();
  expect_it_back();
}

TEST_F(UnboundedMemory, ASteadyStreamDoesNotAllocate) {
  UnboundedQueue<int> queue;
  const Ints wave = sequence(1, 5000);
  Ints out(wave.size());
  const auto allocated_in = [&](int waves) {
    const std::size_t before = bytes_allocated;
    for (; waves != 0; --waves) {
      EXPECT_EQ(queue.push_many(wave).status, Status::ok);
      EXPECT_EQ(queue.pop_exactly(out.data(), out.size()).status, Status::ok);
    }
    return bytes_allocated - before;
  };
  EXPECT_GT(allocated_in(10), 0U);
  EXPECT_EQ(allocated_in(100), 0U);
}

TEST_F(UnboundedMemory, AFailedAllocationLeavesTheValueAndAWorkingQueue) {
  constexpr int kFits = 256 / sizeof(std::unique_ptr<int>);  // In the first segment.
  UnboundedQueue<std::unique_ptr<int>> queue;
  for (int i = 1; i <= kFits; ++i) ASSERT_EQ(queue.push(std::make_unique<int>(i)), Status::ok);
  std::vector<std::unique_ptr<int>> last;
  last.push_back(std::make_unique<int>(kFits + 1));

  // NOLINTBEGIN(bugprone-use-after-move): what a failed push leaves behind is the subject here
  const auto starved = [&]() -> auto& { return next_allocation_fails = true, queue; };
  EXPECT_THROW((void)starved().try_push(std::move(last[0])), std::bad_alloc);
  EXPECT_THROW((void)starved().push(std::move(last[0])), std::bad_alloc);
  EXPECT_THROW((void)starved().try_push_many(std::move(last)), std::bad_alloc);
  EXPECT_THROW((void)starved().push_many(std::move(last)), std::bad_alloc);
  ASSERT_TRUE(last[0]);
  EXPECT_EQ(queue.size(), std::size_t{kFits});
  EXPECT_EQ(queue.push(std::move(last[0])), Status::ok);
  // NOLINTEND(bugprone-use-after-move)

  queue.close();  // It would never complete if the failed batch still counted as waiting.
  Ints seen;
  for (const auto& value : queue) seen.push_back(*value);
  EXPECT_EQ(seen, sequence(1, kFits + 1));
}

TEST_F(UnboundedMemory, ThousandsOfShortLivedThreadsLeaveNothingBehind) {
  UnboundedQueue<int> queue(counted_);
  const Ints batch = sequence(1, 200);
  for (int round = 0; round < 250; ++round) {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Ints out(batch.size());
        EXPECT_EQ(queue.push_many(batch).status, Status::ok);
        EXPECT_EQ(queue.try_pop_many(out.data(), out.size()).count, out.size());
      });
    }
  }
  EXPECT_TRUE(queue.empty());
  expect_it_back();
}

}  // namespace
}  // namespace sluice::test
