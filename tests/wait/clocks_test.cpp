// Deadlines on clocks other than the steady one.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include <sluice/critical_section.hpp>

#include "support/sleeper.hpp"
#include "wait/helpers.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

/// Moves only when it is set. Its epoch is too far off to count from in nanoseconds.
struct ManualClock {
  using duration = std::chrono::milliseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<ManualClock>;
  [[maybe_unused]] static constexpr bool is_steady = false;

  static time_point now() { return ++readings, time_point(duration(ticks)); }

  static inline std::atomic<rep> ticks = -(rep{1} << 50);
  static inline std::atomic<int> readings = 0;
};

void expect_to_follow_the_manual_clock(auto call) {
  const ManualClock::time_point deadline = ManualClock::now() + 1ms;
  Sleeper sleeper([&] { return call(deadline); });
  const int readings = ManualClock::readings;
  poll_until([&] { return ManualClock::readings > readings + 6 || !sleeper.still_waits(); });
  EXPECT_TRUE(sleeper.still_waits());
  ++ManualClock::ticks;
  EXPECT_EQ(sleeper.result(), Status::timeout);
}

TEST(OtherClocks, ACallEndsOnlyWhenItsClockSaysSo) {
  IntQueue queue(1);
  expect_to_follow_the_manual_clock([&](const Wait& wait) { return queue.pop(wait).status(); });
  expect_to_follow_the_manual_clock(
      [&](const Wait& wait) { return queue.pop(wait.started()).status(); });

  CriticalSection section;
  const std::scoped_lock inside(section);
  expect_to_follow_the_manual_clock([&](const Wait& wait) { return section.lock(wait); });
}

TEST(OtherClocks, AClockThatIsSetForwardIsNoticed) {
  IntQueue queue(1);
  Sleeper sleeper([&] { return queue.pop(ManualClock::now() + 24h).status(); });
  ManualClock::ticks += ManualClock::duration(24h).count();
  EXPECT_EQ(sleeper.result(), Status::timeout);
}

TEST(OtherClocks, TheSystemClockWorksInAnyUnitAndSaturates) {
  using std::chrono::system_clock;
  IntQueue queue(1);
  const auto deadline = system_clock::now() + 2ms;
  EXPECT_EQ(queue.pop(deadline).status(), Status::timeout);
  EXPECT_GE(system_clock::now(), deadline);
  EXPECT_EQ(queue.pop(system_clock::now() + 0.001s).status(), Status::timeout);
  EXPECT_EQ(queue.pop(system_clock::time_point::min()).status(), Status::timeout);
  EXPECT_EQ(Wait(std::chrono::sys_seconds::max()).deadline(), platform::kNever);
}

TEST(OtherClocks, AStartedTimeoutStaysWhereItIs) {
  const Wait started = Wait(1h).started();
  const platform::TimePoint deadline = started.deadline();
  std::this_thread::sleep_for(1ms);
  EXPECT_EQ(started.deadline(), deadline);
  EXPECT_GT(deadline, platform::now() + 59min);
}

}  // namespace
}  // namespace sluice::test
