// With NDEBUG only an SpscQueue's slow paths look for a handle, so a handle must send calls there.

#ifndef NDEBUG
#define NDEBUG
#endif

#include <array>

#include <gtest/gtest.h>

#include <sluice/spsc_queue.hpp>

namespace sluice::test {
namespace {

using enum Status;

TEST(SpscQueueWithNdebugDeathTest, ACallBesideAHandleIsReported) {
  SpscQueue<int> queue(64);
  std::array batch{1, 2, 3, 4};
  ASSERT_EQ(queue.push_many(batch).count, 4U);
  const auto cell = queue.reserve();
  const auto item = queue.borrow();
  EXPECT_DEATH((void)queue.try_push(5), "still holds a reservation");
  EXPECT_DEATH((void)queue.try_reserve(), "still holds a reservation");
  EXPECT_DEATH((void)queue.try_push_many(batch), "still holds a reservation");
  EXPECT_DEATH((void)queue.try_pop(), "still holds a borrowed element");
  EXPECT_DEATH((void)queue.front(), "still holds a borrowed element");
  EXPECT_DEATH((void)queue.pop_exactly(batch.data(), 2), "still holds a borrowed element");
}

TEST(SpscQueueWithNdebug, CallsGoOnOnceTheHandleHasGone) {
  SpscQueue<int> queue(3);
  for (int lap = 0; lap != 100; ++lap) {
    queue.reserve().reset();
    auto cell = queue.reserve();
    cell.emplace(lap);
    ASSERT_EQ(cell.commit(), ok);
    for (const Status expected : {ok, ok, full}) ASSERT_EQ(queue.try_push(-1), expected);
    ASSERT_EQ(*queue.borrow(), lap);
    for (const Status expected : {ok, ok, empty}) ASSERT_EQ(queue.try_pop().status(), expected);
  }
}

}  // namespace
}  // namespace sluice::test
