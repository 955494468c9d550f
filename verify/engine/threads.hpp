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

  /// Says what the coming block() is for.
  void expect_wake(const void* key, platform::TimePoint deadline) {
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

  /// False on a deadlock.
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

  /// True if this ends a round in which every thread that can run has given way. They may all be
  /// waiting for a sleeper's deadline.
  [[nodiscard]] bool give_way() {
    gave_way_ |= only(current_);
    spun_this_round_ |= only(current_);
    if ((runnable_ & ~spun_this_round_) != 0) return false;
    spun_this_round_ = 0;
    return true;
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
  ThreadSet gave_way_ = 0;
  ThreadSet spun_this_round_ = 0;
  unsigned idle_timeouts_ = 0;
  platform::TimePoint now_{std::chrono::hours(1)};
  std::array<Sleep, kThreads> sleeps_{};
};

}  // namespace sluice::verify
