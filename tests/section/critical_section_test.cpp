#include <atomic>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <fstream>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <unistd.h>

#include <sluice/critical_section.hpp>
#include <sluice/guarded.hpp>

namespace sluice {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using std::chrono::system_clock;

template <class Function>
auto on_another_thread(Function function) {
  return std::async(std::launch::async, std::move(function)).get();
}

bool is_free(CriticalSection& section) {
  return on_another_thread([&] { return std::unique_lock(section, std::try_to_lock).owns_lock(); });
}

bool is_asleep(pid_t thread) {
  std::string stat;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), stat);
  return stat.find(") S ") != std::string::npos;
}

// Starts a thread and returns once it has been seen asleep several times running: one sighting
// might be of a lock inside the allocator or the sanitizer.
std::jthread start_sleeper(std::function<void(const std::stop_token&)> body) {
  std::atomic<pid_t> id{0};
  std::jthread thread([&id, run = std::move(body)](const std::stop_token& token) {
    id = gettid();
    run(token);
  });
  for (int sightings = 0; sightings < 5; std::this_thread::sleep_for(1ms)) {
    sightings = id != 0 && is_asleep(id) ? sightings + 1 : 0;
  }
  return thread;
}

std::chrono::nanoseconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

TEST(CriticalSection, ExecuteRunsInsideAndOnTheCallingThread) {
  CriticalSection section;
  section.execute([&] { EXPECT_FALSE(is_free(section)); });
  EXPECT_TRUE(is_free(section));
  EXPECT_EQ(section.execute([] { return std::this_thread::get_id(); }), std::this_thread::get_id());
}

TEST(CriticalSection, ExecuteReturnsReferencesAndValuesThatCannotBeCopiedOrMoved) {
  CriticalSection section;
  int value = 0;
  EXPECT_EQ(&section.execute([&]() -> int& { return value; }), &value);
  EXPECT_EQ(
      *section.execute([owned = std::make_unique<int>(7)]() mutable { return std::move(owned); }),
      7);
  EXPECT_EQ(section.execute([] { return std::atomic<int>(3); }).load(), 3);
}

TEST(CriticalSection, ExecuteWithAWaitReturnsAStatusOrAResult) {
  CriticalSection section;
  int value = 0;
  EXPECT_EQ(section.execute([&] { value = 1; }, 0s), Status::ok);
  EXPECT_EQ(value, 1);
  EXPECT_EQ(*section.execute([] { return std::make_unique<int>(7); }, 0s).value(), 7);
  EXPECT_EQ(&section.execute([&]() -> int& { return value; }, 0s).value().get(), &value);

  const std::scoped_lock inside(section);
  on_another_thread([&] {
    EXPECT_EQ(section.execute([&] { value = 2; }, 1ms), Status::timeout);
    EXPECT_EQ(section.execute([&] { return value = 3; }, 1ms).status(), Status::timeout);
  });
  EXPECT_EQ(value, 1);
}

TEST(CriticalSection, AnExceptionReachesTheCallerAndFreesTheSection) {
  CriticalSection section;
  int writes = 0;
  const auto write_then_throw = [&] {
    ++writes;
    throw std::range_error("failed");
  };
  EXPECT_THROW(section.execute(write_then_throw), std::range_error);
  EXPECT_THROW(static_cast<void>(section.execute(write_then_throw, 1h)), std::range_error);
  EXPECT_EQ(writes, 2);
  EXPECT_TRUE(is_free(section));
}

TEST(CriticalSection, ReentryThrowsAndLeavesTheThreadInside) {
  CriticalSection section;
  section.execute([&] {
    EXPECT_THROW(section.execute([] {}), std::logic_error);
    EXPECT_THROW(static_cast<void>(section.lock(0s)), std::logic_error);
    EXPECT_THROW(static_cast<void>(section.try_lock_for(1h)), std::logic_error);
    EXPECT_THROW(static_cast<void>(section.try_lock_until(system_clock::now())), std::logic_error);
    EXPECT_FALSE(section.try_lock());
    EXPECT_FALSE(is_free(section));
  });
  EXPECT_TRUE(is_free(section));
}

TEST(CriticalSection, ReentryIsAlsoCaughtAfterWaitingToEnter) {
  CriticalSection section;
  std::unique_lock inside(section);
  const std::jthread waiter = start_sleeper([&](const auto&) {
    section.execute([&] { EXPECT_THROW(section.lock(), std::logic_error); });
  });
  inside.unlock();
}

TEST(CriticalSection, DifferentSectionsNest) {
  CriticalSection outer;
  CriticalSection inner;
  EXPECT_EQ(outer.execute([&] { return inner.execute([] { return 7; }); }), 7);
}

TEST(CriticalSection, OneNameIsOneSection) {
  CriticalSection& section = CriticalSection::named("weights");
  EXPECT_EQ(on_another_thread([] { return &CriticalSection::named(std::string("weights")); }),
            &section);
  section.execute([] {
    EXPECT_THROW(CriticalSection::named("weights").lock(), std::logic_error);
    EXPECT_TRUE(is_free(CriticalSection::named("losses")));
  });
}

TEST(CriticalSection, AWaiterThatTimesOutLeavesTheHolderInside) {
  CriticalSection section;
  const std::scoped_lock inside(section);
  const auto start = steady_clock::now();
  EXPECT_EQ(on_another_thread([&] { return section.lock(20ms); }), Status::timeout);
  EXPECT_GE(steady_clock::now() - start, 20ms);
  EXPECT_FALSE(is_free(section));
}

TEST(CriticalSection, AFreeSectionIsEnteredWhateverTheWait) {
  CriticalSection section;
  std::stop_source stop;
  stop.request_stop();
  EXPECT_EQ(section.execute([] {}, {-1s, stop.get_token()}), Status::ok);
}

TEST(CriticalSection, WaitsThatAreAlreadyOverFailAtOnce) {
  CriticalSection section;
  const std::scoped_lock inside(section);
  on_another_thread([&] {
    std::stop_source stop;
    stop.request_stop();
    EXPECT_EQ(section.lock(stop.get_token()), Status::stopped);
    EXPECT_FALSE(section.try_lock_for(0s));
    EXPECT_FALSE(section.try_lock_for(-1s));
    EXPECT_FALSE(section.try_lock_for(std::chrono::hours::min()));
    EXPECT_FALSE(section.try_lock_until(steady_clock::now() - 1s));
    EXPECT_FALSE(section.try_lock_until(system_clock::time_point::min()));
  });
}

TEST(CriticalSection, HugeWaitsDoNotOverflow) {
  CriticalSection section;
  const std::vector<std::function<bool()>> attempts{
      [&] { return section.try_lock_for(steady_clock::duration::max()); },
      [&] { return section.try_lock_for(std::chrono::hours::max()); },
      [&] { return section.try_lock_until(steady_clock::time_point::max()); },
      [&] { return section.try_lock_until(std::chrono::sys_time<std::chrono::hours>::max()); },
  };
  for (const auto& attempt : attempts) {
    std::unique_lock inside(section);
    const std::jthread waiter = start_sleeper([&](const auto&) {
      ASSERT_TRUE(attempt());
      section.unlock();
    });
    inside.unlock();
  }
}

TEST(CriticalSection, ADeadlineOnAnotherClockIsKept) {
  CriticalSection section;
  const std::scoped_lock inside(section);
  const auto deadline = system_clock::now() + 10ms;
  EXPECT_FALSE(on_another_thread([&] { return section.try_lock_until(deadline); }));
  EXPECT_GE(system_clock::now(), deadline);
}

TEST(CriticalSection, SleepersEnterInOrderWhicheverOfThemIsStopped) {
  for (const int stopped : {0, 1, 2}) {
    CriticalSection section;
    std::vector<int> entered;
    std::vector<int> expected;
    std::vector<std::jthread> waiters;
    section.lock();
    for (const int id : {0, 1, 2}) {
      if (id != stopped) expected.push_back(id);
      waiters.push_back(start_sleeper([&, id](const std::stop_token& token) {
        EXPECT_EQ(section.execute([&] { entered.push_back(id); }, token),
                  id == stopped ? Status::stopped : Status::ok);
      }));
    }
    waiters.erase(waiters.begin() + stopped);  // Stops and joins it.
    EXPECT_FALSE(is_free(section));
    section.unlock();
    for (std::jthread& waiter : waiters) waiter.join();
    EXPECT_EQ(entered, expected);
  }
}

// The section is free for nanoseconds at a time, which a plain futex lock's sleeper always misses.
TEST(CriticalSection, AThreadThatKeepsComingBackCannotStarveASleeper) {
  CriticalSection section;
  bool entered = false;
  std::unique_lock inside(section);
  std::atomic<pid_t> waiter_id{0};
  const std::jthread waiter = start_sleeper([&](const auto&) {
    waiter_id = gettid();
    section.execute([&] { entered = true; });
  });
  int turns = 0;
  for (; !entered && turns < 100; ++turns) {
    inside.unlock();
    inside.lock();
    do {
      std::this_thread::sleep_for(1ms);
    } while (!entered && !is_asleep(waiter_id));
  }
  EXPECT_LE(turns, 3);
  inside.unlock();
}

TEST(CriticalSection, WaitersUseNoProcessorTime) {
  CriticalSection section;
  const std::scoped_lock inside(section);
  const auto wait_idly = [&] {
    const auto before = thread_cpu_time();
    EXPECT_EQ(section.lock(300ms), Status::timeout);
    EXPECT_LT(thread_cpu_time() - before, 30ms);
  };
  const std::jthread front(wait_idly);
  const std::jthread behind(wait_idly);
}

TEST(CriticalSection, ScopedLockTakesTwoInEitherOrder) {
  CriticalSection left;
  CriticalSection right;
  int count = 0;
  const auto add = [&](CriticalSection& first, CriticalSection& second) {
    for (int i = 0; i < 2000; ++i) {
      const std::scoped_lock both(first, second);
      ++count;
    }
  };
  std::jthread other([&] { add(left, right); });
  add(right, left);
  other.join();
  EXPECT_EQ(count, 4000);
}

TEST(CriticalSection, WorksWithConditionVariableAny) {
  CriticalSection section;
  std::condition_variable_any changed;
  int turn = 0;
  const auto play = [&](int parity) {
    for (int i = 0; i < 50; ++i) {
      std::unique_lock inside(section);
      changed.wait(inside, [&] { return turn % 2 == parity; });
      ++turn;
      changed.notify_one();
    }
  };
  std::jthread other(play, 1);
  play(0);
  other.join();
  EXPECT_EQ(turn, 100);
}

TEST(CriticalSection, TheLastThreadOutMayDestroyIt) {
  for (int round = 0; round < 20; ++round) {
    auto section = std::make_unique<CriticalSection>();
    CriticalSection& borrowed = *section;
    borrowed.lock();
    const std::jthread last = start_sleeper([&](const auto&) {
      section->execute([] {});
      section.reset();
    });
    borrowed.unlock();
  }
}

TEST(Guarded, IsBuiltEmptyFromAValueOrInPlace) {
  const auto read = [](const auto& value) -> int { return value; };
  EXPECT_EQ(Guarded<int>().execute(read), 0);
  EXPECT_EQ(Guarded(7).execute(read), 7);
  EXPECT_EQ(Guarded<std::atomic<int>>(std::in_place, 3).execute(read), 3);
}

TEST(Guarded, AConstOneLendsAConstValue) {
  Guarded<std::vector<int>> numbers;
  numbers.execute([](auto& values) { values.push_back(7); });
  const auto is_const = []<class T>(T&) { return std::is_const_v<T>; };
  EXPECT_FALSE(numbers.execute(is_const));
  EXPECT_FALSE(numbers.execute(is_const, 0s).value());
  EXPECT_TRUE(std::as_const(numbers).execute(is_const));
  EXPECT_TRUE(std::as_const(numbers).execute(is_const, 0s).value());
}

TEST(Guarded, KeepsOthersOutAndRefusesReentry) {
  Guarded<std::unique_ptr<int>> owner(std::make_unique<int>(7));
  const auto take = [](std::unique_ptr<int>& value) { return std::move(value); };
  owner.execute([&](auto&) {
    EXPECT_EQ(on_another_thread([&] { return owner.execute(take, 1ms).status(); }),
              Status::timeout);
    EXPECT_THROW(owner.execute(take), std::logic_error);
  });
  EXPECT_EQ(*owner.execute(take), 7);
}

}  // namespace
}  // namespace sluice
