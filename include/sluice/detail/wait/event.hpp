#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <sluice/detail/wait/seats.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Lets any waker wait until a condition on other atomics may hold. Every call is lock-free.
///
///     waiter                              notifier
///     Seat* seat = event.enlist(waker);   make the condition true, by a seq_cst write
///     check, by seq_cst loads             event.notify(1);
///     if not, wait to be woken
///     event.leave(seat);
///
/// [sleep-or-see] Both sides write and then read in the one seq_cst order, so either the check sees
/// the write or notify() sees the seat. While nobody waits, that is one load of an unwritten line.
//
//   63      62            32 31             0
//  [ unaided | woken always | woken in turn ]     how many are listed, or about to be
//
// E1. notify(n) calls n of those who wait in turn. Each must then leave and check, in that order,
//     or else pass the call on. So a wake-up is used up only along with what it was for.
// E2. One who may check and take nothing, although something is there, is woken always instead.
// E3. Where the waiter pays for both fences, the write and the check need only release and acquire.
//     `unaided` is set for good if the system cannot make every thread fence. Both sides do then.
class Event {
 public:
  enum class Wake { in_turn, always };
  enum class Fencing { by_each_side, by_the_waiter };

  explicit Event(Fencing fencing = Fencing::by_each_side) noexcept
      : fencing_(fencing),
        state_(fencing == Fencing::by_each_side || platform::can_fence_all_threads() ? 0
                                                                                     : kUnaided) {}

  // Notifying.

  /// Wakes `count` of those who wait in turn, or as many as there are, and all the others.
  SLUICE_FAST_PATH void notify(std::size_t count, platform::Caller = {}) noexcept {
    if (state_.load(std::memory_order_seq_cst) != 0) [[unlikely]]  // [sleep-or-see]
      wake(count);
  }
  void notify_all() noexcept { notify(std::numeric_limits<std::size_t>::max()); }

  /// As notify(), after a write that was not seq_cst. Only where the waiter fences (E3).
  SLUICE_FAST_PATH void notify_lightly(std::size_t count) noexcept {
    platform::compiler_fence();
    if (state_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      platform::fence();
      notify(count);
    }
  }

  // Waiting.

  /// Null if there is no memory for a seat. The waiter must then look again unasked.
  [[nodiscard]] Seat* enlist(Waker& waker, Wake wake = Wake::in_turn) noexcept {
    // Counted first, so that a count never lacks a listed seat.
    const State state = state_.fetch_add(one(wake), std::memory_order_seq_cst);  // [sleep-or-see]
    Seat* const seat = seats(wake).take(waker);
    if (seat == nullptr) uncount(wake);
    if (fencing_ == Fencing::by_the_waiter) {
      (state & kUnaided) != 0 ? platform::fence() : platform::fence_all_threads();
    }
    return seat;
  }

  /// Returns whether the seat had been called, which the waiter must then act on (E1).
  [[nodiscard]] bool leave(Seat* seat, Wake wake = Wake::in_turn) noexcept {
    if (seat == nullptr) return false;
    const Seat::Visit visit = seat->leave();
    if (visit.delisted) uncount(wake);
    return visit.called && wake == Wake::in_turn;
  }
  void pass_on() noexcept { notify(1); }
  /// Leaves without a check to follow.
  void abandon(Seat* seat, Wake wake = Wake::in_turn) noexcept {
    if (leave(seat, wake)) pass_on();
  }

  /// A glimpse, for diagnosis: it orders nothing.
  [[nodiscard]] bool has_waiters() const noexcept {
    return (state_.load(std::memory_order_relaxed) & ~kUnaided) != 0;
  }

 private:
  using State = std::uint64_t;
  static constexpr State kUnaided = State{1} << 63;

  [[nodiscard]] static constexpr State one(Wake wake) noexcept {
    return wake == Wake::in_turn ? 1 : State{1} << 32;
  }
  [[nodiscard]] Seats& seats(Wake wake) noexcept {
    return wake == Wake::in_turn ? in_turn_ : always_;
  }
  /// No older than what notify() has just seen, which is enough.
  [[nodiscard]] bool any_listed(Wake wake) const noexcept {
    const State state = state_.load(std::memory_order_relaxed);
    return (state & (one(wake) * 0x7fff'ffff)) != 0;
  }
  void uncount(Wake wake) noexcept { state_.fetch_sub(one(wake), std::memory_order_relaxed); }

  SLUICE_SLOW_PATH void wake(std::size_t count) noexcept {
    call(Wake::in_turn, count);
    call(Wake::always, std::numeric_limits<std::size_t>::max());
  }

  void call(Wake wake, std::size_t count) noexcept {
    if (count == 0 || !any_listed(wake)) return;
    seats(wake).call_round([&](Seat& seat) {
      const Seat::Visit visit = seat.call();
      if (visit.delisted) uncount(wake);
      if (!visit.called && !visit.delisted) return Seats::Step::pass;
      const bool enough = visit.called && --count == 0;
      return enough || !any_listed(wake) ? Seats::Step::stop : Seats::Step::go_on;
    });
  }

  Fencing fencing_;
  platform::Atomic<State> state_;
  Seats in_turn_;
  Seats always_;
};

}  // namespace sluice::detail
