#pragma once

#include <concepts>
#include <cstddef>
#include <optional>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/deadline.hpp>
#include <sluice/detail/wait/operation.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/event.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Operations of which exactly one is to take effect, numbered in order of preference.
struct OperationSet {
  std::size_t count;
  FunctionRef<Outcome(std::size_t)> attempt;
  FunctionRef<Event&(std::size_t)> event;
};

/// Attempts each in turn until one is `ok`. It is `ended` only if all are.
[[nodiscard]] inline Outcome attempt_any(std::size_t count, auto&& attempt) {
  Outcome overall = Outcome::ended;
  for (std::size_t i = 0; i < count && overall != Outcome::ok; ++i) {
    if (const Outcome outcome = attempt(i); outcome != Outcome::ended) overall = outcome;
  }
  return overall;
}

/// Drives operations from a thread, within a Wait: it may spin, and then sleeps. One blocking call
/// has one Waiter, however often it has to wait.
///
/// Each of its calls returns `ok`, `timeout`, `stopped`, or `closed` if every operation has ended.
class Waiter {
 public:
  explicit Waiter(const Wait& wait, Wake wake = Wake::in_turn) noexcept
      : wait_(wait), wake_(wake) {}

  /// Repeats an operation whose attempt was `blocked`, until it is not or the Wait is over.
  template <Operation O>
  [[nodiscard]] Status retry(O& operation) noexcept {
    return retry(OperationSet{1, [&](std::size_t) { return operation.attempt(); },
                              [&](std::size_t) -> Event& { return operation.event(); }});
  }
  [[nodiscard]] SLUICE_SLOW_PATH Status retry(const OperationSet& operations) noexcept {
    if (is_over()) return status_of(Outcome::blocked);
    Parker& parker = Parker::of_this_thread();
    const Outcome outcome = spin(operations, parker);
    return status_of(outcome == Outcome::blocked ? sleep(operations, parker) : outcome);
  }

  /// Sleeps, without a spin, until `condition` holds.
  [[nodiscard]] Status await(Event& event, std::predicate auto condition) noexcept {
    const auto check = [&](std::size_t) { return condition() ? Outcome::ok : Outcome::blocked; };
    return status_of(
        sleep({1, check, [&](std::size_t) -> Event& { return event; }}, Parker::of_this_thread()));
  }

 private:
  /// Fixed when the call first has to wait.
  [[nodiscard]] const Deadline& deadline() noexcept;
  [[nodiscard]] SLUICE_API bool is_over() noexcept;
  [[nodiscard]] SLUICE_API Outcome spin(const OperationSet& operations, Parker& parker) noexcept;

  /// Returns `blocked` only once the Wait is over.
  [[nodiscard]] Outcome sleep(const OperationSet& operations, Parker& parker) noexcept {
    return parker.waking_on_stop(wait_.stop_token(),
                                 [&] { return sleep_and_retry(operations, parker); });
  }
  [[nodiscard]] SLUICE_API Outcome sleep_and_retry(const OperationSet& operations,
                                                   Parker& parker) noexcept;

  [[nodiscard]] Status status_of(Outcome last) const noexcept {
    if (last != Outcome::blocked) return last == Outcome::ok ? Status::ok : Status::closed;
    return wait_.stop_token().stop_requested() ? Status::stopped : Status::timeout;
  }

  const Wait& wait_;
  Wake wake_;
  std::optional<Deadline> deadline_;
};

}  // namespace sluice::detail
