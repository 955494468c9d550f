#pragma once

#include <chrono>
#include <stop_token>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice {

/// How long a call may block: for ever by default, or until a timeout, a deadline or a stop token.
///
///     queue.pop(10ms);   queue.pop(deadline);   queue.pop(token);   queue.pop({10ms, token});
///
/// A timeout starts when the call first has to wait. Times saturate: zero, negative and past ones
/// mean "try once", and those too large to represent mean "for ever".
class Wait {
 public:
  Wait() noexcept = default;

  Wait(std::stop_token token) noexcept : token_(std::move(token)) {}

  template <class Rep, class Period>
  Wait(std::chrono::duration<Rep, Period> timeout, std::stop_token token = {}) noexcept
      : limit_(saturate(timeout)), origin_(Origin::call), token_(std::move(token)) {}

  template <class Duration>
  Wait(std::chrono::time_point<platform::TimePoint::clock, Duration> deadline,
       std::stop_token token = {}) noexcept
      : limit_(saturate(deadline.time_since_epoch())), token_(std::move(token)) {}

  /// When a wait that starts now ends; `time_point::max()` if it never does.
  [[nodiscard]] platform::TimePoint deadline() const noexcept {
    if (origin_ == Origin::epoch || limit_ == platform::Duration::zero()) {
      return platform::TimePoint(limit_);
    }
    const platform::TimePoint start = platform::now();
    return limit_ < platform::kNever - start ? start + limit_ : platform::kNever;
  }

  [[nodiscard]] const std::stop_token& stop_token() const noexcept { return token_; }

 private:
  enum class Origin { epoch, call };

  template <class Rep, class Period>
  static platform::Duration saturate(std::chrono::duration<Rep, Period> time) noexcept {
    // Compared in floating point, where no unit overflows. NaN counts as zero.
    using Wide = std::chrono::duration<long double, platform::Duration::period>;
    const Wide wide = time;
    if (!(wide.count() > 0)) return platform::Duration::zero();
    if (wide >= Wide(platform::Duration::max())) return platform::Duration::max();
    return std::chrono::ceil<platform::Duration>(wide);
  }

  platform::Duration limit_ = platform::Duration::max();
  Origin origin_ = Origin::epoch;
  std::stop_token token_;
};

}  // namespace sluice
