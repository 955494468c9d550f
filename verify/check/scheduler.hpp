#pragma once

// Real threads that pass one baton. Only its holder runs, so the checker's state needs no lock,
// and thread-locals, exceptions and debuggers work as they always do.

#include <atomic>
#include <cstdint>
#include <span>
#include <utility>

#include <pthread.h>

#include "check/spin_detector.hpp"
#include "check/stacks.hpp"
#include "engine/search.hpp"

namespace sluice::check {

using platform::Duration;
using platform::kEveryone;
using platform::kNever;
using platform::TimePoint;

/// Threads at once, counting main. One more would double the size of Relacy's record of a store.
inline constexpr unsigned kMaxThreads = 63;
/// Threads in a whole schedule. One that has ended keeps its stack, so that no address is used
/// twice.
inline constexpr unsigned kMaxStarts = 4096;

struct Thread;

/// Why a thread sleeps, in the words of the report.
struct Reason {
  const char* what = nullptr;  ///< Follows "waits".
  /// Points to the lock's holder, or the thread being joined, if there is one.
  const Thread* const* awaited = nullptr;
  /// Whether something outside the program might end the wait.
  bool is_external = false;
};

struct Thread {
  unsigned number = 0;  ///< In order of starting; main is 0.
  unsigned slot = 0;    ///< Its index in vector clocks, which a later thread may take over.
  pthread_t handle{};
  pid_t id = 0;
  Region stack{};
  Frame* frame = nullptr;  ///< The innermost instrumented call.
  Place place;             ///< Of its latest call into the checker.
  Reason asleep;
  TimePoint deadline = kNever;     ///< Of its latest sleep,
  std::uint64_t asleep_since = 0;  ///< which began at this step.
  bool was_woken = false;
  bool has_ended = false;
  void* result = nullptr;
  unsigned clock_readings = 0;  ///< Since it last slept.
  SpinDetector spins;
  std::atomic<std::uint32_t> has_baton{0};
};

/// What a schedule tells the process that watches it, through shared memory.
struct Progress {
  std::atomic<std::uint64_t> steps{0};
  std::atomic<unsigned> threads{0};
  std::atomic<pid_t> process{0};
  std::atomic<pid_t> running{0};  ///< The thread that has the baton.
  /// The exit status of a schedule that has begun its own report.
  std::atomic<int> verdict{0};
  std::atomic<bool> has_reported{false};
  /// Set by the watchdog. It is not a flag, because the next schedule may have begun by then.
  std::atomic<pid_t> hung_process{-1};

  [[nodiscard]] bool hangs() const { return hung_process == process; }
};

/// The calling thread while it runs the program's code under the checker. Null inside the checker,
/// and in a process that is not a schedule.
inline constinit thread_local Thread* in_program = nullptr;
/// The calling thread, if the checker runs it.
inline constinit thread_local Thread* self = nullptr;

/// One call from the program into the checker. It is false if the call is not the program's, and
/// must then do what the original function does.
class Call {
 public:
  explicit Call(const void* pc = __builtin_return_address(0)) noexcept
      : thread_(std::exchange(in_program, nullptr)) {
    if (thread_ != nullptr) thread_->place = {thread_->frame, pc};
  }
  ~Call() { in_program = thread_; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  explicit operator bool() const noexcept { return thread_ != nullptr; }

 private:
  Thread* thread_;
};

struct Schedule {
  std::uint64_t number = 0;
  verify::Search* search = nullptr;
  Progress* progress = nullptr;
  /// Until the first thread starts, there is nothing to choose and nothing can race.
  bool is_concurrent = false;
};
inline constinit Schedule schedule;

// Threads.

/// Makes the calling thread the schedule's first.
void become_main_thread(Region stack);
/// A thread that may be picked from now on. The caller must start it before its next step.
[[nodiscard]] Thread& add_thread();
/// The first thing that a new thread does.
void await_baton(Thread& thread);
/// Passes the baton for good. Returns only if this was the last thread.
void end_thread();
[[nodiscard]] std::span<Thread* const> all_threads();
/// Whether every other thread has ended, or sleeps with no deadline.
[[nodiscard]] bool no_other_thread_can_act();

// Steps. Every operation that another thread can notice begins with one.

void step();
/// Marks the calling thread as spinning, so that its next step prefers the others.
void yield();
/// Reports the value that the last step read. A thread that keeps reading the same ones yields.
void observe(const volatile void* object, std::uint64_t value);
/// As observe(), for a step that changed the object.
void observe_change(const volatile void* object, std::uint64_t before, std::uint64_t after);
/// Call it for each non-atomic access, so that a loop without any step is preempted too.
void count_access(std::uintptr_t address, bool is_write);

/// Adds to the history. `what` may have one conversion for `value`, of 64 bits.
void note(const char* what, std::uint64_t value = 0);
/// As note(), for a deviation, such as a stale load. The report gives it a row of its own.
void note_deviation(const char* what, std::uint64_t value = 0);

// Sleeping, and virtual time.

/// Returns true after wake(), and false at the deadline, which may come while others could run.
bool sleep_on(const void* key, Reason reason, TimePoint deadline = kNever);
/// As sleep_on(), but it may also return true for no reason.
bool sleep_or_wake_spuriously(const void* key, Reason reason, TimePoint deadline);
unsigned wake(const void* key, unsigned count = kEveryone);

/// Reads the clock as the program does, which moves it.
[[nodiscard]] TimePoint read_clock();
[[nodiscard]] TimePoint now();

}  // namespace sluice::check
