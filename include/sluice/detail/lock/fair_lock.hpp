#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <stop_token>

#include <sluice/detail/lock/waiting_line.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/detail/wait/spin_policy.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// A lock with bounded barging: any running thread may take it, which is fast, until a sleeper has
/// waited too long.
///
/// A thread that cannot get it by spinning joins a line. Only the first in line, the *front*,
/// competes for the lock; once it has run out of patience it reserves the next turn.
//
//                            2      1        0
//  [ the sleeper's parker, or 0 | reserved | held ]
//
// LOCK1. Whoever sets `held` owns the lock. The front may set it whenever it is clear; anyone else
//     only when the whole word is zero.
// LOCK2. Only the front sets `reserved`, and it clears it before it leaves the line. Unlocking
//     keeps `reserved`, so by LOCK1 the next owner is the front.
// LOCK3. A parker is stored in the word only while `held` is set, and unlock() removes it and wakes
//     it. The front sleeps only while its own parker is there.
// LOCK4. A front that takes the lock leaves the next in line asleep, since it could only wait, and
//     stores that thread's parker in the word. A front that gives up wakes the next at once.
// LOCK5. After the write that clears `held`, unlock() touches only the parker: the next owner may
//     already have destroyed the lock.
class FairLock {
 public:
  [[nodiscard]] bool try_lock() noexcept { return take(kFree); }

  /// For after try_lock() has failed. Returns `ok`, `timeout` or `stopped`.
  [[nodiscard]] Status lock_contended(const Wait& wait) noexcept {
    const Deadline deadline(wait);
    if (wait.stop_token().stop_requested()) return Status::stopped;
    if (deadline.has_passed()) return Status::timeout;
    return spin(Role::newcomer, deadline) ? Status::ok : wait_in_line(deadline, wait.stop_token());
  }

  void unlock() noexcept {
    State expected = kHeld;
    // [section] release: hands what the owner wrote to the next take().
    if (!state_.compare_exchange_strong(expected, kFree, std::memory_order_release)) [[unlikely]] {
      unlock_contended();
    }
  }

 private:
  using State = std::uintptr_t;
  static constexpr State kFree = 0;
  static constexpr State kHeld = 1U << 0;
  static constexpr State kReserved = 1U << 1;
  static constexpr State kFlags = kHeld | kReserved;
  static_assert(alignof(Parker) > kFlags);

  /// Every poll takes the lock's cache line from the owner, so a spinner polls seldom.
  static constexpr SpinPlan kSpinPlan{
      .eager_polls = 0, .least_gap = std::chrono::nanoseconds(200), .divisor = 1};

  /// How long a thread in line lets others overtake it.
  static constexpr std::chrono::microseconds kPatience{500};

  enum class Role { newcomer, front };

  [[nodiscard]] static Parker* sleeper_in(State state) noexcept {
    return std::bit_cast<Parker*>(state & ~kFlags);
  }
  /// Returns false if the word is no longer `state`.
  bool set_sleeper(Parker& parker, State state) noexcept {
    return state_.compare_exchange_strong(state, (state & kFlags) | std::bit_cast<State>(&parker),
                                          std::memory_order_relaxed);
  }

  void clear_reservation_and_sleeper() noexcept {
    state_.fetch_and(kHeld, std::memory_order_relaxed);
  }

  [[nodiscard]] bool take(State expected) noexcept {
    // [section] acquire: pairs with unlock() and unlock_contended().
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }

  [[nodiscard]] bool try_take_as(Role role) noexcept {
    const State state = state_.load(std::memory_order_relaxed);
    const bool open = role == Role::front ? (state & kHeld) == 0 : state == kFree;  // LOCK1
    return open && take(state);
  }

  [[nodiscard]] bool spin(Role role, const Deadline& deadline) noexcept {
    const auto try_take = [&] { return try_take_as(role); };
    return policy_.spin(deadline.next_check(), try_take, kSpinPlan) || try_take();
  }

  [[nodiscard]] SLUICE_SLOW_PATH Status wait_in_line(const Deadline& deadline,
                                                     const std::stop_token& token) noexcept {
    Parker& parker = Parker::of_this_thread();
    WaitingLine::Node node(parker);
    line_.join(node);
    const platform::TimePoint patient_until = platform::now() + kPatience;
    Status status = parker.sleep_until([&] { return node.is_first(); }, deadline, token);
    if (status == Status::ok) {
      status = wait_at_front(parker, patient_until, deadline, token);
      if (status != Status::ok) clear_reservation_and_sleeper();  // LOCK2
    }
    if (Parker* const next = line_.leave(node)) {
      if (status == Status::ok) {
        set_sleeper(*next, kHeld);  // LOCK4. If this fails, the new front is awake already.
      } else {
        next->wake();
      }
    }
    return status;
  }

  [[nodiscard]] Status wait_at_front(Parker& parker, platform::TimePoint patient_until,
                                     const Deadline& deadline,
                                     const std::stop_token& token) noexcept {
    const auto is_woken = [&] {
      return sleeper_in(state_.load(std::memory_order_relaxed)) != &parker;
    };
    while (!try_take_as(Role::front)) {
      if (deadline.has_passed()) return Status::timeout;
      if (platform::has_passed(patient_until)) {
        state_.fetch_or(kReserved, std::memory_order_relaxed);
      }
      if (spin(Role::front, deadline)) break;

      const State state = state_.load(std::memory_order_relaxed);
      if ((state & kHeld) == 0 || !set_sleeper(parker, state)) continue;  // LOCK3
      if (const Status status = parker.sleep_until(is_woken, deadline, token);
          status != Status::ok) {
        return status;
      }
    }
    return Status::ok;
  }

  /// Clears `held` and the sleeper in one write, and keeps `reserved`.
  SLUICE_SLOW_PATH void unlock_contended() noexcept {
    // [section] release: hands what the owner wrote to the next take().
    Parker* const sleeper = sleeper_in(state_.fetch_and(kReserved, std::memory_order_release));
    if (sleeper != nullptr) sleeper->wake();  // LOCK3, LOCK5
  }

  platform::Atomic<State> state_{kFree};
  SpinPolicy policy_;
  WaitingLine line_;
};

}  // namespace sluice::detail
