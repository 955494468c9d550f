// This program stands in for syscall(), to count the library's calls, refuse them, or hold a thread
// just after one. Linux only.

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sluice/select.hpp>
#include <sluice/spsc_queue.hpp>

#include "support/sleeper.hpp"
#include "wait/helpers.hpp"

namespace {

std::atomic<int> system_calls = 0;
std::atomic<int> system_wide_fences = 0;
std::atomic<bool> has_forgotten_registration = false;
thread_local const std::function<void()>* after_next_wake_up = nullptr;

}  // namespace

// It passes on six arguments, however many there are, as the real one does.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's is reserved
extern "C" long syscall(long number, ...) noexcept {
  std::va_list list;
  va_start(list, number);
  std::array<long, 6> a{};
  for (long& argument : a) argument = va_arg(list, long);
  va_end(list);

  ++system_calls;
  const auto command = static_cast<int>(a[0]);
  if (number == SYS_membarrier && command == MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) {
    has_forgotten_registration = false;
  } else if (number == SYS_membarrier) {
    if (has_forgotten_registration) return errno = EPERM, -1;
    ++system_wide_fences;
  }
  const auto real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  const long result = real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  const bool wakes =
      number == SYS_write || (number == SYS_futex && static_cast<int>(a[1]) == FUTEX_WAKE_PRIVATE);
  if (wakes && after_next_wake_up != nullptr) (*std::exchange(after_next_wake_up, nullptr))();
  return result;
}

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

class SystemWideFences : public testing::Test {
 protected:
  void SetUp() override {
    if (!platform::can_fence_all_threads()) GTEST_SKIP() << "the system has no such fence";
    system_wide_fences = 0;
  }

  static void sleep_and_be_woken(SpscQueue<int>& queue) {
    Sleeper consumer([&] { return queue.pop().status(); });
    put(queue, 1);
    EXPECT_EQ(consumer.result(), Status::ok);
  }
};

TEST_F(SystemWideFences, OneServesAllTheQueuesOfASleep) {
  std::vector<std::unique_ptr<SpscQueue<int>>> queues(50);
  for (auto& queue : queues) queue = std::make_unique<SpscQueue<int>>(1);
  Sleeper consumer([&] { return pop_any(queues).status(); });
  put(*queues[17], 1);
  EXPECT_EQ(consumer.result(), Status::ok);
  EXPECT_EQ(system_wide_fences, 1);
}

TEST_F(SystemWideFences, AreLeftOutWhileAConsumerSleepsOftenAndUsedAgainForAStream) {
  SpscQueue<int> queue(4);
  for (int i = 0; i < 20; ++i) sleep_and_be_woken(queue);
  EXPECT_EQ(system_wide_fences, 1);

  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(queue.push(i) == Status::ok && queue.pop());
  sleep_and_be_woken(queue);
  EXPECT_EQ(system_wide_fences, 2);
}

// As in the child of a fork() under gVisor.
TEST_F(SystemWideFences, ARegistrationThatIsForgottenIsMadeAgain) {
  SpscQueue<int> queue(4);
  has_forgotten_registration = true;
  sleep_and_be_woken(queue);
  EXPECT_EQ(system_wide_fences, 1);
  EXPECT_TRUE(platform::can_fence_all_threads());
}

TEST(SystemCalls, NoneMakesOrUsesAQueueOnWhichNobodyWaits) {
  system_calls = 0;
  IntQueue fifo(1);
  SpscQueue<int> spsc(1);
  EXPECT_TRUE(fifo.push(1) == Status::ok && fifo.pop() && !fifo.try_pop());
  EXPECT_TRUE(spsc.push(1) == Status::ok && spsc.pop() && !spsc.try_pop());
  EXPECT_EQ(system_calls, 0);
}

TEST(Plugin, MayBeUnloadedWhileThePushThatWokeItHasYetToReturn) {
  for (const char* const name : {"pop_one", "poll_for_one"}) {
    IntQueue queue(1);
    void* const plugin = dlopen(SLUICE_TEST_PLUGIN, RTLD_NOW);
    ASSERT_NE(plugin, nullptr);
    std::thread consumer(reinterpret_cast<void (*)(IntQueue&)>(dlsym(plugin, name)),
                         std::ref(queue));
    await_waiter(queue.elements_event());
    std::this_thread::sleep_for(20ms);  // It is counted just before it is listed.

    const std::function<void()> unload = [&] {
      consumer.join();
      dlclose(plugin);
    };
    after_next_wake_up = &unload;
    put(queue, 1);
    if (std::exchange(after_next_wake_up, nullptr) != nullptr) unload();
    EXPECT_EQ(dlopen(SLUICE_TEST_PLUGIN, RTLD_NOW | RTLD_NOLOAD), nullptr);
  }
}

// A thread's first use of it would call malloc().
TEST(Plugin, HasNoThreadLocalStorage) {
  void* const plugin = dlopen(SLUICE_TEST_PLUGIN, RTLD_NOW);
  ASSERT_NE(plugin, nullptr);
  std::size_t module = 1;
  EXPECT_EQ(dlinfo(plugin, RTLD_DI_TLS_MODID, &module), 0);
  EXPECT_EQ(module, 0U);
  dlclose(plugin);
}

}  // namespace
}  // namespace sluice::test
