#pragma once

#include <chrono>
#include <cstdint>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/spin_policy.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail::shared {

/// Spins before a sleep, as a SpinPolicy says. It has the exception that a Parker has (PARK2),
/// judged from one side, since the other's parker is in another process: when a thread wakes a
/// sleeper just after it resumed itself, its next spin outlasts a wake-up.
class Spinner {
 public:
  static void note_resumption() noexcept {
    if constexpr (kManagesContention) history().store(ticks(), std::memory_order_relaxed);
  }
  static void note_waking() noexcept {
    if constexpr (kManagesContention) {
      const platform::Duration awake(ticks() - history().load(std::memory_order_relaxed));
      if (awake < SpinPlan().longest) history().store(kAnsweredAtOnce, std::memory_order_relaxed);
    }
  }

  /// Returns whether `poll` came true.
  [[nodiscard]] bool spin(platform::TimePoint deadline, FunctionRef<bool()> poll) noexcept {
    if constexpr (!kManagesContention) return false;
    if (history().load(std::memory_order_relaxed) != kAnsweredAtOnce) {
      return policy_.spin(deadline, poll);
    }
    history().store(0, std::memory_order_relaxed);
    const bool paid = long_policy_.spin(deadline, poll, {.longest = kLongSpin});
    if (paid) policy_.forgive();
    return paid;
  }

 private:
  static constexpr std::uint64_t kAnsweredAtOnce = 1;
  static constexpr std::chrono::microseconds kLongSpin{200};

  /// When this thread last resumed, on any queue; or kAnsweredAtOnce.
  [[nodiscard]] static platform::Atomic<std::uint64_t>& history() noexcept {
    return platform::thread_hint<Spinner>();
  }
  [[nodiscard]] static std::uint64_t ticks() noexcept {
    return static_cast<std::uint64_t>(platform::now().time_since_epoch().count());
  }

  SpinPolicy policy_;
  SpinPolicy long_policy_;
};

}  // namespace sluice::detail::shared
