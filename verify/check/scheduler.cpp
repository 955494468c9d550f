// The clock moves in five ways.
//
// SCHEDULE1. A reading moves it by a tick, which grows while the reader does not sleep.
// SCHEDULE2. When no thread can run, it goes to the earliest deadline.
// SCHEDULE3. It may skip ahead of threads that could run, as if they had been stalled. So any
//     deadline may come early, until the schedule has used up its allowance of stalling.
// SCHEDULE4. Past that allowance, it skips only once the running threads are stuck.
// SCHEDULE5. SCHEDULE2 to SCHEDULE4 pass over the deadlines of a thread that keeps sleeping
//     briefly, once another has slept through many of them. An hour would otherwise be millions of
//     polls.

#include "check/scheduler.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cinttypes>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check/memory_model.hpp"
#include "check/report.hpp"
#include "check/settings.hpp"
#include "engine/threads.hpp"

namespace sluice::check {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kStartOfTime{1'735'689'600s};  // 2025, on every clock.
constexpr Duration kShortestTick = 1us;
constexpr unsigned kReadingsPerDoubling = 16;
constexpr unsigned kMostDoublings = 20;

constexpr unsigned kEarlyTimeoutOdds = 3;
constexpr unsigned kSpuriousWakeOdds = 16;

// A loop that the SpinDetector misses yields after about this many steps.
constexpr unsigned kTimeSlice = 256;
constexpr unsigned kAccessesPerStep = 128;
constexpr unsigned kMostAccessesWithoutStep = 64 * kAccessesPerStep;

// For SCHEDULE4. Threads are stuck once they have all spun for this many rounds with nothing
// changed, or have used a quarter of the step limit. That share halves with each skip, or several
// long waits would add up to a livelock.
constexpr unsigned kIdleRoundsUntilStuck = 1000;
constexpr std::uint64_t kFewestStepsUntilStuck = 2'000;

// For SCHEDULE3. While every thread spins, a skip is tried after this many rounds, or steps.
constexpr unsigned kIdleRoundsPerSkip = 32;
constexpr std::uint64_t kStepsPerSkip = 4'000;

// For SCHEDULE5. A sleep is long once it has lasted this many steps that changed nothing.
constexpr std::uint64_t kLongIdleSleep = 20'000;

struct Scheduler {
  verify::Threads<kMaxThreads> threads;
  std::array<Thread*, kMaxThreads> in_slot{};
  Vector<Thread*> all;
  Frame root;

  std::uint64_t steps = 0;
  std::uint64_t last_change = 0;  // The step at which memory last changed.
  unsigned slice_used = 0;
  unsigned time_slice = kTimeSlice;
  unsigned accesses = 0;  // Since the last step.

  Duration stall_allowance = std::chrono::seconds(settings.stall);
  std::uint64_t last_skip = 0;
  unsigned idle_rounds = 0;
  std::uint64_t busy_since = 0;
  std::uint64_t steps_until_stuck = std::max(settings.steps / 4, kFewestStepsUntilStuck);
};
constinit Scheduler* scheduler = nullptr;

void wait_for_baton(Thread& thread) {
  // [baton] acquire: all that the threads before this one did.
  while (thread.has_baton.exchange(0, std::memory_order_acquire) == 0) {
    syscall(SYS_futex, &thread.has_baton, FUTEX_WAIT_PRIVATE, 0, nullptr);
  }
  schedule.progress->running.store(thread.id, std::memory_order_relaxed);
}

void switch_thread() {
  Thread& next = *scheduler->in_slot[scheduler->threads.switch_thread(*schedule.search)];
  if (&next == self) return;
  scheduler->slice_used = 0;
  const int program_errno = errno;
  next.has_baton.store(1, std::memory_order_release);  // [baton]
  syscall(SYS_futex, &next.has_baton, FUTEX_WAKE_PRIVATE, 1);
  wait_for_baton(*self);
  errno = program_errno;
}

void advance_clock_to(TimePoint time) {
  auto& threads = scheduler->threads;
  threads.advance_clock_to(time);
  while (threads.earliest_deadline() <= threads.now()) threads.expire_earliest_sleep();
}

bool may_stall_until(TimePoint time) { return time - now() <= scheduler->stall_allowance; }

void stall_until(TimePoint time) {  // SCHEDULE3
  if (scheduler->threads.earliest_deadline() <= time)
    note_deviation("STALLS past another's deadline");
  scheduler->stall_allowance -= time - now();
  advance_clock_to(time);
}

bool is_stuck() {
  return scheduler->idle_rounds >= kIdleRoundsUntilStuck ||
         scheduler->steps - scheduler->busy_since >= scheduler->steps_until_stuck;
}

void record_progress() {
  scheduler->idle_rounds = 0;
  scheduler->last_change = scheduler->steps;
}

std::span<Thread* const> threads_in_slots() {
  return std::span(scheduler->in_slot).first(scheduler->threads.started());
}

bool sleeps_since(const Thread& thread, std::uint64_t step) {
  return thread.asleep.what != nullptr && thread.deadline > now() && thread.asleep_since <= step;
}

/// The earliest deadline of a long sleep, if there is one, and otherwise of any sleep.
TimePoint next_deadline() {  // SCHEDULE5
  const auto ago = [](std::uint64_t steps) {
    return scheduler->steps - std::min(scheduler->steps, steps);
  };
  const bool is_idle = scheduler->last_change < ago(kLongIdleSleep);
  const std::uint64_t long_ago = ago(is_idle ? kLongIdleSleep : settings.steps / 4);
  TimePoint overdue = kNever;
  for (const Thread* thread : threads_in_slots()) {
    if (sleeps_since(*thread, long_ago)) overdue = std::min(overdue, thread->deadline);
  }
  return overdue != kNever ? overdue : scheduler->threads.earliest_deadline();
}

/// The running threads may be spinning until a sleeper wakes, so this moves the clock if it may.
void skip_to_a_deadline() {
  TimePoint farthest = now();
  for (const Thread* thread : threads_in_slots()) {  // SCHEDULE5
    if (sleeps_since(*thread, scheduler->last_skip) && may_stall_until(thread->deadline)) {
      farthest = std::max(farthest, thread->deadline);
    }
  }
  scheduler->last_skip = scheduler->steps;
  if (farthest != now()) return stall_until(farthest);

  const TimePoint deadline = next_deadline();
  if (deadline == kNever) return;
  if (may_stall_until(deadline)) return stall_until(deadline);
  if (!is_stuck()) return;
  advance_clock_to(deadline);  // SCHEDULE4
  scheduler->idle_rounds = 0;
  scheduler->busy_since = scheduler->steps;
  scheduler->steps_until_stuck = std::max(scheduler->steps_until_stuck / 2, kFewestStepsUntilStuck);
}

[[noreturn]] void fail_for_length() {
  if (scheduler->steps - scheduler->last_change >
      std::max<std::uint64_t>(settings.steps / 2, kTimeSlice)) {
    fail("livelock",
         "The threads that can run only spin, and nothing has changed for %" PRIu64 " steps.",
         scheduler->steps - scheduler->last_change);
  }
  fail("livelock",
       "The schedule has not ended within the limit of %" PRIu64
       " steps. If the program "
       "needs more,\nmake it smaller, or raise SLUICE_CHECK_STEPS.",
       settings.steps);
}

/// Switches to another thread, as the calling one cannot go on.
void switch_away() {
  if (scheduler->threads.none_can_run() && next_deadline() != kNever) {
    advance_clock_to(next_deadline());  // SCHEDULE2
  }
  if (scheduler->threads.none_can_run()) {
    for (const Thread* thread : all_threads()) {
      if (!thread->asleep.is_external) continue;
      refuse(
          "T%u blocks %s, and no thread is left to end that. The checker does not model what "
          "is outside the program.",
          thread->number, thread->asleep.what);
    }
    fail("deadlock", "Every thread waits, and none has a deadline.");
  }
  switch_thread();
}

/// Reusing a slot makes its last thread seem to happen before the new one, which could hide a race.
/// So this prefers a slot for which that is true anyway, and then an unused one.
unsigned take_slot() {
  auto& threads = scheduler->threads;
  for (verify::ThreadSet rest = threads.finished(); rest != 0; rest &= rest - 1) {
    const unsigned slot = verify::nth_of(rest, 0);
    if (!has_seen_all_of(slot)) continue;
    threads.restart(slot);
    return slot;
  }
  if (threads.started() != kMaxThreads) return threads.start();
  if (threads.finished() == 0)
    refuse("the limit is %u threads at once, counting main", kMaxThreads);
  const unsigned slot = verify::nth_of(threads.finished(), 0);
  threads.restart(slot);
  return slot;
}

Thread& add_thread_in(unsigned slot) {
  Thread& thread = *make<Thread>();
  thread.number = static_cast<unsigned>(scheduler->all.size());
  thread.slot = slot;
  thread.frame = &scheduler->root;
  scheduler->in_slot[slot] = &thread;
  scheduler->all.push_back(&thread);
  scheduler->busy_since = scheduler->steps;
  schedule.progress->threads.store(thread.number + 1, std::memory_order_relaxed);
  begin_view(thread);
  return thread;
}

/// Makes the thread's place the program's call into the standard library, for the report.
void unwind_out_of_standard_library() {
  if (schedule.is_concurrent && is_in_standard_library(self->place.pc)) {
    self->place = with_uninstrumented_calls(self->place);
    self->place.pc = self->place.frame->return_address;
    if (self->place.frame->caller != nullptr) self->place.frame = self->place.frame->caller;
  }
}

}  // namespace

void become_main_thread(Region stack) {
  scheduler = make<Scheduler>();
  history = make<History>();
  scheduler->threads.advance_clock_to(kStartOfTime);
  Thread& thread = add_thread_in(0);
  thread.handle = pthread_self();
  thread.id = gettid();
  thread.stack = stack;
  schedule.progress->running.store(thread.id, std::memory_order_relaxed);
  in_program = self = &thread;
}

Thread& add_thread() {
  if (scheduler->all.size() == kMaxStarts) refuse("the limit is %u threads in all", kMaxStarts);
  schedule.is_concurrent = true;
  unwind_out_of_standard_library();
  record_progress();
  return add_thread_in(take_slot());
}

void await_baton(Thread& thread) {
  self = &thread;
  thread.id = gettid();
  wait_for_baton(thread);
}

void end_thread() {
  self->has_ended = true;
  wake(self);
  record_progress();
  scheduler->busy_since = scheduler->steps;
  if (verify::size_of(scheduler->threads.finished()) + 1 == scheduler->threads.started()) return;
  scheduler->threads.finish();
  switch_away();
}

std::span<Thread* const> all_threads() { return scheduler->all; }

bool no_other_thread_can_act() {
  return scheduler->threads.is_alone() && scheduler->threads.earliest_deadline() == kNever;
}

void step() {
  schedule.progress->steps.store(++scheduler->steps, std::memory_order_relaxed);
  scheduler->accesses = 0;
  unwind_out_of_standard_library();
  if (scheduler->steps > settings.steps) fail_for_length();
  if (++scheduler->slice_used >= scheduler->time_slice) {
    // Of varying length, or it might always end where the thread holds a lock.
    scheduler->time_slice = kTimeSlice + (scheduler->time_slice + 1) % 61;
    scheduler->slice_used = 0;
    yield();
  }
  if (is_stuck()) skip_to_a_deadline();
  if (schedule.is_concurrent) switch_thread();
}

void yield() {
  if (!scheduler->threads.yield()) return;
  if (++scheduler->idle_rounds % kIdleRoundsPerSkip == 0 ||
      scheduler->steps - scheduler->last_skip >= kStepsPerSkip) {
    skip_to_a_deadline();
  }
}

void observe(const volatile void* object, std::uint64_t value) {
  const auto place = SpinDetector::mix(address_of(self->place.frame), address_of(self->place.pc));
  if (self->spins.is_spinning(place, address_of(object), value)) yield();
}

void observe_change(const volatile void* object, std::uint64_t before, std::uint64_t after) {
  if (before == after) return observe(object, after);
  self->spins.changed(address_of(object), before, after);
  const auto place = SpinDetector::mix(address_of(self->place.frame), address_of(self->place.pc));
  if (self->spins.is_spinning(place, address_of(object), after)) return yield();
  record_progress();
}

void count_access(std::uintptr_t address, bool is_write) {
  if (is_write && !self->stack.contains(address)) {
    self->spins.wrote();
    record_progress();
  }
  if (++scheduler->accesses != kMostAccessesWithoutStep) return;
  scheduler->steps += kMostAccessesWithoutStep / kAccessesPerStep;
  yield();
  step();
}

void note(const char* what, std::uint64_t value) {
  history->add({self, what, value, self->place, false});
}

void note_deviation(const char* what, std::uint64_t value) {
  history->add({self, what, value, self->place, true});
}

// An early timeout is chosen before the thread sleeps. Timing out later would add no behaviour, as
// the scheduler can delay the thread after it returns.
bool sleep_on(const void* key, Reason reason, TimePoint deadline) {
  const auto times_out_early = [&] {
    if (deadline <= now() || !may_stall_until(deadline) || scheduler->threads.is_alone() ||
        !schedule.search->deviate(kEarlyTimeoutOdds)) {
      return false;
    }
    note_deviation("REACHES ITS DEADLINE while others could run");
    stall_until(deadline);
    return true;
  };

  self->clock_readings = 0;
  if (deadline <= now() || times_out_early()) {
    yield();
    return false;
  }
  self->asleep = reason;
  self->deadline = deadline;
  self->asleep_since = scheduler->steps;
  self->was_woken = false;
  note("sleeps");
  scheduler->threads.prepare_sleep(key, deadline);
  scheduler->threads.block();
  switch_away();
  self->asleep = {};
  if (!self->was_woken) note("reaches its deadline");
  // A waiter may consume a wake-up and then find that its deadline has passed.
  if (self->was_woken) times_out_early();
  return self->was_woken;
}

bool sleep_or_wake_spuriously(const void* key, Reason reason, TimePoint deadline) {
  if (deadline <= now() || !schedule.search->deviate(kSpuriousWakeOdds)) {
    return sleep_on(key, reason, deadline);
  }
  note_deviation("WAKES SPURIOUSLY");
  yield();
  return true;
}

unsigned wake(const void* key, unsigned count) {
  const verify::ThreadSet woken = scheduler->threads.wake(key, count, *schedule.search);
  for (verify::ThreadSet rest = woken; rest != 0; rest &= rest - 1) {
    Thread& thread = *scheduler->in_slot[verify::nth_of(rest, 0)];
    thread.was_woken = true;
    thread.asleep = {};
  }
  return verify::size_of(woken);
}

TimePoint read_clock() {  // SCHEDULE1
  step();
  const unsigned doublings =
      std::min(self->clock_readings++ / kReadingsPerDoubling, kMostDoublings);
  const TimePoint later = now() + kShortestTick * (1U << doublings);
  if (doublings != 0 && may_stall_until(later)) {
    stall_until(later);
  } else {
    advance_clock_to(is_stuck() ? later : now() + kShortestTick);
  }
  observe(nullptr, 0);
  return now();
}

TimePoint now() { return scheduler->threads.now(); }

}  // namespace sluice::check
