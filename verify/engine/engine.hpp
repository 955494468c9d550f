#pragma once

// What a simulated thread can do. Only this folder's sources include Relacy, so that models compile
// quickly and never meet its macros.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <string_view>

#include <sluice/platform/vocabulary.hpp>

namespace sluice::verify {

using Where = std::source_location;

/// The model's own thread, which is number 0, and all that it starts in one schedule.
inline constexpr unsigned kMaxThreads = 8;

/// A schedule with more steps than this is a livelock.
inline constexpr unsigned kLivelockSteps = 20'000;

// Choices. Random search draws them; bounded search tries every one.

/// A number below `count`.
[[nodiscard]] unsigned choose(unsigned count);
[[nodiscard]] bool one_in(unsigned odds);
/// As one_in(), for a deviation: a departure from the plainest schedule, such as a preemption, a
/// stale load or a spurious failure. A bounded search counts each `true` against its bound.
[[nodiscard]] bool deviate(unsigned odds);

// Verdicts.

/// Ends the search as a failure.
[[noreturn]] void fail(std::string_view why, Where at = Where::current());

/// Records that this schedule took a path that Options::reaches can require.
void reached(const char* label, Where at = Where::current());

/// Adds a line to the history that is printed when a failure is replayed.
void note(const char* text, std::uint64_t value, Where at = Where::current());

// Threads. None of these orders memory, except start_thread() and join_thread().

[[nodiscard]] unsigned this_thread();
/// Counts schedules from 1, so that state which outlives one can tell when it is out of date.
[[nodiscard]] std::uint64_t this_schedule();

/// Has the model's own thread call these before and after the model. Returns true, to initialise a
/// static with.
bool around_each_schedule(void (*before)(), void (*after)());

/// Lets other threads run, or freezes this one. Every atomic operation begins with a step.
void step();
/// A step in a spin loop, after which the other threads are preferred.
void yield(Where at = Where::current());
/// How many steps the calling thread has taken.
[[nodiscard]] unsigned steps_taken();

[[nodiscard]] unsigned start_thread(std::function<void()> body);
void join_thread(unsigned thread);

/// Blocks until wake(), or until the deadline if every other thread is blocked or spinning.
void sleep_on(const void* key, platform::TimePoint deadline = platform::kNever);
unsigned wake(const void* key, unsigned count = platform::kEveryone);

/// Blocks until every other thread is asleep or finished. False if some only spin instead.
bool await_quiet();

/// From now until thaw(), `thread` may be suspended at any step or freeze_point(). A random search
/// does so at one step in `odds`. The thread calls `when_frozen` first, which must take no step.
void allow_freezing(unsigned thread, unsigned odds = 10, std::function<void()> when_frozen = {});
/// Suspends `thread` at its next step, until thaw().
void freeze(unsigned thread);
/// A place that is not a step, at which the calling thread may be frozen.
void freeze_point(unsigned odds);
void thaw(unsigned thread);

// Time. It passes only when a thread waits.

[[nodiscard]] platform::TimePoint virtual_now();
void advance_clock_to(platform::TimePoint time);
/// How many sleeps ran to their deadline because no thread could make progress. If a sleeper
/// should have been woken, that shows a lost wake-up.
[[nodiscard]] unsigned idle_timeouts();

// Memory.

/// The race detector's record of some non-atomic data. Conflicting accesses must be ordered by
/// happens-before. Construction and destruction count as writes.
class Shadow {
 public:
  explicit Shadow(Where at = Where::current());
  Shadow(const Shadow& other, Where at = Where::current()) : Shadow(at) { other.read(at); }
  Shadow& operator=(const Shadow& other);
  ~Shadow();

  void read(Where at = Where::current()) const;
  void write(Where at = Where::current());

 private:
  alignas(8) std::array<std::byte, 24> variable_;
  Where declared_;
};

/// The defaulted last parameter of a function that wraps one access. It makes that access a site of
/// its own for each place from which the wrapper is called.
class Caller {
 public:
  Caller(Where at = Where::current()) noexcept;
  /// A copy forwards the original to an inner wrapper, and records nothing.
  Caller(const Caller& /*original*/) noexcept {}
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  /// The call site of the wrapper that makes the access `at`, or line 0 if `at` is in no wrapper.
  [[nodiscard]] static Where of(Where at);

 private:
  Where at_;
  Caller* older_ = nullptr;
  bool is_matched_ = false;
};

/// An atomic word under Relacy's memory model. Each call is a site that the driver can weaken.
class Word {
 public:
  using Bits = std::uint64_t;
  using Update = Bits (*)(Bits old, Bits operand);

  Word(Bits initial, Where at);
  ~Word();
  Word(const Word&) = delete;
  Word& operator=(const Word&) = delete;

  [[nodiscard]] Bits load(std::memory_order order, Where at) const;
  void store(Bits value, std::memory_order order, Where at);
  Bits update(Update function, Bits operand, std::memory_order order, Where at);
  /// With a `failure` order, a call that fails is a load in that order, and a site of its own.
  bool compare_exchange(Bits& expected, Bits desired, std::memory_order order,
                        std::optional<std::memory_order> failure, Where at);

  /// The last value written, as the kernel would see it. Not a step.
  [[nodiscard]] Bits newest() const;

 private:
  void begin_access(Where at) const;

  alignas(8) std::array<std::byte, 56> atomic_;
  Shadow lifetime_;
};

/// A seq_cst fence, on the calling thread or on every thread.
void fence_this_thread();
void fence_all_threads();

/// Makes each release() happen before every later acquire(), without an atomic. It models the
/// ordering that the standard library or the kernel promises.
class VectorClock {
 public:
  void release();
  void acquire();

 private:
  std::array<std::size_t, kMaxThreads> clock_{};
  std::uint64_t schedule_ = 0;
};

}  // namespace sluice::verify
