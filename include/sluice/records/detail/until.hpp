#pragma once

#include <stop_token>

#include <sluice/detail/runners/operation_token.hpp>
#include <sluice/detail/util/function_ref.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// A Wait whose time has started, so that one limit covers many reads. It borrows the token,
/// or without one that of the operation which this thread is running.
///
/// The library uses the token through code that was compiled where the Until was made, so that the
/// caller's ThreadSanitizer sees what a stop orders.
class Until {
 public:
  Until() = default;
  explicit Until(const Wait& wait) noexcept
      : deadline_(wait.deadline()),
        token_(wait.stop_token().stop_possible() ? &wait.stop_token() : OperationToken::current()),
        is_stopped_([](const std::stop_token& token) { return token.stop_requested(); }),
        watch_([](const std::stop_token& token, Call on_stop, Call body) {
          const platform::StopCallback<Call> callback(token, on_stop);
          body();
        }) {}

  [[nodiscard]] platform::TimePoint deadline() const noexcept { return deadline_; }
  [[nodiscard]] bool can_stop() const noexcept { return token_ != nullptr; }

  /// `stopped` or `timeout` once the wait has ended, and `ok` before.
  [[nodiscard]] Status status() const noexcept {
    if (can_stop() && is_stopped_(*token_)) return Status::stopped;
    return platform::has_passed(deadline_) ? Status::timeout : Status::ok;
  }

  using Call = FunctionRef<void()>;
  /// Calls `body`. A stop before it has ended calls `on_stop`.
  void watch(Call on_stop, Call body) const {
    can_stop() ? watch_(*token_, on_stop, body) : body();
  }

 private:
  platform::TimePoint deadline_ = platform::kNever;
  const std::stop_token* token_ = nullptr;
  bool (*is_stopped_)(const std::stop_token&) = nullptr;
  void (*watch_)(const std::stop_token&, Call, Call) = nullptr;
};

}  // namespace sluice::detail
