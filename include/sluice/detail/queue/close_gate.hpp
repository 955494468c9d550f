#pragma once

#include <cstdint>
#include <exception>
#include <utility>

#include <sluice/detail/error/first_error.hpp>
#include <sluice/detail/queue/close_state.hpp>
#include <sluice/platform/asymmetric_fence.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// Decides how a queue ends, and counts the pushes that a graceful close lets finish: those that
/// wait, batches and reservations. The fast paths of push and pop never touch it.
//
//   63   36 35      6       5             4            3        2         1         0
//  [ moves | admitted | sole inside | sole fences | announced | sole | cancelled | closed ]
//
// GATE1. Nobody is admitted once `closed` is set, so from then on that count only falls.
// GATE2. `cancelled` is set only before the close is complete, that is, closed with nobody inside.
//     So end_status() is final by the time the core is due to be sealed.
// GATE3. The gate only says which CloseState is due. A close takes effect when the core is shut.
//     Any thread that finds the gate closed shuts it before reporting so: nobody awaits the closer.
// GATE4. A move that cannot be undone must not be refused, so even a cancel lets it finish.
// GATE5. Once `sole` is set, an SpscQueue's producer enters and leaves by a plain store, and then
//     reads this word. A closer announces itself, makes a heavy fence, and closes with what it then
//     reads. A producer that sees the announcement closes too, and learns from the first CAS if it
//     is inside. `sole fences` is set from the start if the fence is symmetric.
//
// [gate] Each change and each look is seq_cst. So whoever seals the core does so after every
// admitted push, whoever sees `cancelled` sees the cause, and a batch that is refused here, without
// a look at the core, cannot say `closed` after a cancel() has returned.
class CloseGate {
 public:
  /// False if the gate is closed. Otherwise the caller must leave().
  [[nodiscard]] bool admit() noexcept {
    return change([](State state) { return has(state, kClosed) ? state : state + kOneAdmitted; });
  }
  /// Each way of leaving returns true if a close has begun, which the caller must then carry on.
  [[nodiscard]] bool leave() noexcept { return subtract(kOneAdmitted); }

  /// As admit(), but with no read-modify-write while the queue is open (GATE5).
  [[nodiscard]] SLUICE_FAST_PATH bool admit_sole() noexcept {
    sole_is_inside_.store(true, std::memory_order_relaxed);
    return is_open_to_sole() || admit_sole_slowly();
  }
  [[nodiscard]] SLUICE_FAST_PATH bool leave_sole() noexcept {
    // [sole-left] release: a close that finds us gone seals the core after our push.
    sole_is_inside_.store(false, std::memory_order_release);
    return !is_open_to_sole() && leave_sole_slowly();
  }

  /// False if the gate refuses this pusher. Otherwise the caller must end_move() (GATE4).
  [[nodiscard]] bool begin_move(Pusher pusher) noexcept {
    return change([=](State state) { return refuses(state, pusher) ? state : state + kOneMove; });
  }
  [[nodiscard]] bool end_move() noexcept { return subtract(kOneMove); }
  [[nodiscard]] bool refuses(Pusher pusher) const noexcept { return refuses(look(), pusher); }

  void close() noexcept {
    change([](State state) { return state | (has(state, kSole) ? kAnnounced : kClosed); });
    if (has(look(), kClosed)) return;
    fence_.heavy();
    const bool inside = sole_is_inside_.load(std::memory_order_acquire);  // [sole-left]
    change([=](State state) {
      return has(state, kClosed) ? state : state | kClosed | (inside ? kSoleInside : 0);
    });
  }
  void cancel(std::exception_ptr cause) noexcept {
    cause_.offer(std::move(cause));
    change([](State state) { return is_complete(state) ? state : state | kClosed | kCancelled; });
  }

  [[nodiscard]] CloseState due() const noexcept {
    const State state = look();
    if (!has(state, kClosed)) return CloseState::open;
    const bool is_over = has(state, kCancelled) ? !has_moves(state) : is_complete(state);
    return is_over ? CloseState::sealed : CloseState::closing;
  }
  /// What a refused call reports.
  [[nodiscard]] Status end_status() const noexcept {
    return has(look(), kCancelled) ? Status::cancelled : Status::closed;
  }
  [[nodiscard]] std::exception_ptr cause() const noexcept {
    return end_status() == Status::cancelled ? cause_.get() : nullptr;
  }

 private:
  using State = std::uint64_t;
  static constexpr State kClosed = 1U << 0;
  static constexpr State kCancelled = 1U << 1;
  static constexpr State kSole = 1U << 2;
  static constexpr State kAnnounced = 1U << 3;
  static constexpr State kSoleFences = 1U << 4;
  static constexpr State kSoleInside = 1U << 5;
  static constexpr State kOneAdmitted = 1U << 6;
  static constexpr State kOneMove = State{1} << 36;

  [[nodiscard]] static bool has(State state, State flags) noexcept { return (state & flags) != 0; }
  // The counts are the highest bits, so one comparison asks whether all from there up are zero.
  [[nodiscard]] static bool has_moves(State state) noexcept { return state >= kOneMove; }
  [[nodiscard]] static bool has_anyone_inside(State state) noexcept { return state >= kSoleInside; }
  [[nodiscard]] static bool is_complete(State state) noexcept {
    return has(state, kClosed) && !has_anyone_inside(state);
  }
  [[nodiscard]] static bool refuses(State state, Pusher pusher) noexcept {
    return has(state, outlasts_close(pusher) ? kCancelled : kClosed);
  }

  [[nodiscard]] SLUICE_FAST_PATH bool is_sole_without(State flags) const noexcept {
    return (state_.load(std::memory_order_relaxed) & (kSole | flags)) == kSole;
  }
  [[nodiscard]] SLUICE_FAST_PATH bool is_open_to_sole() const noexcept {
    platform::compiler_fence();
    return is_sole_without(kAnnounced | kClosed | kSoleFences);
  }
  [[nodiscard]] bool is_open_after_fence() const noexcept {
    platform::fence();
    return is_sole_without(kAnnounced | kClosed);
  }
  [[nodiscard]] SLUICE_SLOW_PATH bool admit_sole_slowly() noexcept {
    if (is_open_after_fence()) return true;
    const bool is_first =
        change([](State state) { return has(state, kSole | kClosed) ? state : state | kSole; });
    if (is_first) return true;
    change([](State state) { return state | kClosed; });
    return has(look(), kSoleInside);
  }
  [[nodiscard]] SLUICE_SLOW_PATH bool leave_sole_slowly() noexcept {
    if (is_open_after_fence()) return false;
    change([](State state) { return (state | kClosed) & ~kSoleInside; });
    return true;
  }

  [[nodiscard]] State look(platform::Caller = {}) const noexcept {
    return state_.load(std::memory_order_seq_cst);  // [gate]
  }

  [[nodiscard]] bool subtract(State one) noexcept {
    return has(state_.fetch_sub(one, std::memory_order_seq_cst), kClosed);  // [gate]
  }

  /// False if `transition` left the state as it was.
  bool change(auto transition, platform::Caller = {}) noexcept {
    for (;;) {
      State state = look();
      const State next = transition(state);
      if (next == state) return false;
      if (state_.compare_exchange_strong(state, next, std::memory_order_seq_cst)) {  // [gate]
        return true;
      }
    }
  }

  platform::AsymmetricFence fence_ = platform::AsymmetricFence::if_available();
  platform::Atomic<bool> sole_is_inside_{false};
  platform::Atomic<State> state_{fence_.is_symmetric() ? kSoleFences : 0};
  FirstError cause_;
};

}  // namespace sluice::detail
