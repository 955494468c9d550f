// Runs a model again and again on Relacy's fibers and checked heap, under a scheduler of our own.

#include <array>
#include <chrono>
#include <climits>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include <cxxabi.h>
#include <sys/time.h>

#include "engine/engine.hpp"
#include "engine/explore.hpp"
#include "engine/journal.hpp"
#include "engine/relacy.hpp"
#include "engine/search.hpp"
#include "engine/threads.hpp"

// Relacy replaces only the unsized operators new and delete, and defines them inline. This file
// adds the sized ones, and emits Relacy's, so that every other file links to them.
void operator delete(void* memory, std::size_t /*size*/) noexcept { ::operator delete(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { ::operator delete[](memory); }

namespace sluice::verify {
namespace {

[[gnu::used]] constexpr std::array<void* (*)(std::size_t), 2> kEmitNew{::operator new,
                                                                       ::operator new[] };
[[gnu::used]] constexpr std::array<void (*)(void*) noexcept, 2> kEmitDelete{::operator delete,
                                                                            ::operator delete[] };

constexpr unsigned kHangSeconds = 120;
constexpr unsigned kStaleLoadOdds = 3;
constexpr unsigned kIdleRoundsPerTimeout = 12;

/// Kills the process after this much CPU time, or never for 0. The wall clock would also count the
/// time that a run spends suspended.
void limit_cpu_time(unsigned seconds) {
  const itimerval timer{.it_interval = {}, .it_value = {.tv_sec = seconds, .tv_usec = 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

enum class Freezing { never, anywhere, at_once };

// The Itanium ABI's __cxa_eh_globals, of which all fibers would otherwise share one.
struct ExceptionState {
  void* caught;
  unsigned uncaught;
};

struct Fiber {
  std::function<void()> body;
  rl::win_waitable_object* handle = nullptr;
  unsigned steps = 0;
  Freezing freezing = Freezing::never;
  unsigned freeze_odds = 0;
  std::function<void()> when_frozen;
  ExceptionState exceptions{};
};

// One exploration's state. Relacy's own is process-wide too.
struct {
  const Exploration* exploration = nullptr;
  Search* search = nullptr;
  Threads<kMaxThreads> threads;
  std::array<Fiber, kMaxThreads> fibers;
  unsigned steps = 0;
  unsigned idle_rounds = 0;
  bool next_is_picked = false;
} run;

/// Returns whether the next step is another thread's.
bool switch_thread() {
  const unsigned last = run.threads.current();
  const unsigned next = run.threads.switch_thread(*run.search);
  if (next == last) return false;
  void* const live = abi::__cxa_get_globals();
  std::memcpy(&run.fibers[last].exceptions, live, sizeof(ExceptionState));
  std::memcpy(live, &run.fibers[next].exceptions, sizeof(ExceptionState));
  return true;
}

/// The interface that Relacy requires of a scheduler.
struct Scheduler {
  struct shared_context_t {};
  Scheduler(rl::test_params&, shared_context_t&, rl::thread_id_t) {}

  static rl::thread_id_t iteration_begin(rl::iteration_t schedule) {
    if (schedule % 1024 == 1) limit_cpu_time(kHangSeconds);
    journal.begin_schedule(schedule);
    run.threads = {};
    run.fibers = {};
    run.steps = 0;
    run.idle_rounds = 0;
    run.search->begin_schedule();
    return 0;
  }
  static bool iteration_end() {
    return !run.search->end_schedule() || this_schedule() == run.exploration->max_schedules;
  }
  static rl::iteration_t iteration_count() { return run.exploration->max_schedules; }

  static rl::thread_id_t schedule(rl::unpark_reason&, unsigned) {
    if (!std::exchange(run.next_is_picked, false)) switch_thread();
    return static_cast<rl::thread_id_t>(run.threads.current());
  }

  // Relacy asks whether a load is stale, and whether to reuse freed memory. Never reusing it
  // exposes every use after free.
  static unsigned rand(unsigned, rl::sched_type question) {
    return question == rl::sched_type_atomic_load && deviate(kStaleLoadOdds) ? 1 : 0;
  }

  static rl::thread_id_t create_thread() {
    return static_cast<rl::thread_id_t>(run.threads.start());
  }
  static bool park_current_thread(bool, bool) {
    run.threads.block();
    return run.threads.ensure_one_can_run();
  }
  static void unpark_thread(rl::thread_id_t thread, bool) {
    run.threads.unblock(static_cast<unsigned>(thread));
  }
  static rl::thread_finish_result thread_finished() {
    run.threads.finish();
    if (run.threads.all_finished()) return rl::thread_finish_result_last;
    return run.threads.ensure_one_can_run() ? rl::thread_finish_result_normal
                                            : rl::thread_finish_result_deadlock;
  }

  static void get_state(std::ostream&) {}
  static void set_state(std::istream&) {}
};

void run_and_catch(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    fail(std::string("uncaught exception: ") + error.what());
  } catch (...) {
    fail("uncaught exception");
  }
}

struct Fixture {
  void (*before)();
  void (*after)();
};

std::vector<Fixture>& fixtures() {
  static std::vector<Fixture> all;
  return all;
}

struct Simulation : rl::test_suite<Simulation, 1> {
  static constexpr rl::thread_id_t dynamic_thread_count = kMaxThreads - 1;
  static void thread(unsigned) {
    for (const Fixture& fixture : fixtures()) fixture.before();
    run_and_catch(run.exploration->model);
    for (const Fixture& fixture : fixtures()) fixture.after();
  }
};

Verdict verdict_of(rl::test_result_e result) {
  switch (result) {
    case rl::test_result_success: return Verdict::pass;
    case rl::test_result_user_assert_failed: return Verdict::failed_expectation;
    case rl::test_result_data_race: return Verdict::data_race;
    case rl::test_result_memory_leak:
    case rl::test_result_resource_leak: return Verdict::leak;
    case rl::test_result_deadlock: return Verdict::deadlock;
    case rl::test_result_livelock: return Verdict::livelock;
    default: return Verdict::bad_memory;
  }
}

// After a thread has blocked, Relacy stops giving it stale values. C++ does not promise that.
void allow_stale_loads() { rl::ctx().threadx_->last_yield_ = 0; }

}  // namespace

void explore(const Exploration& exploration, Findings& findings) {
  std::unique_ptr<Search> search =
      std::make_unique<RandomSearch<kMaxThreads>>(exploration.first_seed);
  if (exploration.bound) search = std::make_unique<BoundedSearch>(*exploration.bound);
  run.exploration = &exploration;
  run.search = search.get();
  journal.open(findings, exploration.mutation);

  std::ostream discard(nullptr);
  rl::test_params params;
  params.output_stream = params.progress_stream = &discard;
  params.execution_depth_limit = UINT_MAX;
  const Verdict verdict = verdict_of(rl::run_test<Simulation, Scheduler>(params, discard, false));
  limit_cpu_time(0);
  // What an abandoned thread holds is on Relacy's heap, which is gone.
  for (Fiber& fiber : run.fibers) std::construct_at(&fiber);

  findings.extent = search->extent();
  findings.verdict = verdict;
}

std::span<const Event> last_history() { return journal.events(); }

bool around_each_schedule(void (*before)(), void (*after)()) {
  fixtures().push_back({before, after});
  return true;
}

unsigned choose(unsigned count) { return run.search->choose(count); }
bool one_in(unsigned odds) { return run.search->one_in(odds); }
bool deviate(unsigned odds) { return run.search->deviate(odds); }

void fail(std::string_view why, Where at) {
  journal.set_failure_position(at);
  journal.set_failure_reason(why);
  rl::ctx().fail_test("", rl::test_result_user_assert_failed, kNowhere);
  std::terminate();
}

void reached(const char* label, Where at) {
  journal.visit({at, Access::label, std::memory_order_relaxed, label, true});
}

void note(const char* text, std::uint64_t value, Where at) {
  journal.add({this_thread(), text, value, at});
}

unsigned this_thread() { return run.threads.current(); }
std::uint64_t this_schedule() { return journal.schedule(); }
unsigned steps_taken() { return run.fibers[this_thread()].steps; }

void step() {
  if (++run.steps > kLivelockSteps) rl::ctx().fail_test("", rl::test_result_livelock, kNowhere);
  ++run.fibers[this_thread()].steps;
  freeze_point(run.fibers[this_thread()].freeze_odds);

  // Most steps stay on their thread, and Relacy would switch fibers even for those.
  if (!switch_thread()) return;
  run.next_is_picked = true;
  rl::ctx().sched();
}

void yield(Where at) {
  note("yields", 0, at);
  if (run.threads.yield() && ++run.idle_rounds % kIdleRoundsPerTimeout == 0) {
    run.threads.expire_earliest_sleep();
  }
  step();
}

unsigned start_thread(std::function<void()> body) {
  const unsigned thread = run.threads.started();
  if (thread == kMaxThreads) fail("the model starts more than kMaxThreads threads");
  const auto enter = [](void* fiber) -> void* {
    run_and_catch(std::exchange(static_cast<Fiber*>(fiber)->body, nullptr));
    return nullptr;
  };
  Fiber& fiber = run.fibers[thread];
  fiber.body = std::move(body);
  fiber.handle = rl::ctx().create_thread(enter, &fiber);
  return thread;
}

void join_thread(unsigned thread) {
  run.fibers[thread].handle->wait(false, false, kNowhere);
  allow_stale_loads();
}

void sleep_on(const void* key, platform::TimePoint deadline) {
  run.threads.prepare_sleep(key, deadline);
  rl::ctx().park_current_thread(false, false, false, kNowhere);
  allow_stale_loads();
}

unsigned wake(const void* key, unsigned count) {
  return size_of(run.threads.wake(key, count, *run.search));
}

bool await_quiet() {
  sleep_on(&run, virtual_now() + std::chrono::hours(24));  // After any model's own deadlines.
  return run.threads.is_alone();
}

void allow_freezing(unsigned thread, unsigned odds, std::function<void()> when_frozen) {
  Fiber& fiber = run.fibers[thread];
  fiber.freezing = Freezing::anywhere;
  fiber.freeze_odds = odds;
  fiber.when_frozen = std::move(when_frozen);
}
void freeze(unsigned thread) { run.fibers[thread].freezing = Freezing::at_once; }

void freeze_point(unsigned odds) {
  Fiber& fiber = run.fibers[this_thread()];
  if (fiber.freezing == Freezing::never) return;
  if (fiber.freezing == Freezing::anywhere && !one_in(odds)) return;
  note("is frozen after steps:", fiber.steps, {});
  reached("freeze");
  if (fiber.when_frozen) fiber.when_frozen();
  sleep_on(&fiber);
}

void thaw(unsigned thread) {
  run.fibers[thread].freezing = Freezing::never;
  run.fibers[thread].when_frozen = nullptr;
  wake(&run.fibers[thread]);
}

platform::TimePoint virtual_now() { return run.threads.now(); }
void advance_clock_to(platform::TimePoint time) { run.threads.advance_clock_to(time); }
unsigned idle_timeouts() { return run.threads.idle_timeouts(); }

}  // namespace sluice::verify
