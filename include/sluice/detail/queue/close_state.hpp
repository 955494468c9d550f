#pragma once

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// How far a core has been shut. It only ever moves forward.
enum class CloseState {
  open,
  closing,  ///< Only pushes that were already waiting get in.
  sealed,   ///< Nothing gets in.
};

/// On what terms a push gets in.
enum class Pusher {
  fresh,        ///< While the queue is open, and has room.
  admitted,     ///< It was already waiting, so also while the queue is closing.
  overwriting,  ///< As `fresh`, but beyond the capacity too.
  reserved,     ///< As `admitted`, but beyond the capacity too.
};

[[nodiscard]] constexpr bool outlasts_close(Pusher pusher) noexcept {
  return pusher == Pusher::admitted || pusher == Pusher::reserved;
}
[[nodiscard]] constexpr bool may_overfill(Pusher pusher) noexcept {
  return pusher == Pusher::overwriting || pusher == Pusher::reserved;
}
[[nodiscard]] constexpr bool admits(CloseState close_state, Pusher pusher) noexcept {
  return outlasts_close(pusher) ? close_state != CloseState::sealed
                                : close_state == CloseState::open;
}

/// A core's CloseState, where every push can read it at the cost of one load. It refuses only
/// pushes that begin later. The core decides the fate of those in flight by sealing its ring first.
//
// [close-state] seq_cst: a close that has returned refuses every later push, and a waiting push
// sees it or is woken.
class AtomicCloseState {
 public:
  [[nodiscard]] CloseState get(platform::Caller = {}) const noexcept {
    return close_state_.load(std::memory_order_seq_cst);  // [close-state]
  }
  [[nodiscard]] bool admits(Pusher pusher, platform::Caller = {}) const noexcept {
    return detail::admits(close_state_.load(std::memory_order_seq_cst), pusher);  // [close-state]
  }

  /// Wait-free: the value changes only twice, so the CAS fails twice at most.
  void advance_to(CloseState close_state) noexcept {
    for (CloseState found = CloseState::open; found < close_state;) {
      if (close_state_.compare_exchange_strong(found, close_state,
                                               std::memory_order_seq_cst)) {  // [close-state]
        return;
      }
    }
  }

 private:
  platform::Atomic<CloseState> close_state_{CloseState::open};
};

}  // namespace sluice::detail
