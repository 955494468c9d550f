#pragma once

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// How far a core has been shut. It only ever moves forward.
enum class Closure {
  open,
  closing,  ///< Only pushes that were already waiting get in.
  sealed,   ///< Nothing gets in.
};

/// Whether a push was already waiting when the queue began to close.
enum class Pusher { fresh, admitted };

[[nodiscard]] constexpr bool admits(Closure closure, Pusher pusher) noexcept {
  return pusher == Pusher::fresh ? closure == Closure::open : closure != Closure::sealed;
}

/// A core's Closure, where every push can read it at the cost of one load. It turns later pushes
/// away. To settle those in flight, the core seals its own order first.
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

  /// Wait-free, as it can be beaten only twice.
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
