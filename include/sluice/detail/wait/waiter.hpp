#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <optional>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/detail/wait/event.hpp>
#include <sluice/detail/wait/operation.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Operations of which one is wanted, numbered in order of preference.
struct Choices {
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

/// Drives operations from a thread, within a Wait: it spins, then sleeps. One blocking call has one
/// Waiter, however often it has to wait.
///
/// Each of its calls returns `ok`, `timeout`, `stopped`, or `closed` if every operation has ended.
class Waiter {
 public:
  explicit Waiter(const Wait& wait, Event::Wake wake = Event::Wake::in_turn) noexcept
      : wait_(wait), wake_(wake) {}

  /// For after an attempt that was `blocked`.
  template <Operation O>
  [[nodiscard]] Status retry(O& operation) noexcept {
    return retry(Choices{1, [&](std::size_t) { return operation.attempt(); },
                         [&](std::size_t) -> Event& { return operation.event(); }});
  }
  [[nodiscard]] SLUICE_SLOW_PATH Status retry(const Choices& choices) noexcept {
    if (const Status status = permission(); status != Status::ok) return status;
    if constexpr (kManagesContention) {
      // Every look takes a cache line from the other side, so they thin out as the wait goes on.
      const platform::TimePoint start = platform::now();
      for (platform::TimePoint now = start; now - start < kSpin && now < *deadline_;) {
        now = idle_until(now + (now - start) / 8);
        const Outcome outcome = attempt_any(choices.count, choices.attempt);
        if (outcome != Outcome::blocked) return status_of(outcome);
      }
    }
    return sleep(choices);
  }

  /// Without spinning, until `condition` holds.
  [[nodiscard]] Status await(Event& event, std::predicate auto condition) noexcept {
    return sleep({1, [&](std::size_t) { return condition() ? Outcome::ok : Outcome::blocked; },
                  [&](std::size_t) -> Event& { return event; }});
  }

 private:
  /// About as long as it takes to fall asleep and be woken.
  static constexpr platform::Duration kSpin = std::chrono::microseconds(20);
  /// Nobody will call a waiter for which there was no seat, so it looks again after this long.
  static constexpr std::chrono::milliseconds kNapWithoutSeat{1};

  /// The seats of one sleep, in the order of their choices.
  struct Row {
    Seat* first = nullptr;
    Seat* last = nullptr;
    bool complete = true;  ///< No seat was refused for want of memory.

    void add(Seat* seat, std::size_t choice) noexcept {
      if (seat == nullptr) return void(complete = false);
      seat->notes.write() = {nullptr, choice};
      (last == nullptr ? first : last->notes.write().next) = seat;
      last = seat;
    }
    [[nodiscard]] bool any_called() const noexcept {
      const Seat* seat = first;
      while (seat != nullptr && !seat->is_called()) seat = seat->notes.read().next;
      return seat != nullptr;
    }
  };

  [[nodiscard]] static Status status_of(Outcome final) noexcept {
    return final == Outcome::ok ? Status::ok : Status::closed;
  }

  /// `ok` while the Wait allows more waiting.
  [[nodiscard]] Status permission() noexcept {
    if (wait_.stop_token().stop_requested()) return Status::stopped;
    if (!deadline_) deadline_ = wait_.deadline();
    return platform::has_passed(*deadline_) ? Status::timeout : Status::ok;
  }

  [[nodiscard]] SLUICE_SLOW_PATH Status sleep(const Choices& choices) noexcept {
    Bell& bell = Bell::of_this_thread();
    if (!deadline_) deadline_ = wait_.deadline();

    for (;;) {
      Row row;
      Outcome outcome = attempt_any(choices.count, [&](std::size_t i) {
        Seat* seat = nullptr;
        const Outcome made = enlist_and_attempt(choices.event(i), wake_, bell, seat,
                                                [&] { return choices.attempt(i); });
        if (made == Outcome::blocked) row.add(seat, i);
        return made;
      });
      if (outcome == Outcome::blocked) {
        const platform::TimePoint until =
            row.complete ? *deadline_ : std::min(*deadline_, platform::now() + kNapWithoutSeat);
        bell.sleep_until([&] { return row.any_called(); }, until, wait_.stop_token());
      }
      outcome = leave(row, choices, outcome);
      if (outcome != Outcome::blocked) return status_of(outcome);
      if (const Status status = permission(); status != Status::ok) return status;
    }
  }

  /// Gives up each seat, and attempts its choice unless one has been `ok` already.
  [[nodiscard]] Outcome leave(const Row& row, const Choices& choices, Outcome so_far) noexcept {
    Outcome overall = so_far == Outcome::ok || !row.complete ? so_far : Outcome::ended;
    for (Seat* seat = row.first; seat != nullptr;) {
      const Seat::Notes notes = seat->notes.read();
      Event& event = choices.event(notes.choice);
      if (overall == Outcome::ok) {
        event.abandon(seat, wake_);
      } else {
        const Outcome outcome =
            leave_and_attempt(event, wake_, seat, [&] { return choices.attempt(notes.choice); });
        if (outcome != Outcome::ended) overall = outcome;
      }
      seat = notes.next;
    }
    return overall;
  }

  const Wait& wait_;
  Event::Wake wake_;
  std::optional<platform::TimePoint> deadline_;  // Fixed when the call first has to wait.
};

}  // namespace sluice::detail
