// A loop over items(token).

#include <chrono>
#include <functional>
#include <ranges>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include "wait/helpers.hpp"

namespace sluice::test {
namespace {

using enum Status;

class ItemsWithAToken : public testing::Test {
 protected:
  /// What it throws, or `closed`.
  Status loop(const std::function<void(int)>& body = kIgnore) {
    try {
      for (const int value : queue_.items(stop_.get_token())) {
        seen_.push_back(value);
        body(value);
      }
    } catch (const StatusError& error) {
      return error.status();
    }
    return closed;
  }

  IntQueue queue_{8};
  std::stop_source stop_;
  std::vector<int> seen_;
};

TEST_F(ItemsWithAToken, YieldsOnlyWhatWasStoredAtTheStop) {
  ASSERT_EQ(queue_.push_many({1, 2, 3}).status, ok);
  const auto keep_it_flowing = [&](int value) {
    if (value == 5) stop_.request_stop();
    if (value < 100) put(queue_, value + 3);
  };
  EXPECT_EQ(loop(keep_it_flowing), stopped);
  EXPECT_EQ(seen_, (std::vector{1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(queue_.size(), 3U);
}

TEST_F(ItemsWithAToken, StopsBehindAProducerThatKeepsUp) {
  const std::jthread producer([&] {
    for (int next = 0; queue_.push(next) == ok;) ++next;
  });
  const auto let_it_refill = [&](int value) {
    if (value == 20) stop_.request_stop();
    if (value < 100) await_waiter(queue_.room_event());
  };
  EXPECT_EQ(loop(let_it_refill), stopped);
  EXPECT_LE(seen_.back(), 20 + 8);
  queue_.cancel();
}

TEST_F(ItemsWithAToken, AKeptRangeGivesItsTokenToEachLoop) {
  auto items = queue_.items({std::chrono::seconds(10), stop_.get_token()});
  static_assert(std::ranges::view<decltype(items)> && std::ranges::borrowed_range<decltype(items)>);
  put(queue_, 1);
  EXPECT_EQ(*items.begin(), 1);
  stop_.request_stop();
  try {
    ADD_FAILURE() << "popped " << *items.begin();
  } catch (const StatusError& error) {
    EXPECT_EQ(error.status(), stopped);
  }
}

TEST_F(ItemsWithAToken, StopsWhileItWaits) {
  const std::jthread stopper([&] {
    await_waiter(queue_.elements_event());
    stop_.request_stop();
  });
  EXPECT_EQ(loop(), stopped);
}

TEST_F(ItemsWithAToken, AStopHidesNoClose) {
  put(queue_, 1);
  queue_.close();
  stop_.request_stop();
  EXPECT_EQ(loop(), closed);
  EXPECT_EQ(seen_, std::vector{1});
}

TEST_F(ItemsWithAToken, AStopHidesNoCause) {
  queue_.cancel(std::make_exception_ptr(std::range_error("producer")));
  stop_.request_stop();
  EXPECT_THROW(loop(), std::range_error);
}

}  // namespace
}  // namespace sluice::test
