// Random programs on random numbers of threads. Everything they share inside a section is plain
// data, so ThreadSanitizer judges the ordering and the properties judge the outcome.

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <latch>
#include <mutex>
#include <numeric>
#include <ostream>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <sluice/critical_section.hpp>
#include <sluice/guarded.hpp>

namespace sluice {
namespace {

using std::chrono::microseconds;

enum class Call { execute, throwing, reentering, try_lock, timed, stoppable, request_stop, count };

struct Step {
  Call call;
  int hold_us;  // Long enough, at times, to put others to sleep and to exhaust their patience.
  int wait_us;
};

std::ostream& operator<<(std::ostream& out, const Step& step) {
  return out << "{call " << static_cast<int>(step.call) << ", hold " << step.hold_us << " us, wait "
             << step.wait_us << " us}";
}

using Programs = std::vector<std::vector<Step>>;

rc::Gen<Programs> programs() {
  const auto call = rc::gen::resize(100, rc::gen::inRange(0, static_cast<int>(Call::count)));
  const auto step =
      rc::gen::construct<Step>(rc::gen::cast<Call>(call), rc::gen::element(0, 0, 0, 0, 1, 200),
                               rc::gen::element(0, 50, 900));
  return rc::gen::mapcat(rc::gen::inRange<std::size_t>(2, 7), [=](std::size_t threads) {
    return rc::gen::container<Programs>(
        threads, rc::gen::scale(0.2, rc::gen::container<std::vector<Step>>(step)));
  });
}

template <class Body>
void run_together(std::size_t count, Body body) {
  std::latch start(static_cast<std::ptrdiff_t>(count));
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t id = 0; id < count; ++id) {
    threads.emplace_back([&, id] {
      start.arrive_and_wait();
      body(id);
    });
  }
}

template <class Error>
bool throws(CriticalSection& section, const std::function<void()>& function) {
  try {
    section.execute(function);
  } catch (const Error&) {
    return true;
  }
  return false;
}

// Makes one call with `body` as its function, and returns whether it reported having entered.
bool perform(const Step& step, CriticalSection& section, std::stop_source& stop,
             const std::function<void()>& body) {
  switch (step.call) {
    case Call::throwing:
      return throws<std::range_error>(section, [&] { body(), throw std::range_error("planned"); });
    case Call::reentering:
      return throws<std::logic_error>(section, [&] { body(), section.execute(body); });
    case Call::try_lock: {
      const std::unique_lock inside(section, std::try_to_lock);
      if (inside) body();
      return inside.owns_lock();
    }
    case Call::timed: return section.execute(body, microseconds(step.wait_us)) == Status::ok;
    case Call::stoppable: return section.execute(body, stop.get_token()) == Status::ok;
    case Call::request_stop: stop.request_stop(); return false;
    default: section.execute(body); return true;
  }
}

RC_GTEST_PROP(CriticalSection, ExactlyTheCallsThatReportEntryRunAndOneAtATime, ()) {
  const Programs plan = *programs();
  CriticalSection section;
  std::stop_source stop;
  std::vector<std::size_t> log;  // A thread's id, once on the way in and once on the way out.
  std::vector<std::ptrdiff_t> reported(plan.size());

  run_together(plan.size(), [&](std::size_t id) {
    for (const Step& step : plan[id]) {
      reported[id] += perform(step, section, stop, [&] {
        log.push_back(id);
        std::this_thread::sleep_for(microseconds(step.hold_us));
        log.push_back(id);
      });
    }
  });

  for (std::size_t id = 0; id < plan.size(); ++id) {
    RC_ASSERT(std::ranges::count(log, id) == 2 * reported[id]);
  }
  for (std::size_t i = 0; i < log.size(); i += 2) RC_ASSERT(log[i] == log[i + 1]);
  RC_ASSERT(std::unique_lock(section, std::try_to_lock).owns_lock());
}

RC_GTEST_PROP(Guarded, ResultsAreThoseOfSomeSerialOrder, ()) {
  const Programs plan = *programs();
  Guarded<int> counter;
  std::vector<std::vector<int>> drawn(plan.size());

  run_together(plan.size(), [&](std::size_t id) {
    for (const Step& step : plan[id]) {
      const auto draw = [&](int& next) {
        const int number = next;
        std::this_thread::sleep_for(microseconds(step.hold_us));
        next = number + 1;
        return number;
      };
      if (step.call != Call::timed) {
        drawn[id].push_back(counter.execute(draw));
      } else if (const Result<int> number = counter.execute(draw, microseconds(step.wait_us))) {
        drawn[id].push_back(*number);
      }
    }
  });

  std::vector<int> all;
  for (const std::vector<int>& own : drawn) {
    RC_ASSERT(std::ranges::is_sorted(own));
    all.insert(all.end(), own.begin(), own.end());
  }
  std::ranges::sort(all);
  std::vector<int> expected(counter.execute([](int next) { return static_cast<unsigned>(next); }));
  std::iota(expected.begin(), expected.end(), 0);
  RC_ASSERT(all == expected);
}

RC_GTEST_PROP(CriticalSection, NamesLookedUpAtOnceShareASectionIfAndOnlyIfEqual, ()) {
  const auto pair = *rc::gen::arbitrary<std::array<std::string, 2>>();
  const auto name = [&](std::size_t id) { return pair[id % 2]; };
  std::array<CriticalSection*, 4> found{};

  run_together(found.size(),
               [&](std::size_t id) { found[id] = &CriticalSection::named(name(id)); });

  for (std::size_t id = 1; id < found.size(); ++id) {
    RC_ASSERT((found[id] == found[0]) == (name(id) == name(0)));
  }
}

}  // namespace
}  // namespace sluice
