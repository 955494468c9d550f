// Whom a notification wakes.

#include <cstddef>
#include <deque>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/event.hpp>

#include "wait/idle_waiter.hpp"

namespace sluice::test {
namespace {

using detail::Wake;

static_assert(sizeof(Event) <= 48 && alignof(Event) <= alignof(std::max_align_t));

class Notification : public testing::Test {
 protected:
  void add(Wake wake, std::size_t count = 1) {
    for (; count != 0; --count) waiters_.emplace_back(event_, wake);
  }
  /// Those that have been woken, by order of arrival.
  [[nodiscard]] std::vector<std::size_t> woken() const {
    std::vector<std::size_t> numbers;
    for (std::size_t i = 0; i != waiters_.size(); ++i) {
      if (waiters_[i].wakes != 0) numbers.push_back(i);
    }
    return numbers;
  }
  using Numbers = std::vector<std::size_t>;

  Event event_;
  std::deque<IdleWaiter> waiters_;
};

TEST_F(Notification, WakesWaitersInOrderOfArrivalWhileTheListGrows) {
  add(Wake::in_turn, 1000);
  for (std::size_t count = 2; count <= 1000; count += 2) {
    event_.notify(2);
    const Numbers numbers = woken();
    ASSERT_TRUE(numbers.size() == count && numbers.back() == count - 1);
  }
  EXPECT_FALSE(event_.has_waiters());
}

TEST_F(Notification, FindsTheFewThatAreLeftOfACrowd) {
  std::deque<IdleWaiter> crowd;
  for (int i = 0; i < 20'000; ++i) {
    i % 4999 == 7 ? add(Wake::in_turn) : void(crowd.emplace_back(event_, Wake::in_turn));
  }
  crowd.clear();
  event_.notify(3);
  EXPECT_EQ(woken(), (Numbers{0, 1, 2}));
  event_.notify_all();
  EXPECT_EQ(woken().size(), waiters_.size());
}

TEST_F(Notification, ToAllDoesNotWakeThoseAgainWhoComeBackDuringIt) {
  add(Wake::always, 10);
  for (IdleWaiter& waiter : waiters_) waiter.on_wake = [this] { add(Wake::always); };
  event_.notify_all();
  EXPECT_LE(woken().size(), 11U);  // The first may come back before the lap of the list begins.
}

TEST(Watching, EndsWithOneNotificationAlthoughOthersGoOnWaiting) {
  Event event(Event::Fencing::when_watched);
  std::deque<IdleWaiter> waiters;
  // The list is notified last, so the one who comes from there is still waiting at the end.
  waiters.emplace_back(event, Wake::in_turn);
  waiters.emplace_back(event, Wake::in_turn).on_wake = [&] {
    waiters.emplace_back(event, Wake::in_turn);
  };
  event.notify_watchers();
  EXPECT_EQ(waiters.front().wakes, 0);
  event.watch();
  event.notify_watchers();
  EXPECT_EQ(waiters.front().wakes, 1);
  EXPECT_TRUE(event.has_waiters() && !event.is_watched());
}

TEST_F(Notification, WakesItsCountOfTheThreadsAndOfEachExecutor) {
  for (int round = 0; round < 3; ++round) {
    for (const Wake wake : {Wake::on_executor(0), Wake::on_executor(1), Wake::in_turn}) add(wake);
  }
  event_.notify(1);
  EXPECT_EQ(woken(), (Numbers{0, 1, 2}));
  event_.notify(1);
  EXPECT_EQ(woken(), (Numbers{0, 1, 2, 3, 4, 5}));
}

TEST_F(Notification, ReachesEveryExecutorHoweverManyThereAre) {
  for (std::size_t executor = 0; executor < 300; ++executor) add(Wake::on_executor(executor));
  event_.notify(1);
  EXPECT_EQ(woken().size(), 300U);
}

TEST_F(Notification, WakesOnlyThoseForWhomThereIsEnough) {
  for (const Wake wake : {Wake::at_least(5), Wake::at_least(3), Wake::always, Wake::at_least(9)}) {
    add(wake);
  }
  event_.notify(1, [] { return std::size_t{2}; });
  EXPECT_EQ(woken(), (Numbers{2}));
  event_.notify(1, [] { return std::size_t{5}; });
  EXPECT_EQ(woken(), (Numbers{0, 1, 2}));
  event_.notify(1);
  EXPECT_EQ(woken(), (Numbers{0, 1, 2, 3}));
}

TEST_F(Notification, AsksWhatIsAvailableOnlyIfThatMatters) {
  int asked = 0;
  const auto available = [&] { return ++asked, std::size_t{1}; };
  add(Wake::in_turn, 2);
  add(Wake::always);
  event_.notify(1, available);
  EXPECT_EQ(asked, 0);
  add(Wake::at_least(2), 3);
  event_.notify(1, available);
  EXPECT_EQ(asked, 1);
}

}  // namespace
}  // namespace sluice::test
