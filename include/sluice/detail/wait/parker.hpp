#pragma once

#include <cstdint>
#include <stop_token>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/deadline.hpp>
#include <sluice/detail/wait/spin_policy.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// The waker of a thread, with the futex word that the thread sleeps on. Parkers are never
/// destroyed, so a late wake-up is harmless. Past a thousand threads some share one, and get
/// spurious wake-ups. It starts as all zeros.
//
// It also decides whether its thread spins first: as a SpinPolicy says, with two exceptions.
//
// PARK1. A thread that was last woken from its own processor does not spin. The other side cannot
//     be running meanwhile.
// PARK2. Two threads that answer each other at once can still both fall asleep. If a wake-up takes
//     longer than a spin, they would then sleep in turn for ever. So if A wakes B, and B wakes A
//     just after it resumes, A's next spin is long enough to outlast a wake-up.
class alignas(64) Parker final : public Waker {
 public:
  [[nodiscard]] SLUICE_API static Parker& of_this_thread() noexcept;

  /// Returns whether the thread was parked. One that was not may be suspended.
  SLUICE_API bool wake() noexcept;

  /// Spins if that is likely to pay, and returns whether `poll` came true.
  [[nodiscard]] SLUICE_API bool spin(platform::TimePoint deadline, FunctionRef<bool()> poll,
                                     SpinPlan plan = {}) noexcept;

  /// Returns whether `condition` came to hold before `deadline`. Whoever makes it hold must then
  /// call wake().
  SLUICE_API bool sleep_until(FunctionRef<bool()> condition, Deadline deadline = {}) noexcept;

  /// Returns `sleep()`, during which a stop wakes this parker. It is for use in headers only, since
  /// a program's ThreadSanitizer must see both the registration and the request.
  auto waking_on_stop(const std::stop_token& token, auto sleep) noexcept {
    if (!token.stop_possible()) return sleep();
    const platform::StopCallback<WakeUp> on_stop(token, WakeUp{this});
    return sleep();
  }

  /// As sleep_until(). Returns `ok` if `condition` came to hold, or else `timeout` or `stopped`.
  Status sleep_until(FunctionRef<bool()> condition, Deadline deadline,
                     const std::stop_token& token) noexcept {
    bool holds = false;
    const auto is_over = [&] { return (holds = condition()) || token.stop_requested(); };
    if (!waking_on_stop(token, [&] { return sleep_until(is_over, deadline); })) {
      return Status::timeout;
    }
    return holds ? Status::ok : Status::stopped;
  }

 private:
  struct WakeUp {
    void operator()() const noexcept { parker->wake(); }
    Parker* parker;
  };

  void note_waker(const Parker& waker) noexcept;

  platform::Atomic<std::uint32_t> wakes_{0};

  // Only speed depends on these.
  platform::Atomic<std::uint32_t> wakers_processor_{platform::kUnknownProcessor};
  platform::Atomic<const Parker*> woken_by_{nullptr};
  platform::Atomic<platform::Duration::rep> resumed_at_{0};
  platform::Atomic<bool> was_answered_at_once_{false};
  Spinner spinner_;
};

}  // namespace sluice::detail
