#pragma once

#include <cstdint>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A lock that serves strictly in order of arrival, for guarding a few instructions at a time.
/// Arriving takes one step that cannot fail, so nobody starves. It serves 65,535 threads at once.
//
//   31             16 15                     0
//  [ serving, wraps  | holder plus waiters    ]
//
// T1. An arrival's ticket is `serving` plus the number of threads already there.
// T2. Both counts share the word that waiters sleep on, so an unlock either counts a waiter, and
//     wakes it, or comes before its arrival.
class TicketLock {
 public:
  void lock() noexcept {
    const std::uint32_t found = state_.fetch_add(kOnePresent, std::memory_order_relaxed);
    const auto ticket = static_cast<std::uint16_t>(serving(found) + present(found));
    while (true) {
      // [ticket] acquire: pairs with unlock(); sees what the last holder wrote.
      const std::uint32_t state = state_.load(std::memory_order_acquire);
      if (serving(state) == ticket) return;
      platform::park(state_, state);
    }
  }

  void unlock() noexcept {
    // [ticket] release: pairs with the load in lock().
    const std::uint32_t state =
        state_.fetch_add(kOneServed - kOnePresent, std::memory_order_release);
    if (present(state) > 1) platform::unpark(&state_, platform::kEveryone);
  }

 private:
  static constexpr std::uint32_t kOnePresent = 1;
  static constexpr std::uint32_t kOneServed = 1U << 16;

  static std::uint32_t serving(std::uint32_t state) noexcept { return state / kOneServed; }
  static std::uint32_t present(std::uint32_t state) noexcept { return state % kOneServed; }

  platform::Atomic<std::uint32_t> state_{0};
};

}  // namespace sluice::detail
