#pragma once

#include <bit>
#include <chrono>
#include <concepts>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice {

namespace detail {
class Deadline;
}

/// How long a call may block: for ever by default, or until a timeout, a deadline or a stop token.
///
///     queue.pop(10ms);   queue.pop(deadline);   queue.pop(token);   queue.pop({10ms, token});
///
/// A timeout starts when the call first has to wait. Times saturate: zero, negative and past ones
/// mean "try once", and those too large to represent mean "for ever".
class Wait {
 public:
  /// Waits for ever.
  Wait() noexcept = default;

  /// Waits until a stop is requested through `token`. The call then returns `stopped`.
  Wait(std::stop_token token) noexcept : token_(std::move(token)) {}

  /// Waits for at most `timeout`, or until a stop is requested through `token`.
  template <class Rep, class Period>
  Wait(std::chrono::duration<Rep, Period> timeout, std::stop_token token = {}) noexcept
      : ticks_(-saturate(timeout).count()), token_(std::move(token)) {}

  /// Waits until `deadline`, or until a stop is requested through `token`. The deadline may be on
  /// any clock. The call times out only once that clock has reached it, and notices within a second
  /// if the clock is set forward.
  template <class Clock, class Duration>
  Wait(std::chrono::time_point<Clock, Duration> deadline, std::stop_token token = {}) noexcept
      : token_(std::move(token)) {
    if constexpr (std::same_as<Clock, platform::TimePoint::clock>) {
      ticks_ = saturate(deadline.time_since_epoch()).count();
    } else {
      using Rep = std::conditional_t<std::signed_integral<typename Duration::rep>, Ticks, double>;
      using Stored = std::chrono::duration<Rep, typename Duration::period>;
      ticks_ = std::bit_cast<Ticks>(static_cast<Rep>(deadline.time_since_epoch().count()));
      time_left_ = [](Ticks ticks) noexcept {
        return saturate(Wide(Stored(std::bit_cast<Rep>(ticks))) -
                        Wide(Clock::now().time_since_epoch()));
      };
    }
  }

  /// The time on `std::chrono::steady_clock` at which a wait that starts now ends. It is
  /// `time_point::max()` if the wait never ends. A deadline on another clock is converted as the
  /// two clocks stand now.
  [[nodiscard]] platform::TimePoint deadline() const noexcept {
    if (time_left_ != nullptr) return from_now(time_left_(ticks_));
    return ticks_ < 0 ? from_now(platform::Duration(-ticks_))
                      : platform::TimePoint(platform::Duration(ticks_));
  }

  /// A copy whose timeout starts now, so that several calls can share one time limit.
  [[nodiscard]] Wait started() const noexcept {
    Wait started = *this;
    if (time_left_ == nullptr) started.ticks_ = deadline().time_since_epoch().count();
    return started;
  }

  /// A copy with the same time limit, and with `token` as its stop token.
  [[nodiscard]] Wait with_token(std::stop_token token) const noexcept {
    Wait other = *this;
    other.token_ = std::move(token);
    return other;
  }

  /// The token that ends the wait. If none was given, it can never fire.
  [[nodiscard]] const std::stop_token& stop_token() const noexcept { return token_; }

 private:
  friend detail::Deadline;
  using Ticks = platform::Duration::rep;
  using TimeLeft = platform::Duration (*)(Ticks) noexcept;
  /// In floating point, no unit overflows.
  using Wide = std::chrono::duration<long double, platform::Duration::period>;

  /// NaN counts as zero.
  static platform::Duration saturate(Wide time) noexcept {
    if (!(time.count() > 0)) return platform::Duration::zero();
    if (time.count() >= static_cast<long double>(kForever)) return platform::Duration::max();
    const auto whole = static_cast<Ticks>(time.count());
    return platform::Duration(static_cast<long double>(whole) < time.count() ? whole + 1 : whole);
  }

  static platform::TimePoint from_now(platform::Duration time) noexcept {
    const platform::TimePoint now = platform::now();
    return time < platform::kNever - now ? now + time : platform::kNever;
  }

  static constexpr Ticks kForever = platform::Duration::max().count();

  // With `time_left_`: a deadline on another clock, in that clock's own units. Without it: a steady
  // deadline, or if negative, a timeout.
  Ticks ticks_ = kForever;
  TimeLeft time_left_ = nullptr;
  std::stop_token token_;
};

}  // namespace sluice
