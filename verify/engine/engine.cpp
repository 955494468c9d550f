// Relacy supplies the memory model, the race detector, the checked heap and the fibers. This file
// hands it a scheduler and puts it behind engine.hpp.

#include "engine/engine.hpp"

#include <algorithm>
#include <climits>
#include <exception>
#include <memory>
#include <new>
#include <utility>

#include <sys/time.h>

// Not <relacy/relacy.hpp>, which redefines new, delete, assert and errno. The order matters.
// clang-format off
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/atomic.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/var.hpp>
// clang-format on

#include "engine/explore.hpp"
#include "engine/search.hpp"
#include "engine/threads.hpp"

// Relacy replaces only the unsized operators, and inline. Every other file must find them all here.
void operator delete(void* memory, std::size_t /*size*/) noexcept { ::operator delete(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { ::operator delete[](memory); }

namespace sluice::verify {
namespace {

[[gnu::used]] constexpr std::array<void* (*)(std::size_t), 2> kEmitNew{::operator new,
                                                                       ::operator new[] };
[[gnu::used]] constexpr std::array<void (*)(void*) noexcept, 2> kEmitDelete{::operator delete,
                                                                            ::operator delete[] };

constexpr unsigned kLivelockSteps = 20'000;
constexpr unsigned kHangSeconds = 120;

/// Kills the process after this much CPU time, or never for 0. The wall clock would also count the
/// time that a run spends suspended.
void expire_after(unsigned seconds) {
  const itimerval timer{.it_interval = {}, .it_value = {.tv_sec = seconds, .tv_usec = 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}
constexpr unsigned kStaleLoadOdds = 3;
constexpr unsigned kFreezeOdds = 10;

struct Fiber {
  std::function<void()> body;
  rl::win_waitable_object* handle = nullptr;
  unsigned steps = 0;
  bool may_freeze = false;
};

// One exploration's state. Relacy's own is process-wide too.
struct {
  const Exploration* exploration = nullptr;
  Findings* findings = nullptr;
  Search* search = nullptr;
  std::array<Site*, 2048> site_index{};

  Threads threads;
  std::array<Fiber, kMaxThreads> fibers;
  unsigned steps = 0;
  std::size_t event_count = 0;
  std::array<Event, std::size_t{4} * kLivelockSteps> events{};
} run;

const rl::debug_info kNowhere;  // The history is kept here, so Relacy needs no positions.

/// What Relacy asks of a scheduler.
struct Scheduler {
  struct shared_context_t {};
  Scheduler(rl::test_params&, shared_context_t&, rl::thread_id_t) {}

  static rl::thread_id_t iteration_begin(rl::iteration_t schedule) {
    if (schedule % 1024 == 1) expire_after(kHangSeconds);
    run.findings->schedules = schedule;
    run.threads = {};
    run.fibers = {};
    run.steps = 0;
    run.event_count = 0;
    run.search->begin_schedule();
    return 0;
  }
  static bool iteration_end() {
    return !run.search->end_schedule() || this_schedule() == run.exploration->max_schedules;
  }
  static rl::iteration_t iteration_count() { return run.exploration->max_schedules; }

  static rl::thread_id_t schedule(rl::unpark_reason&, unsigned) {
    return static_cast<rl::thread_id_t>(run.threads.switch_thread(*run.search));
  }

  // Answering 0 to the only other question keeps freed memory out of use, so a late access shows.
  static unsigned rand(unsigned, rl::sched_type question) {
    return question == rl::sched_type_atomic_load && surprise(kStaleLoadOdds) ? 1 : 0;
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

void run_to_the_end(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    fail(std::string("uncaught exception: ") + error.what());
  } catch (...) {
    fail("uncaught exception");
  }
}

struct Simulation : rl::test_suite<Simulation, 1> {
  static constexpr rl::thread_id_t dynamic_thread_count = kMaxThreads - 1;
  static void thread(unsigned) { run_to_the_end(run.exploration->model); }
};

Verdict verdict_of(rl::test_result_e result) {
  switch (result) {
    case rl::test_result_success: return Verdict::pass;
    case rl::test_result_user_assert_failed: return Verdict::broken_promise;
    case rl::test_result_data_race: return Verdict::data_race;
    case rl::test_result_memory_leak:
    case rl::test_result_resource_leak: return Verdict::leak;
    case rl::test_result_deadlock: return Verdict::deadlock;
    case rl::test_result_livelock: return Verdict::livelock;
    default: return Verdict::bad_memory;
  }
}

// After a thread has blocked, Relacy stops giving it stale values. Nothing promises that.
void forget_blocking() { rl::ctx().threadx_->last_yield_ = 0; }

Site& record(const Site& site) {
  for (std::size_t hash = site.at.line() * 61 + site.at.column();; ++hash) {
    Site*& known = run.site_index[hash % run.site_index.size()];
    if (known == nullptr) {
      known = &(run.findings->site_storage.at(run.findings->site_count++) = site);
    }
    if (same_place(*known, site)) return *known;
  }
}

/// The order that `site` has in this run.
rl::memory_order order_at(const Site& site) {
  const std::optional<Mutation>& mutation = run.exploration->mutation;
  switch (mutation && same_place(mutation->site, site) ? mutation->weaker : site.order) {
    case std::memory_order_relaxed: return rl::mo_relaxed;
    case std::memory_order_release: return rl::mo_release;
    case std::memory_order_acq_rel: return rl::mo_acq_rel;
    case std::memory_order_seq_cst: return rl::mo_seq_cst;
    default: return rl::mo_acquire;
  }
}

rl::memory_order order_at(Access access, std::memory_order order, Where at) {
  return order_at(record({at, access, order, nullptr, true}));
}

template <class T, class Storage>
T& object_in(Storage& storage) {
  static_assert(sizeof(T) <= sizeof(Storage) && alignof(T) <= 8);
  return *std::launder(reinterpret_cast<T*>(const_cast<std::byte*>(storage.data())));
}

using Variable = rl::var<int>;
using Atomic = rl::atomic<Word::Bits>;

// Relacy would take a step of its own inside each operation.
struct Indivisible : rl::preemption_disabler {
  Indivisible() : preemption_disabler(rl::ctx()) {}
};

// Relacy reports a fault by leaving the fiber, so its position is stored beforehand.
void blame(Where at) { run.findings->failed_at = at; }

}  // namespace

void explore(const Exploration& exploration, Findings& findings) {
  std::unique_ptr<Search> search = std::make_unique<RandomSearch>(exploration.first_seed);
  if (exploration.bound) search = std::make_unique<BoundedSearch>(*exploration.bound);
  run.exploration = &exploration;
  run.findings = &findings;
  run.search = search.get();

  std::ostream discard(nullptr);
  rl::test_params params;
  params.output_stream = params.progress_stream = &discard;
  params.execution_depth_limit = UINT_MAX;
  const Verdict verdict = verdict_of(rl::run_test<Simulation, Scheduler>(params, discard, false));
  expire_after(0);
  // What an abandoned thread holds is on Relacy's heap, which is gone.
  for (Fiber& fiber : run.fibers) std::construct_at(&fiber);

  findings.extent = search->extent();
  findings.verdict = verdict;
}

std::span<const Event> last_history() { return {run.events.data(), run.event_count}; }

unsigned choose(unsigned count) { return run.search->choose(count); }
bool one_in(unsigned odds) { return run.search->one_in(odds); }
bool surprise(unsigned odds) { return run.search->surprise(odds); }

void fail(std::string_view why, Where at) {
  blame(at);
  why.copy(run.findings->reason.data(), run.findings->reason.size() - 1);
  rl::ctx().fail_test("", rl::test_result_user_assert_failed, kNowhere);
  std::terminate();
}

void reached(const char* label, Where at) {
  record({at, Access::label, std::memory_order_relaxed, label, true});
}

void note(const char* text, std::uint64_t value, Where at) {
  if (run.event_count != run.events.size()) {
    run.events[run.event_count++] = {this_thread(), text, value, at};
  }
}

unsigned this_thread() { return run.threads.current(); }
std::uint64_t this_schedule() { return run.findings->schedules; }
unsigned steps_taken() { return run.fibers[this_thread()].steps; }

void step() {
  if (++run.steps > kLivelockSteps) rl::ctx().fail_test("", rl::test_result_livelock, kNowhere);
  ++run.fibers[this_thread()].steps;
  freeze_point();
  rl::ctx().sched();
}

void give_way(Where at) {
  note("gives way", 0, at);
  run.threads.give_way();
  step();
}

unsigned start_thread(std::function<void()> body) {
  const unsigned thread = run.threads.started();
  if (thread == kMaxThreads) fail("the model starts more than kMaxThreads threads");
  const auto enter = [](void* fiber) -> void* {
    run_to_the_end(std::exchange(static_cast<Fiber*>(fiber)->body, nullptr));
    return nullptr;
  };
  Fiber& fiber = run.fibers[thread];
  fiber.body = std::move(body);
  fiber.handle = rl::ctx().create_thread(enter, &fiber);
  return thread;
}

void join_thread(unsigned thread) {
  run.fibers[thread].handle->wait(false, false, kNowhere);
  forget_blocking();
}

void sleep_on(const void* key, platform::TimePoint deadline) {
  run.threads.expect_wake(key, deadline);
  rl::ctx().park_current_thread(false, false, false, kNowhere);
  forget_blocking();
}

unsigned wake(const void* key, unsigned count) {
  unsigned woken = 0;
  for (; woken != count; ++woken) {
    const ThreadSet asleep = run.threads.asleep_on(key);
    if (asleep == 0) break;
    const bool all = size_of(asleep) <= count - woken;
    run.threads.unblock(nth_of(asleep, all ? 0 : choose(size_of(asleep))));
  }
  return woken;
}

bool await_quiet() {
  sleep_on(&run, virtual_now() + std::chrono::hours(24));  // After any model's own deadlines.
  return run.threads.is_alone();
}

void allow_freezing(unsigned thread) { run.fibers[thread].may_freeze = true; }

void freeze_point() {
  Fiber& fiber = run.fibers[this_thread()];
  if (!fiber.may_freeze || !one_in(kFreezeOdds)) return;
  note("is frozen after steps:", fiber.steps, {});
  reached("freeze");
  sleep_on(&fiber);
}

void thaw(unsigned thread) {
  run.fibers[thread].may_freeze = false;
  wake(&run.fibers[thread]);
}

platform::TimePoint virtual_now() { return run.threads.now(); }
void advance_clock_to(platform::TimePoint time) { run.threads.advance_clock_to(time); }
unsigned idle_timeouts() { return run.threads.idle_timeouts(); }

Shadow::Shadow(Where at) : declared_(at) { new (variable_.data()) Variable(0); }

Shadow& Shadow::operator=(const Shadow& other) {  // NOLINT(bugprone-unhandled-self-assignment)
  other.read(declared_);
  write(declared_);
  return *this;
}

Shadow::~Shadow() {
  write(declared_);
  std::destroy_at(&object_in<Variable>(variable_));
}

void Shadow::read(Where at) const {
  blame(at);
  object_in<Variable>(variable_)(kNowhere).load();
}

void Shadow::write(Where at) {
  blame(at);
  object_in<Variable>(variable_)(kNowhere).store(0);
}

Word::Word(Bits initial, Where at) : lifetime_(at) {
  const Indivisible indivisible;
  (new (atomic_.data()) Atomic)->store(initial, rl::mo_relaxed, kNowhere);
}

Word::~Word() { std::destroy_at(&object_in<Atomic>(atomic_)); }

Word::Bits Word::newest() const { return object_in<Atomic>(atomic_).debug_value(); }

void Word::begin_access(Where at) const {
  step();
  lifetime_.read(at);
}

Word::Bits Word::load(std::memory_order order, Where at) const {
  begin_access(at);
  const Indivisible indivisible;
  const Bits value = object_in<Atomic>(atomic_).load(order_at(Access::load, order, at), kNowhere);
  note(value == newest() ? "loads" : "loads STALE", value, at);
  return value;
}

void Word::store(Bits value, std::memory_order order, Where at) {
  begin_access(at);
  const Indivisible indivisible;
  object_in<Atomic>(atomic_).store(value, order_at(Access::store, order, at), kNowhere);
  note("stores", value, at);
}

Word::Bits Word::update(Update function, Bits operand, std::memory_order order, Where at) {
  begin_access(at);
  const Indivisible indivisible;
  const Bits value = function(newest(), operand);
  note("updates to", value, at);
  return object_in<Atomic>(atomic_).exchange(value, order_at(Access::update, order, at), kNowhere);
}

bool Word::compare_exchange(Bits& expected, Bits desired, std::memory_order order,
                            std::optional<std::memory_order> failure, Where at) {
  begin_access(at);
  const Indivisible indivisible;
  const bool only_loads = failure && newest() != expected;
  Site& site = record({at, only_loads ? Access::load : Access::compare_exchange,
                       only_loads ? *failure : order, nullptr, false});
  const bool swapped = object_in<Atomic>(atomic_).compare_exchange_strong(expected, desired,
                                                                          order_at(site), kNowhere);
  site.took_effect |= swapped;
  note(swapped ? "swaps in" : "fails to swap; finds", newest(), at);
  return swapped;
}

void Baton::pass() {
  if (std::exchange(schedule_, this_schedule()) != this_schedule()) clock_ = {};
  rl::thread_info_base& thread = *rl::ctx().threadx_;
  ++thread.own_acq_rel_order_;
  rl::foreach<kMaxThreads>(clock_.data(), thread.acq_rel_order_, rl::assign_max);
}

void Baton::take() {
  if (schedule_ != this_schedule()) return;
  rl::foreach<kMaxThreads>(rl::ctx().threadx_->acq_rel_order_, clock_.data(), rl::assign_max);
}

}  // namespace sluice::verify
