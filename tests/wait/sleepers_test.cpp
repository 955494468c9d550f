// Who is woken, as the kernel sees it. Linux only.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <deque>
#include <functional>
#include <iterator>
#include <stop_token>
#include <utility>
#include <vector>

#include <pthread.h>

#include <sluice/select.hpp>

#include "support/sleeper.hpp"
#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"
#include "wait/own_queue.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

/// A thread that is asleep in a pop or a select, and can tell whether it has slept through.
class Bystander {
 public:
  explicit Bystander(std::function<Status(const std::stop_token&)> call)
      : sleeper_([this, call = std::move(call)] {
          clockid_t clock{};
          pthread_getcpuclockid(pthread_self(), &clock);
          clock_ = clock;
          return call(stop_.get_token());
        }) {}
  Bystander(IntQueue& queue, bool selects)
      : Bystander([&queue, selects](const std::stop_token& token) {
          return selects ? pop_any({&queue}, token).status() : queue.pop(token).status();
        }) {}
  ~Bystander() { stop_.request_stop(); }

  [[nodiscard]] bool slept_through() const {
    return sleeper_.still_waits() && cpu_time() == cpu_time_when_asleep_;
  }
  Status stop() {
    stop_.request_stop();
    return sleeper_.result();
  }

 private:
  [[nodiscard]] std::pair<time_t, long> cpu_time() const {
    timespec time{};
    clock_gettime(clock_, &time);
    return {time.tv_sec, time.tv_nsec};
  }

  std::stop_source stop_;
  std::atomic<clockid_t> clock_{};
  Sleeper sleeper_;
  std::pair<time_t, long> cpu_time_when_asleep_ = cpu_time();
};

class Herd : public testing::Test {
 protected:
  static constexpr std::ptrdiff_t kSize = 12;  // More than an event has room for in itself.

  Herd() {
    for (int i = 0; i < kSize; ++i) herd_.emplace_back(queue_, i % 2 == 0);
  }
  std::ptrdiff_t undisturbed() { return std::ranges::count_if(herd_, &Bystander::slept_through); }

  IntQueue queue_{4};
  std::deque<Bystander> herd_;
};

TEST_F(Herd, AStopWakesOnlyItsOwnWaiter) {
  for (std::ptrdiff_t left = kSize; Bystander & waiter : herd_) {
    EXPECT_EQ(waiter.stop(), stopped);
    EXPECT_EQ(undisturbed(), --left);
  }
}

TEST_F(Herd, ATimeoutWakesOnlyItsOwnWaiter) {
  EXPECT_EQ(queue_.pop(2ms).status(), timeout);
  EXPECT_EQ(pop_any({&queue_}, 2ms).status(), timeout);
  EXPECT_EQ(undisturbed(), kSize);
}

TEST_F(Herd, OneElementWakesOneThreadAndOneCoroutine) {
  Loop loop;
  const AsyncPop coroutine(queue_, loop);
  const AsyncPop another(queue_, loop);
  for (std::ptrdiff_t pushes = 1; pushes <= kSize; ++pushes) {
    put(queue_, 1);
    while (!queue_.empty()) std::this_thread::yield();
    EXPECT_EQ(loop.run(), 1U);
    EXPECT_EQ(undisturbed(), kSize - pushes);
  }
  put(queue_, 1);
  loop.run();
  EXPECT_NE(coroutine.status, another.status);
}

TEST(Sleepers, APopExactlySleepsUntilThereAreEnough) {
  IntQueue queue(8);
  std::vector<int> batch;
  Bystander waiter([&](const std::stop_token& token) {
    return queue.pop_exactly(std::back_inserter(batch), 4, token).status;
  });
  for (int i = 0; i < 3; ++i) put(queue, i);
  EXPECT_TRUE(waiter.slept_through());
  put(queue, 3);
  EXPECT_FALSE(waiter.slept_through());
  EXPECT_EQ(waiter.stop(), ok);
}

/// A selector is first in line for `contested`, and is woken for it, but takes from another queue.
void expect_a_wake_up_passed_on(IntQueue& contested, auto its_case, auto plain_call, auto wake) {
  OwnQueue preferred(1);
  Sleeper selector([&] { return select(in_order, on_pop(preferred, kIgnore), its_case).status(); });
  Sleeper plain(plain_call);
  EXPECT_EQ(preferred.push_unannounced(1), ok);
  wake();
  EXPECT_EQ(selector.result(), ok);
  EXPECT_FALSE(plain.still_waits());
  contested.cancel();
  EXPECT_EQ(plain.result(), ok);
}

TEST(Sleepers, ASelectorPassesAnUnusedWakeUpToAPop) {
  IntQueue queue(1);
  const auto pop = [&] { return queue.pop().status(); };
  expect_a_wake_up_passed_on(queue, on_pop(queue, kIgnore), pop, [&] { put(queue, 1); });
}

TEST(Sleepers, ASelectorPassesAnUnusedWakeUpToAPush) {
  IntQueue queue(1);
  put(queue, 1);
  const int value = 2;
  const auto push = [&] { return queue.push(value); };
  const auto make_room = [&] { EXPECT_TRUE(queue.try_pop()); };
  expect_a_wake_up_passed_on(queue, on_push(queue, value, kIgnore), push, make_room);
}

TEST(Sleepers, ASelectorSleepsOnWhenOneOfItsQueuesHasEnded) {
  IntQueue first(1);
  IntQueue second(1);
  Sleeper selector([&] { return pop_any({&first, &second}).status(); });
  first.close();
  EXPECT_TRUE(selector.still_waits());
  second.close();
  EXPECT_EQ(selector.result(), closed);
}

}  // namespace
}  // namespace sluice::test
