#pragma once

#include <cstdint>

#include <sluice/detail/lock/waiting_line.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// A lock that any running thread may take, which is fast, until a sleeper has waited too long.
///
/// A thread that cannot get it by spinning joins a line. Only the first in line, the *front*,
/// competes for the lock; once it has run out of patience it reserves the next turn.
//
//        3           2          1        0
//  [ successor | sleeping | reserved | held ]
//
// L1. Whoever sets `held` owns the lock. The front may set it whenever it is clear; anyone else
//     only when the whole word is zero.
// L2. Only the front sets `reserved` and `sleeping`, and it clears both before it leaves the line.
//     Unlocking keeps `reserved`, so by L1 the next owner is the front.
// L3. The front sleeps on this word only while `held` and `sleeping` are set. Any other thread
//     that clears `sleeping` then wakes it.
// L4. A front that takes the lock leaves the next in line asleep, since it could only wait, and
//     sets `successor` to wake it on unlocking. A front that gives up wakes the next at once.
// L5. After the write that clears `held`, unlock() uses addresses alone: the next owner may
//     already have destroyed the lock.
class SLUICE_API FairLock {
 public:
  [[nodiscard]] bool try_lock() noexcept { return take(kFree); }

  /// For after try_lock() has failed. Returns `ok`, `timeout` or `stopped`.
  [[nodiscard]] Status lock_contended(const Wait& wait) noexcept;

  void unlock() noexcept {
    std::uint32_t expected = kHeld;
    // [section] release: hands what the owner wrote to the next take().
    if (!state_.compare_exchange_strong(expected, kFree, std::memory_order_release)) [[unlikely]] {
      unlock_contended();
    }
  }

 private:
  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kHeld = 1U << 0;
  static constexpr std::uint32_t kReserved = 1U << 1;
  static constexpr std::uint32_t kSleeping = 1U << 2;
  static constexpr std::uint32_t kSuccessor = 1U << 3;

  enum class Rank { newcomer, front };
  using Spot = WaitingLine::Spot;

  [[nodiscard]] bool take(std::uint32_t expected) noexcept {
    // [section] acquire: pairs with unlock() and unlock_contended().
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }

  [[nodiscard]] bool take_if_open(Rank rank) noexcept;
  [[nodiscard]] bool spin(Rank rank) noexcept;
  [[nodiscard]] Status wait_in_line(Spot& spot, platform::TimePoint deadline) noexcept;
  [[nodiscard]] Status wait_at_front(Spot& spot, platform::TimePoint deadline,
                                     platform::TimePoint patient_until) noexcept;
  void interrupt(Spot& spot) noexcept;
  void unlock_contended() noexcept;

  platform::Atomic<std::uint32_t> state_{kFree};
  platform::Atomic<std::uint32_t> spin_rounds_{1};  // A hint; races on it are harmless.
  platform::Plain<WaitingLine::Bell*> successor_;   // The owner's alone.
  WaitingLine line_;
};

}  // namespace sluice::detail
