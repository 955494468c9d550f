// A signal freezes a waiter wherever it happens to be: registering, asleep, being woken or leaving.
// The others go on, or the test hangs. Linux only.

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <functional>
#include <stop_token>
#include <thread>

#include <pthread.h>
#include <sys/select.h>

#include <sluice/pollable.hpp>
#include <sluice/select.hpp>

#include "support/sleeper.hpp"
#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

/// Holds a thread in a signal handler for as long as it lives.
class SignalFreeze {
 public:
  explicit SignalFreeze(std::jthread& thread) {
    std::signal(SIGUSR1, hold);
    wanted = true;
    pthread_kill(thread.native_handle(), SIGUSR1);
    poll_until([] { return frozen.load(); });
  }
  ~SignalFreeze() {
    wanted = false;
    poll_until([] { return !frozen.load(); });
  }

 private:
  static void hold(int /*signal*/) {
    const int error = errno;
    frozen = true;
    const timespec moment{.tv_sec = 0, .tv_nsec = 50'000};
    while (wanted) pselect(0, nullptr, nullptr, nullptr, &moment, nullptr);
    frozen = false;
    errno = error;
  }

  static inline std::atomic<bool> wanted{false};
  static inline std::atomic<bool> frozen{false};
};

class FrozenWaiter : public testing::Test {
 protected:
  /// `wait_briefly` waits for `work_`, and says whether it took an element.
  /// Nothing allocates during a freeze, as the victim may hold the allocator's lock.
  void expect_to_delay_nobody(const std::function<bool()>& wait_briefly) {
    std::atomic<int> taken = 0;
    std::atomic<int> stage = 0;
    std::jthread victim([&](const std::stop_token& token) {
      for (++stage; !token.stop_requested();) taken += wait_briefly() ? 1 : 0;
    });
    std::jthread other([&] {
      for (++stage; work_.pop();) ++taken;
      ++stage;
    });
    poll_until([&] { return stage == 2; });

    int pushed = 0;
    const auto push = [&] { pushed += work_.push(0) == ok ? 1 : 0; };
    for (int round = 0; round < 100; ++round) {
      std::this_thread::sleep_for(round % 7 * 10us);
      if (round % 2 == 0) push();  // So that it may be on its way up.
      const SignalFreeze freeze(victim);
      for (int i = 0; i < 3; ++i) {
        push();
        // It may have been frozen just as it was woken. It takes no second wake-up.
        poll_until([&] { return work_.size() <= 1; });
      }
      while (work_.pop(50us)) ++taken;
    }
    {
      const SignalFreeze freeze(victim);
      work_.close();
      poll_until([&] { return stage == 3; });
    }
    victim = {};
    EXPECT_EQ(taken, pushed);
  }

  IntQueue work_{8};
  IntQueue idle_{1};
};

TEST_F(FrozenWaiter, APopDelaysNobody) {
  expect_to_delay_nobody([&] { return work_.pop(200us).has_value(); });
}

TEST_F(FrozenWaiter, OneThatWasAsleepKeepsNoWakeUp) {
  std::jthread victim([&] { EXPECT_EQ(work_.pop().status(), closed); });
  poll_until([&] { return work_.has_waiting_consumers(); });
  Sleeper other([&] { return work_.pop().status(); });
  const SignalFreeze freeze(victim);
  EXPECT_EQ(work_.push(0), ok);
  EXPECT_EQ(other.result(), ok);
  work_.close();
}

TEST_F(FrozenWaiter, ASelectDelaysNobody) {
  expect_to_delay_nobody([&] { return pop_any({&idle_, &work_, &idle_}, 200us).has_value(); });
}

// Unlike a thread it never spins or sleeps, so it spends its time in registering and leaving.
TEST_F(FrozenWaiter, ACoroutineDelaysNobody) {
  const auto pop = [&](bool& took) -> Task {
    took = (co_await async_pop(work_, kIgnore)).has_value();
  };
  expect_to_delay_nobody([&] {
    bool took = false;
    pop(took).destroy();
    return took;
  });
}

TEST_F(FrozenWaiter, APollableDelaysNobody) {
  expect_to_delay_nobody([&] { return Pollable(work_).try_pop().has_value(); });
}

}  // namespace
}  // namespace sluice::test
