#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <stop_token>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/deadline.hpp>
#include <sluice/detail/wait/operation.hpp>
#include <sluice/detail/wait/spin_policy.hpp>
#include <sluice/platform/interprocess.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail::shared {

/// An event count on one shared futex, which keeps nothing that a dead sleeper could leave behind.
//
//   31           1        0
//  [ notifications | may have sleepers ]
//
// WAKE1. A waiter sets the bit, attempts, and then sleeps unless the word has changed.
// WAKE2. Only a notifier clears the bit, once the kernel has found nobody to wake. It then wakes
//     all, as one may have fallen asleep since. So a dead sleeper costs two system calls, once.
// WAKE3. A notifier may die before it wakes anyone, and a waiter just after it was woken. So no
//     sleep is longer than kLongestSleep, and each is followed by an attempt.
// WAKE4. This is PARK2, judged from one side, as the other's Parker is in another process. If a
//     thread wakes a sleeper just after it resumed itself, its next spin outlasts a wake-up.
//
// [sleep-or-see] seq_cst: the attempt sees the notifier's write, or the notifier sees the bit.
class EventCount {
 public:
  static constexpr std::chrono::milliseconds kLongestSleep{200};

  explicit EventCount(platform::Atomic<std::uint32_t>& word) noexcept : word_(word) {}

  SLUICE_FAST_PATH void notify_one() noexcept {
    if (may_have_sleepers()) [[unlikely]]
      wake_one();
  }
  void notify_all() noexcept {
    if (may_have_sleepers()) wake_all();
  }

  /// Repeats an attempt that was `blocked`. Returns `ok`, `timeout`, `stopped`, or `closed` if the
  /// attempt `ended`.
  [[nodiscard]] SLUICE_SLOW_PATH Status retry(FunctionRef<Outcome()> attempt,
                                              const Wait& wait) noexcept {
    const Deadline deadline(wait);
    const std::stop_token& token = wait.stop_token();
    const auto check_wait = [&] {
      if (token.stop_requested()) return Status::stopped;
      return deadline.has_passed() ? Status::timeout : Status::ok;
    };
    if (const Status status = check_wait(); status != Status::ok) return status;
    Outcome outcome = Outcome::blocked;
    const auto poll = [&] { return (outcome = attempt()) != Outcome::blocked; };
    if (spin(deadline.next_check(), poll)) return status_of(outcome);

    const auto interrupt = [this]() noexcept { wake_all(); };
    const platform::StopCallback<decltype(interrupt)> on_stop(token, interrupt);
    while (outcome == Outcome::blocked) {
      if (const Status status = check_wait(); status != Status::ok) return status;
      // [sleep-or-see] It also acquires a stop request, from wake_all().
      const std::uint32_t seen = word_.fetch_or(kSleepers, std::memory_order_seq_cst) | kSleepers;
      if (outcome = attempt(); outcome != Outcome::blocked || token.stop_requested()) continue;
      platform::park_shared(word_, seen,
                            std::min(deadline.next_check(), platform::now() + kLongestSleep));
      if constexpr (kManagesContention) resumed_at().store(ticks(), std::memory_order_relaxed);
      outcome = attempt();
    }
    return status_of(outcome);
  }

 private:
  static constexpr std::uint32_t kSleepers = 1;
  static constexpr std::uint32_t kOneNotification = 2;
  static constexpr std::uint64_t kAnsweredAtOnce = 1;

  /// When this thread last resumed, on any queue; or kAnsweredAtOnce (WAKE4).
  [[nodiscard]] static platform::Atomic<std::uint64_t>& resumed_at() noexcept {
    return platform::thread_hint<EventCount>();
  }
  [[nodiscard]] static std::uint64_t ticks() noexcept {
    return static_cast<std::uint64_t>(platform::now().time_since_epoch().count());
  }

  [[nodiscard]] bool spin(platform::TimePoint deadline, FunctionRef<bool()> poll) noexcept {
    if constexpr (!kManagesContention) return false;
    if (resumed_at().load(std::memory_order_relaxed) != kAnsweredAtOnce) {
      return spinner_.spin(deadline, poll);
    }
    resumed_at().store(0, std::memory_order_relaxed);
    return spinner_.spin_through_a_wake_up(deadline, poll);
  }

  [[nodiscard]] static Status status_of(Outcome final) noexcept {
    return final == Outcome::ok ? Status::ok : Status::closed;
  }

  [[nodiscard]] bool may_have_sleepers(platform::Caller = {}) const noexcept {
    return (word_.load(std::memory_order_seq_cst) & kSleepers) != 0;  // [sleep-or-see]
  }

  SLUICE_SLOW_PATH void wake_one() noexcept {
    if constexpr (kManagesContention) {  // WAKE4
      const platform::Duration awake(ticks() - resumed_at().load(std::memory_order_relaxed));
      if (awake < SpinPlan().longest)
        resumed_at().store(kAnsweredAtOnce, std::memory_order_relaxed);
    }
    // [notified] release: a waiter that reads the new count sees what it was for.
    word_.fetch_add(kOneNotification, std::memory_order_release);
    if (!platform::unpark_shared(word_, 1)) wake_all();
  }

  SLUICE_SLOW_PATH void wake_all() noexcept {
    std::uint32_t word = word_.load(std::memory_order_relaxed);
    const auto next = [&] { return (word & ~kSleepers) + kOneNotification; };
    // [notified] release: as in wake_one().
    while (!word_.compare_exchange_weak(word, next(), std::memory_order_release,
                                        std::memory_order_relaxed)) {
    }
    platform::unpark_shared(word_, platform::kEveryone);
  }

  platform::Atomic<std::uint32_t>& word_;
  alignas(platform::kCacheLine) Spinner spinner_;
};

}  // namespace sluice::detail::shared
