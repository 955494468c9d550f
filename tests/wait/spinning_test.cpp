// When a thread spins or idles. These count polls, and time nothing.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>

#include <gtest/gtest.h>

#include <sluice/detail/wait/contention.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/detail/wait/spin_policy.hpp>

#ifdef __linux__
#include <atomic>
#include <vector>

#include <sched.h>
#endif

namespace sluice::test {
namespace {

/// Of 10,000 waits, how many are tried if every `period`th try fails.
int tries_if_one_fails_in(int period, detail::SpinPolicy& policy) {
  int tries = 0;
  for (int wait = 0; wait < 10'000; ++wait) {
    if (policy.should_try()) policy.record(++tries % period != 0);
  }
  return tries;
}

/// Whether a spin that cannot succeed is tried at all.
bool polls_in_vain(auto& spinner) {
  bool polled = false;
  EXPECT_FALSE(spinner.spin(platform::kNever, [&] { return polled = true, false; }));
  return polled;
}

TEST(SpinPolicy, TriesWhileFourInFivePay) {
  detail::SpinPolicy policy;
  EXPECT_EQ(tries_if_one_fails_in(5, policy), 10'000);
  EXPECT_LT(tries_if_one_fails_in(2, policy), 150);
}

TEST(SpinPolicy, SoonStopsHoweverLongItHasPaidAndStartsAgain) {
  detail::SpinPolicy policy;
  EXPECT_EQ(tries_if_one_fails_in(20'000, policy), 10'000);
  EXPECT_LE(tries_if_one_fails_in(1, policy), 5 + 10'000 / 257);
  EXPECT_GE(tries_if_one_fails_in(20'000, policy), 10'000 - 256);
}

TEST(SpinPolicy, ASpinIsRecorded) {
  detail::SpinPolicy policy;
  EXPECT_TRUE(polls_in_vain(policy));
  EXPECT_FALSE(polls_in_vain(policy));
  policy.forgive();
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(policy.spin(platform::kNever, [] { return true; }));
  EXPECT_TRUE(polls_in_vain(policy) && polls_in_vain(policy));
}

TEST(BatchingDelay, NeverIdlesForARealTimeQueue) {
  for (const detail::Idling idling : {detail::Idling::allowed, detail::Idling::never}) {
    detail::BatchingDelay delay(1024, idling);
    bool has_idled = false;
    for (int i = 0; i < 100; ++i) has_idled |= delay.pause([] { return std::size_t{100}; });
    EXPECT_EQ(has_idled, idling == detail::Idling::allowed);
  }
}

TEST(BatchingDelay, IdlesForAnUnboundedQueueToo) {
  detail::BatchingDelay delay(SIZE_MAX);
  bool has_idled = false;
  for (int i = 0; i < 100; ++i) has_idled |= delay.pause([] { return std::size_t{100}; });
  EXPECT_TRUE(has_idled);
}

#ifdef __linux__

std::vector<std::size_t> allowed_processors() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<std::size_t> processors;
  for (std::size_t i = 0; i < CPU_SETSIZE; ++i) {
    if (CPU_ISSET(i, &allowed)) processors.push_back(i);
  }
  return processors;
}

/// Two threads, each confined to a processor. The server wakes the client as soon as it is woken.
void with_a_server(std::size_t clients, std::size_t servers, auto client) {
  const auto confine_to = [](std::size_t processor) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    sched_setaffinity(0, sizeof only, &only);
  };
  std::jthread([&] {
    confine_to(clients);
    detail::Parker& own = detail::Parker::of_this_thread();
    std::atomic<detail::Parker*> asked_by = nullptr;
    std::atomic<detail::Parker*> idle_server = nullptr;
    const std::jthread server([&](const std::stop_token& token) {
      confine_to(servers);
      detail::Parker& parker = detail::Parker::of_this_thread();
      idle_server = &parker;
      while (parker.sleep_until([&] { return asked_by != nullptr; }, {}, token) == Status::ok) {
        asked_by.exchange(nullptr)->wake();
        idle_server = &parker;
      }
    });
    const auto await_the_server = [&] {
      do {
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      } while (idle_server == nullptr);
    };
    await_the_server();
    client(own, [&] {
      detail::Parker* const parker = idle_server.exchange(nullptr);
      asked_by = &own;
      parker->wake();
      await_the_server();
    });
  }).join();
}

TEST(Spinning, NeverHappensOnTheProcessorOfTheOtherSide) {
  if (platform::current_processor() == platform::kUnknownProcessor) GTEST_SKIP();
  const std::size_t one = allowed_processors().front();
  with_a_server(one, one, [](detail::Parker& parker, auto ask) {
    ask();
    for (int i = 0; i < 1000; ++i) ASSERT_FALSE(polls_in_vain(parker));
  });
}

TEST(Spinning, StartsAgainWhenASleeperAnswersAtOnce) {
  const std::vector<std::size_t> processors = allowed_processors();
  if (processors.size() < 2) GTEST_SKIP() << "needs two processors";
  with_a_server(processors[0], processors[1], [](detail::Parker& parker, auto ask) {
    ask();
    // After a trial that fails, the policy alone allows no spin for 256 waits.
    for (int trial = 0; trial < 50; ++trial) {
      while (polls_in_vain(parker)) {
      }
      while (!polls_in_vain(parker)) {
      }
      for (int i = 0; i < 100; ++i) {
        if (ask(); polls_in_vain(parker)) return;
      }
    }
    ADD_FAILURE() << "no answer made the client spin";
  });
}

#endif

}  // namespace
}  // namespace sluice::test
