#pragma once

#include <cstdint>
#include <exception>
#include <utility>

#include <sluice/detail/error/first_error.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// Decides how a queue ends, and counts the waiting pushes that a graceful close lets finish. Calls
/// that need not wait never touch it.
//
//   31               2       1         0
//  [ admitted pushes  | cancelled | closed ]
//
// G1. Nobody is admitted once `closed` is set, so from then on the count only falls.
// G2. `cancelled` is set only before the close is complete, that is, closed with a count of zero.
//     So the verdict is final by the time the core is due to be sealed.
// G3. The gate only says which Closure is due. A close takes effect when the core is shut, which
//     any thread that finds the gate closed does before it reports so. Nobody waits for the closer.
//
// [gate] Each change and each look is seq_cst. So whoever seals the core does so after every
// admitted push, whoever sees `cancelled` sees the cause, and a batch that is refused here, without
// a look at the core, cannot say `closed` after a cancel() has returned.
class CloseGate {
 public:
  /// False if the gate is closed. Otherwise the caller must leave().
  [[nodiscard]] bool admit() noexcept {
    return change([](State state) { return (state & kClosed) != 0 ? state : state + kOnePush; });
  }
  void leave() noexcept {
    change([](State state) { return state - kOnePush; });
  }

  void close() noexcept {
    change([](State state) { return state | kClosed; });
  }
  void cancel(std::exception_ptr cause) noexcept {
    cause_.offer(std::move(cause));
    change([](State state) { return state == kClosed ? state : state | kClosed | kCancelled; });
  }

  [[nodiscard]] Closure due() const noexcept {
    const State state = look();
    if ((state & kClosed) == 0) return Closure::open;
    return state == kClosed || (state & kCancelled) != 0 ? Closure::sealed : Closure::closing;
  }
  /// What a refused call reports.
  [[nodiscard]] Status verdict() const noexcept {
    return (look() & kCancelled) != 0 ? Status::cancelled : Status::closed;
  }
  [[nodiscard]] std::exception_ptr cause() const noexcept {
    return verdict() == Status::cancelled ? cause_.get() : nullptr;
  }

 private:
  using State = std::uint32_t;
  static constexpr State kClosed = 1U << 0;
  static constexpr State kCancelled = 1U << 1;
  static constexpr State kOnePush = 1U << 2;

  [[nodiscard]] State look(platform::Caller = {}) const noexcept {
    return state_.load(std::memory_order_seq_cst);  // [gate]
  }

  /// False if `transition` left the state as it was.
  bool change(State transition(State), platform::Caller = {}) noexcept {
    for (;;) {
      State state = look();
      const State next = transition(state);
      if (next == state) return false;
      if (state_.compare_exchange_strong(state, next, std::memory_order_seq_cst)) {  // [gate]
        return true;
      }
    }
  }

  platform::Atomic<State> state_{0};
  FirstError cause_;
};

}  // namespace sluice::detail
