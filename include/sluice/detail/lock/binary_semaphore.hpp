#pragma once

#include <cstdint>

#include <sluice/detail/wait/operation.hpp>
#include <sluice/detail/wait/waiter.hpp>
#include <sluice/event.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// A semaphore of one permit, which it starts without. Unlike std::binary_semaphore it takes a
/// Wait, can be closed, and may be released while the permit is there already.
class BinarySemaphore {
 public:
  /// Happens before the next acquire that succeeds. Lock-free.
  void release() noexcept {
    // [permit] seq_cst: pairs with attempt(). A waiter sees the permit or is woken.
    state_.fetch_or(kPermit, std::memory_order_seq_cst);
    changed_.notify(1);
  }

  /// Returns `ok` with the permit; otherwise `timeout`, `stopped` or `closed`.
  Status acquire(const Wait& wait = {}) noexcept {
    Acquire operation{*this};
    return try_acquire() ? Status::ok : Waiter(wait).retry(operation);
  }
  bool try_acquire() noexcept { return attempt() == Outcome::ok; }

  /// Only a hint, as it orders nothing.
  [[nodiscard]] bool has_permit() const noexcept {
    return (state_.load(std::memory_order_relaxed) & kPermit) != 0;
  }

  /// Every acquire fails from now on, those that are waiting included.
  void close() noexcept {
    state_.fetch_or(kClosed, std::memory_order_seq_cst);  // [permit]
    changed_.notify_all();
  }

 private:
  using State = std::uint32_t;
  static constexpr State kPermit = 1U << 0;
  static constexpr State kClosed = 1U << 1;

  struct Acquire {
    Outcome attempt() noexcept { return semaphore.attempt(); }
    Event& event() noexcept { return semaphore.changed_; }

    BinarySemaphore& semaphore;
  };

  Outcome attempt() noexcept {
    State state = state_.load(std::memory_order_seq_cst);  // [permit]
    // [permit] acquire: pairs with a release() that came after the load.
    if (state == kPermit && state_.compare_exchange_strong(state, 0, std::memory_order_acquire)) {
      return Outcome::ok;
    }
    return (state & kClosed) != 0 ? Outcome::ended : Outcome::blocked;
  }

  platform::Atomic<State> state_{0};
  Event changed_;
};

}  // namespace sluice::detail
