// What a notification costs, in atomic steps, on a back end that counts them.

#include <cstdint>
#include <deque>

#include <gtest/gtest.h>

#include "wait/idle_waiter.hpp"

namespace sluice::test {
namespace {

using detail::Wake;

TEST(NotificationSteps, DoNotGrowWithACrowdThatHasGone) {
  constexpr int kCrowd = 1'000'000;
  Event event;
  std::deque<IdleWaiter> crowd;
  std::deque<IdleWaiter> stayers;
  for (int i = 0; i < kCrowd; ++i) {
    (i % 99'991 == 0 ? stayers : crowd).emplace_back(event, Wake::in_turn);
  }
  EXPECT_LT(platform::steps_taken, std::uint64_t{50} * kCrowd);  // Nor does enlisting.
  crowd.clear();

  for (const IdleWaiter& stayer : stayers) {
    platform::steps_taken = 0;
    event.notify(1);
    EXPECT_EQ(stayer.wakes, 1);
    EXPECT_GT(platform::steps_taken, 1U);
    EXPECT_LT(platform::steps_taken, 500U);
  }
  platform::steps_taken = 0;
  event.notify(1);
  EXPECT_EQ(platform::steps_taken, 1U);
}

}  // namespace
}  // namespace sluice::test
