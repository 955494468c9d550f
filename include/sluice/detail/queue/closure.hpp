#pragma once

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// How far a core has been shut. It only ever moves forward.
enum class Closure {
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
[[nodiscard]] constexpr bool admits(Closure closure, Pusher pusher) noexcept {
  return outlasts_close(pusher) ? closure != Closure::sealed : closure == Closure::open;
}

/// A core's Closure, where every push can read it at the cost of one load. It refuses only
/// pushes that begin later. The core decides the fate of those in flight by sealing its ring first.
//
// [closure] seq_cst: a close that has returned refuses every later push, and a waiting push sees it
// or is woken.
class ClosureFlag {
 public:
  [[nodiscard]] Closure get(platform::Caller = {}) const noexcept {
    return closure_.load(std::memory_order_seq_cst);  // [closure]
  }
  [[nodiscard]] bool admits(Pusher pusher, platform::Caller = {}) const noexcept {
    return detail::admits(closure_.load(std::memory_order_seq_cst), pusher);  // [closure]
  }

  /// Wait-free: the value changes only twice, so the CAS fails twice at most.
  void advance_to(Closure closure) noexcept {
    for (Closure found = Closure::open; found < closure;) {
      if (closure_.compare_exchange_strong(found, closure,
                                           std::memory_order_seq_cst)) {  // [closure]
        return;
      }
    }
  }

 private:
  platform::Atomic<Closure> closure_{Closure::open};
};

}  // namespace sluice::detail
