#pragma once

// Which simulated threads can run, what the others wait for, and the clock.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include <cxxabi.h>

#include "engine/search.hpp"

namespace sluice::verify {

/// Lives for one schedule.
class Threads {
 public:
  [[nodiscard]] unsigned current() const { return current_; }
  [[nodiscard]] unsigned started() const { return started_; }
  [[nodiscard]] bool all_finished() const { return size_of(finished_) == started_; }
  [[nodiscard]] bool is_alone() const { return runnable_ == only(current_); }
  [[nodiscard]] platform::TimePoint now() const { return now_; }
  [[nodiscard]] unsigned idle_timeouts() const { return idle_timeouts_; }

  void advance_clock_to(platform::TimePoint time) { now_ = std::max(now_, time); }

  unsigned start() {
    runnable_ |= only(started_);
    return started_++;
  }

  void finish() {
    finished_ |= only(current_);
    block();
  }

  void block() { runnable_ &= ~only(current_); }

  void unblock(unsigned thread) {
    runnable_ |= only(thread);
    sleeps_[thread] = {};
  }

  /// Says what the coming block() is for.
  void expect_wake(const void* key, platform::TimePoint deadline) {
    sleeps_[current_] = {key, deadline};
  }

  [[nodiscard]] ThreadSet asleep_on(const void* key) const {
    ThreadSet set = 0;
    for (unsigned thread = 0; thread != started_; ++thread) {
      if (sleeps_[thread].key == key) set |= only(thread);
    }
    return set;
  }

  /// False on a deadlock.
  [[nodiscard]] bool ensure_one_can_run() {
    if (runnable_ == 0) expire_earliest_sleep();
    return runnable_ != 0;
  }

  void give_way() {
    gave_way_ |= only(current_);
    spun_this_round_ |= only(current_);
    if ((runnable_ & ~spun_this_round_) != 0) return;
    spun_this_round_ = 0;
    if (++idle_rounds_ % kRoundsPerTimeout == 0) expire_earliest_sleep();
  }

  /// The current thread is expected to go on until it blocks or gives way. One that gave way is not
  /// expected again until the rest have, which keeps spinning threads from starving their holder.
  unsigned switch_thread(Search& search) {
    const bool gave_way = (gave_way_ & only(current_)) != 0;
    if ((runnable_ & ~gave_way_) == 0) gave_way_ = size_of(runnable_) > 1 ? only(current_) : 0;
    ThreadSet expected = runnable_ & ~gave_way_;
    if ((expected & only(current_)) != 0) expected = only(current_);

    const unsigned next = search.pick({expected, runnable_ & ~expected, gave_way});
    gave_way_ &= ~only(next);
    if (next != current_) swap_exceptions(next);
    return current_ = next;
  }

 private:
  // Threads that only spin may be waiting for a sleeper's deadline.
  static constexpr unsigned kRoundsPerTimeout = 12;

  struct Sleep {
    const void* key = nullptr;
    platform::TimePoint deadline = platform::kNever;
  };

  // The Itanium ABI's __cxa_eh_globals, of which all fibers would otherwise share one.
  struct ExceptionState {
    void* caught;
    unsigned uncaught;
  };

  static ThreadSet only(unsigned thread) { return 1U << thread; }

  void expire_earliest_sleep() {
    const auto earliest = std::ranges::min_element(sleeps_, {}, &Sleep::deadline);
    if (earliest->deadline == platform::kNever) return;
    advance_clock_to(earliest->deadline);
    ++idle_timeouts_;
    unblock(static_cast<unsigned>(earliest - sleeps_.begin()));
  }

  void swap_exceptions(unsigned next) {
    void* const live = abi::__cxa_get_globals();
    std::memcpy(&exceptions_[current_], live, sizeof(ExceptionState));
    std::memcpy(live, &exceptions_[next], sizeof(ExceptionState));
  }

  unsigned current_ = 0;
  unsigned started_ = 1;
  ThreadSet runnable_ = 1;
  ThreadSet finished_ = 0;
  ThreadSet gave_way_ = 0;
  ThreadSet spun_this_round_ = 0;
  unsigned idle_rounds_ = 0;
  unsigned idle_timeouts_ = 0;
  platform::TimePoint now_{std::chrono::hours(1)};
  std::array<Sleep, kMaxThreads> sleeps_{};
  std::array<ExceptionState, kMaxThreads> exceptions_{};
};

}  // namespace sluice::verify
