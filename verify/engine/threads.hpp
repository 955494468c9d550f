#pragma once

// Which simulated threads can run, what the others wait for, and the clock.

#include <algorithm>
#include <array>
#include <chrono>

#include "engine/search.hpp"

namespace sluice::verify {

/// Lives for one schedule.
template <unsigned kThreads>
class Threads {
  static_assert(kThreads <= 64);

 public:
  [[nodiscard]] unsigned current() const { return current_; }
  [[nodiscard]] unsigned started() const { return started_; }
  [[nodiscard]] bool all_finished() const { return size_of(finished_) == started_; }
  [[nodiscard]] bool none_can_run() const { return runnable_ == 0; }
  [[nodiscard]] bool is_alone() const { return runnable_ == only(current_); }
  [[nodiscard]] platform::TimePoint now() const { return now_; }
  [[nodiscard]] unsigned idle_timeouts() const { return idle_timeouts_; }
  [[nodiscard]] ThreadSet finished() const { return finished_; }
  [[nodiscard]] platform::TimePoint earliest_deadline() const {
    return sleeps_[earliest_sleeper()].deadline;
  }

  void advance_clock_to(platform::TimePoint time) { now_ = std::max(now_, time); }

  unsigned start() {
    runnable_ |= only(started_);
    return started_++;
  }

  /// Gives a finished thread's number to a new one.
  void restart(unsigned thread) {
    finished_ &= ~only(thread);
    unblock(thread);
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

  /// Sets the key and the deadline for the block() that follows.
  void prepare_sleep(const void* key, platform::TimePoint deadline) {
    sleeps_[current_] = {key, deadline};
  }

  /// Unblocks up to `count` of the threads that sleep on `key`, and returns them.
  ThreadSet wake(const void* key, unsigned count, Search& search) {
    ThreadSet asleep = 0;
    for (unsigned thread = 0; thread != started_; ++thread) {
      if (sleeps_[thread].key == key) asleep |= only(thread);
    }
    ThreadSet woken = 0;
    for (; count != 0 && asleep != woken; --count) {
      const unsigned left = size_of(asleep & ~woken);
      const unsigned thread = nth_of(asleep & ~woken, left <= count ? 0 : search.choose(left));
      unblock(thread);
      woken |= only(thread);
    }
    return woken;
  }

  /// Times a sleeper out if no thread can run. False on a deadlock.
  [[nodiscard]] bool ensure_one_can_run() {
    if (runnable_ == 0) expire_earliest_sleep();
    return runnable_ != 0;
  }

  void expire_earliest_sleep() {
    const unsigned thread = earliest_sleeper();
    if (sleeps_[thread].deadline == platform::kNever) return;
    advance_clock_to(sleeps_[thread].deadline);
    ++idle_timeouts_;
    unblock(thread);
  }

  /// True if this ends a round in which every thread that can run has yielded. They may all be
  /// waiting for a sleeper's deadline.
  [[nodiscard]] bool yield() {
    yielded_ |= only(current_);
    yielded_this_round_ |= only(current_);
    if ((runnable_ & ~yielded_this_round_) != 0) return false;
    yielded_this_round_ = 0;
    return true;
  }

  /// Picks the next thread. By default the current one goes on until it blocks or yields. One that
  /// has yielded then waits until the rest have too, so spinners cannot starve a lock's holder.
  unsigned switch_thread(Search& search) {
    const bool has_yielded = (yielded_ & only(current_)) != 0;
    if ((runnable_ & ~yielded_) == 0) yielded_ = size_of(runnable_) > 1 ? only(current_) : 0;
    ThreadSet by_default = runnable_ & ~yielded_;
    if ((by_default & only(current_)) != 0) by_default = only(current_);

    const unsigned next = search.pick({by_default, runnable_ & ~by_default, has_yielded});
    yielded_ &= ~only(next);
    return current_ = next;
  }

 private:
  struct Sleep {
    const void* key = nullptr;
    platform::TimePoint deadline = platform::kNever;
  };

  [[nodiscard]] unsigned earliest_sleeper() const {
    const auto first = sleeps_.begin();
    return static_cast<unsigned>(
        std::ranges::min_element(first, first + started_, {}, &Sleep::deadline) - first);
  }

  unsigned current_ = 0;
  unsigned started_ = 1;
  ThreadSet runnable_ = 1;
  ThreadSet finished_ = 0;
  ThreadSet yielded_ = 0;
  ThreadSet yielded_this_round_ = 0;
  unsigned idle_timeouts_ = 0;
  platform::TimePoint now_{std::chrono::hours(1)};
  std::array<Sleep, kThreads> sleeps_{};
};

}  // namespace sluice::verify
