#pragma once

#include <stop_token>

#include <sluice/detail/runners/operation_token.hpp>
#include <sluice/detail/util/function_ref.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// A Wait whose time has started, so that one limit covers many reads of a file. It borrows the
/// Wait's stop token or, if there is none, the thread's OperationToken.
///
/// The library touches the token only through function pointers that the constructor sets. That
/// code is compiled into the caller, whose ThreadSanitizer therefore sees what a stop orders.
class ReadWait {
 public:
  ReadWait() = default;
  explicit ReadWait(const Wait& wait) noexcept
      : deadline_(wait.deadline()),
        token_(wait.stop_token().stop_possible() ? &wait.stop_token() : OperationToken::current()),
        is_stopped_([](const std::stop_token& token) { return token.stop_requested(); }),
        with_stop_callback_([](const std::stop_token& token, Call on_stop, Call body) {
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
  /// Calls `body`, with `on_stop` registered as a stop callback meanwhile.
  void with_stop_callback(Call on_stop, Call body) const {
    can_stop() ? with_stop_callback_(*token_, on_stop, body) : body();
  }

 private:
  platform::TimePoint deadline_ = platform::kNever;
  const std::stop_token* token_ = nullptr;
  bool (*is_stopped_)(const std::stop_token&) = nullptr;
  void (*with_stop_callback_)(const std::stop_token&, Call, Call) = nullptr;
};

}  // namespace sluice::detail
