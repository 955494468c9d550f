// Two threads inside at once are a data race on the count; a lost wake-up is a deadlock.

#include <chrono>
#include <memory>
#include <stdexcept>
#include <stop_token>

#include <sluice/critical_section.hpp>
#include <sluice/detail/lock/combiner.hpp>

#include "model.hpp"

namespace sluice::verify {
namespace {

using namespace std::chrono_literals;

struct Counter {
  /// Waiters may or may not run out of patience meanwhile.
  void add_inside() {
    const int before = count.read();
    one_in(2) ? (advance_clock_to(platform::now() + 1ms), yield()) : step();
    count.write() = before + 1;
  }

  void add() {
    section.execute([this] { add_inside(); });
  }

  Status add_within(const Wait& wait) {
    return section.execute([this] { add_inside(); }, wait);
  }

  /// Also fails if a waiter has left a flag behind.
  void expect_free_at(int expected) {
    SLUICE_EXPECT(section.try_lock());
    SLUICE_EXPECT(count.read() == expected);
    section.unlock();
  }

  CriticalSection section;
  platform::Plain<int> count;
};

/// Lets much time pass, and returns once every other thread is asleep or done. Time can also pass
/// while one is still spinning, so a single sleep would not do.
void outwait_the_others() {
  while (!await_quiet()) {
  }
}

void request_stop(std::stop_source& source) {
  step();
  source.request_stop();
}

}  // namespace

SLUICE_MODEL(the_line_changes_by_one_job_at_a_time, .random = 3'000, .bound = 2,
             .reaches = {"sleep", "run by another", "[next-job]"}) {
  detail::Combiner combiner;
  platform::Plain<int> count;
  const auto add = [&] {
    platform::Plain<unsigned> runner;
    combiner.run([&] { ++count.write(), runner.write() = this_thread(); });
    if (runner.read() != this_thread()) reached("run by another");
  };
  concurrently({add, add, add});
  SLUICE_EXPECT(count.read() == 3);
}

SLUICE_MODEL(one_thread_is_inside_at_a_time, .random = 20'000, .bound = 4,
             .reaches = {"sleep", "unlock_contended"}) {
  Counter counter;
  concurrently({[&] { counter.add(), counter.add(); }, [&] { counter.add(); }});
  counter.expect_free_at(3);
}

SLUICE_MODEL(every_sleeper_is_woken, .random = 60'000, .reaches = {"sleep", "leave"}) {
  Counter counter;
  const auto add = [&] { counter.add(); };
  concurrently({[&] { add(), add(); }, add, add, add});
  counter.expect_free_at(5);
}

SLUICE_MODEL(a_waiter_that_times_out_leaves_the_holder_inside, .random = 10'000, .bound = 3) {
  Counter counter;
  const auto give_up = [&] {
    SLUICE_EXPECT(counter.add_within(1s) == Status::timeout);
    SLUICE_EXPECT(!counter.section.try_lock());
  };
  counter.section.execute([&] { concurrently({give_up, give_up}); });
  counter.expect_free_at(0);
}

SLUICE_MODEL(a_timeout_racing_unlock_strands_nobody, .random = 50'000, .bound = 2,
             .reaches = {"entered", "timed out", "leave"}) {
  Counter counter;
  Status timed{};
  const auto add = [&] { counter.add(); };
  concurrently({add, [&] { timed = counter.add_within(1s); }, add});
  reached(timed == Status::ok ? "entered" : "timed out");
  SLUICE_EXPECT(idle_timeouts() == 0);
  counter.expect_free_at(timed == Status::ok ? 3 : 2);
}

SLUICE_MODEL(a_stop_wakes_its_waiter_wherever_it_stands, .random = 30'000, .bound = 2,
             .reaches = {"sleep", "set_sleeper"}) {
  Counter counter;
  std::stop_source stop;
  counter.section.lock();
  platform::Thread bystander([&] { counter.add(); });
  concurrently({[&] { SLUICE_EXPECT(counter.add_within(stop.get_token()) == Status::stopped); },
                [&] { request_stop(stop); }});
  counter.section.unlock();
  bystander.join();
  counter.expect_free_at(1);
}

SLUICE_MODEL(a_stop_racing_unlock_strands_nobody, .random = 50'000, .bound = 1,
             .reaches = {"entered", "stopped"}) {
  Counter counter;
  std::stop_source stop;
  Status stoppable{};
  const auto add = [&] { counter.add(); };
  concurrently({add, [&] { stoppable = counter.add_within(stop.get_token()); }, add,
                [&] { request_stop(stop); }});
  reached(stoppable == Status::ok ? "entered" : "stopped");
  counter.expect_free_at(stoppable == Status::ok ? 3 : 2);
}

SLUICE_MODEL(an_exception_frees_the_section_and_keeps_earlier_writes, .random = 3'000, .bound = 2,
             .reaches = {"sleep"}) {
  Counter counter;
  int caught = 0;
  const auto add_then_reenter = [&] {
    try {
      counter.section.execute([&] { counter.add_inside(), counter.add(); });
    } catch (const std::logic_error&) {
      ++caught;
    }
  };
  concurrently({add_then_reenter, add_then_reenter});
  SLUICE_EXPECT(caught == 2);
  counter.expect_free_at(2);
}

SLUICE_MODEL(the_last_thread_out_may_destroy_it, .random = 20'000, .bound = 2,
             .reaches = {"unlock_contended", "leave"}) {
  auto owned = std::make_unique<Counter>();
  const auto add_and_destroy_if_last = [&owned, &counter = *owned] {
    const int count = counter.section.execute([&] {
      counter.add_inside();
      return counter.count.read();
    });
    if (count == 3) owned.reset();
  };
  concurrently({add_and_destroy_if_last, add_and_destroy_if_last, add_and_destroy_if_last});
  SLUICE_EXPECT(owned == nullptr);
}

// The greedy thread stays inside until both waiters are asleep, and comes straight back.
SLUICE_MODEL(an_overdue_front_is_overtaken_at_most_once, .random = 20'000, .bound = 2,
             .reaches = {"overtook both"}) {
  Counter counter;
  counter.section.lock();
  platform::Thread first([&] { counter.add(); });
  platform::Thread second([&] { counter.add(); });
  int overtakes = 0;
  for (int served = 0; served < 2; ++overtakes) {
    SLUICE_EXPECT(overtakes <= served + 1);
    if (overtakes == 2) reached("overtook both");
    outwait_the_others();
    counter.section.unlock();
    while (!counter.section.try_lock()) platform::yield();
    served = counter.count.read();
  }
  counter.section.unlock();
  first.join();
  second.join();
}

}  // namespace sluice::verify
