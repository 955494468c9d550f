#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/spin_policy.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// The waker of a thread, with the only word that sluice parks on. Parkers are never destroyed, so
/// a late wake-up is harmless. Past a thousand threads some share one, and wake for each other.
/// It starts as all zeros.
class alignas(64) Parker final : public Waker {
 public:
  [[nodiscard]] SLUICE_API static Parker& of_this_thread() noexcept;

  /// Returns whether the thread was parked. One that was not may be suspended.
  SLUICE_API bool wake() noexcept;

  /// As this thread's SpinPolicy says, but not at all while the thread that woke it last did so
  /// from the same processor: that one cannot be running.
  [[nodiscard]] SLUICE_API bool spin(platform::TimePoint deadline,
                                     FunctionRef<bool()> poll) noexcept;

  /// Returns whether `condition` came to hold before `deadline`. Whoever makes it hold must then
  /// call wake().
  SLUICE_API bool sleep_until(FunctionRef<bool()> condition, Deadline deadline = {}) noexcept;

  /// Likewise, with `ok` if it came to hold, and otherwise `timeout` or `stopped`.
  Status sleep_until(FunctionRef<bool()> condition, Deadline deadline,
                     const std::stop_token& token) noexcept;

 private:
  platform::Atomic<std::uint32_t> wakes_{0};
  platform::Atomic<std::uint32_t> wakers_processor_{platform::kUnknownProcessor};
  SpinPolicy policy_;
};

/// While it lives, a stop wakes the parker. It is used in headers only, since a program's
/// ThreadSanitizer must see both the registration and the request.
class WakeOnStopRequest {
 public:
  WakeOnStopRequest(Parker& parker, const std::stop_token& token) noexcept {
    if (token.stop_possible()) callback_.emplace(token, Callback{&parker});
  }

 private:
  struct Callback {
    void operator()() const noexcept { parker->wake(); }
    Parker* parker;
  };

  std::optional<platform::StopCallback<Callback>> callback_;
};

inline Status Parker::sleep_until(FunctionRef<bool()> condition, Deadline deadline,
                                  const std::stop_token& token) noexcept {
  const WakeOnStopRequest on_stop(*this, token);
  bool holds = false;
  const auto is_over = [&] { return (holds = condition()) || token.stop_requested(); };
  if (!sleep_until(is_over, deadline)) return Status::timeout;
  return holds ? Status::ok : Status::stopped;
}

}  // namespace sluice::detail
