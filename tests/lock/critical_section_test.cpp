#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/critical_section.hpp>
#include <sluice/detail/lock/combiner.hpp>
#include <sluice/guarded.hpp>

#include "support/sleeper.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using std::chrono::system_clock;
using test::Sleeper;

template <class Function>
auto on_another_thread(Function function) {
  return std::async(std::launch::async, std::move(function)).get();
}

bool is_free(CriticalSection& section) {
  return on_another_thread([&] { return std::unique_lock(section, std::try_to_lock).owns_lock(); });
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
  EXPECT_EQ(section.execute([] { return Status::full; }, 0s).value(), Status::full);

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
  section.lock();
  Sleeper waiter(
      [&] { return section.execute([&] { EXPECT_THROW(section.lock(), std::logic_error); }, {}); });
  section.unlock();
  EXPECT_EQ(waiter.result(), Status::ok);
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
    section.lock();
    Sleeper waiter([&] {
      if (!attempt()) return Status::timeout;
      section.unlock();
      return Status::ok;
    });
    section.unlock();
    EXPECT_EQ(waiter.result(), Status::ok);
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
  for (const unsigned stopped : {0U, 1U, 2U}) {
    CriticalSection section;
    std::vector<unsigned> entered;
    std::vector<unsigned> others{0, 1, 2};
    std::array<std::stop_source, 3> stops;
    std::deque<Sleeper> waiters;
    section.lock();
    for (const unsigned id : others) {
      waiters.emplace_back([&, id] {
        return section.execute([&] { entered.push_back(id); }, stops[id].get_token());
      });
    }
    std::erase(others, stopped);

    stops[stopped].request_stop();
    EXPECT_EQ(waiters[stopped].result(), Status::stopped);
    for (const unsigned id : others) EXPECT_TRUE(waiters[id].still_waits());
    section.unlock();
    for (const unsigned id : others) EXPECT_EQ(waiters[id].result(), Status::ok);
    EXPECT_EQ(entered, others);
  }
}

// The section is free for nanoseconds at a time, which a plain futex lock's sleeper mostly misses.
TEST(CriticalSection, AThreadThatKeepsComingBackOvertakesAnOverdueSleeperAtMostOnce) {
  for (int round = 0; round < 20; ++round) {
    CriticalSection section;
    section.lock();
    Sleeper waiter([&] { return section.execute([] {}, {}); });
    std::this_thread::sleep_for(1ms);  // Longer than its patience.
    int turns = 0;
    for (; turns < 10 && waiter.still_waits(); ++turns) {
      section.unlock();
      section.lock();
    }
    section.unlock();
    EXPECT_LE(turns, 2);
  }
}

// Threads pile up behind one that is preempted while it joins or leaves the line. If each then had
// to be scheduled to let the next through, waiters with timeouts would keep the pile from clearing.
TEST(CriticalSection, APileUpAtTheLineClearsWithoutAnyOfItsThreadsRunning) {
  constexpr int kCrowd = 20;
  detail::Combiner line;
  CriticalSection preemption;
  preemption.lock();
  std::thread::id first;
  Sleeper preempted([&] {
    line.run([&] { preemption.execute([&] { first = std::this_thread::get_id(); }); });
    return Status::ok;
  });

  std::vector<int> served;
  std::deque<Sleeper> crowd;
  for (int id = 0; id < kCrowd; ++id) {
    crowd.emplace_back([&, id] {
      line.run([&] {
        EXPECT_EQ(std::this_thread::get_id(), first);
        served.push_back(id);
      });
      EXPECT_EQ(std::ssize(served), kCrowd);  // Nobody comes back before the pile is gone.
      return Status::ok;
    });
  }
  preemption.unlock();
  for (Sleeper& waiter : crowd) EXPECT_EQ(waiter.result(), Status::ok);
  std::vector<int> arrivals(kCrowd);
  std::iota(arrivals.begin(), arrivals.end(), 0);
  EXPECT_EQ(served, arrivals);
}

TEST(CriticalSection, AStaticOneIsReadyBeforeTheProgramStartsAndLastsToItsEnd) {
  static constinit CriticalSection section;
  static_assert(std::is_trivially_destructible_v<CriticalSection>);
  EXPECT_TRUE(is_free(section));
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
    Sleeper last([&] {
      const Status status = section->execute([] {}, {});
      section.reset();
      return status;
    });
    borrowed.unlock();
    EXPECT_EQ(last.result(), Status::ok);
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
