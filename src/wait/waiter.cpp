#include <algorithm>
#include <chrono>

#include <sluice/detail/wait/waiter.hpp>

namespace sluice::detail {
namespace {

/// Nobody will wake a waiter for which there was no entry, so it looks again after this long.
constexpr std::chrono::milliseconds kNapWithoutEntry{1};

/// The entries of one sleep, in the order of their choices.
class Registration {
 public:
  explicit Registration(const Choices& choices) noexcept : choices_(choices) {}

  /// Enlists for each choice and attempts it, until one is `ok`.
  [[nodiscard]] Outcome enlist(Parker& parker, Wake wake) noexcept {
    if (choices_.count > 1) Event::share_a_fence(choices_.count, choices_.event);
    bool is_watched = false;
    const Outcome overall = attempt_any(choices_.count, [&](std::size_t i) {
      Event& event = choices_.event(i);
      WaitEntry* const entry = event.enlist(parker, wake);
      const Outcome outcome = choices_.attempt(i);
      outcome == Outcome::blocked ? keep(entry, i) : event.abandon(entry);
      is_watched = is_watched || event.is_watched();
      return outcome;
    });
    if (overall != Outcome::blocked || !is_watched) return overall;
    for (std::size_t i = 0; i != choices_.count; ++i) {  // EVENT4
      const Event& event = choices_.event(i);
      if (event.is_watched() && event.fence_for_watchers()) break;
    }
    return attempt_any(choices_.count, choices_.attempt);
  }

  /// No entry was refused for want of memory.
  [[nodiscard]] bool is_complete() const noexcept { return is_complete_; }

  [[nodiscard]] bool is_notified() const noexcept {
    const WaitEntry* entry = first_;
    while (entry != nullptr && !entry->is_notified()) entry = entry->link.read().next;
    return entry != nullptr;
  }

  /// Gives up each entry, and attempts its choice unless one has been `ok` already.
  [[nodiscard]] Outcome leave(Outcome so_far) const noexcept {
    Outcome overall = so_far == Outcome::ok || !is_complete_ ? so_far : Outcome::ended;
    for (WaitEntry* entry = first_; entry != nullptr;) {
      const WaitEntry::Link link = entry->link.read();
      Event& event = choices_.event(link.choice);
      if (overall == Outcome::ok) {
        event.abandon(entry);
      } else {
        const Outcome outcome =
            leave_and_attempt(event, entry, [&] { return choices_.attempt(link.choice); });
        if (outcome != Outcome::ended) overall = outcome;
      }
      entry = link.next;
    }
    return overall;
  }

 private:
  void keep(WaitEntry* entry, std::size_t choice) noexcept {
    if (entry == nullptr) return void(is_complete_ = false);
    entry->link.write() = {nullptr, choice};
    (last_ == nullptr ? first_ : last_->link.write().next) = entry;
    last_ = entry;
  }

  const Choices& choices_;
  WaitEntry* first_ = nullptr;
  WaitEntry* last_ = nullptr;
  bool is_complete_ = true;
};

}  // namespace

const Deadline& Waiter::deadline() noexcept {
  if (!deadline_) deadline_.emplace(wait_);
  return *deadline_;
}

bool Waiter::is_over() noexcept {
  return wait_.stop_token().stop_requested() || deadline().has_passed();
}

Outcome Waiter::spin(const Choices& choices, Parker& parker) noexcept {
  Outcome outcome = Outcome::blocked;
  const auto poll = [&] {
    outcome = attempt_any(choices.count, choices.attempt);
    return outcome != Outcome::blocked;
  };
  SpinPlan plan;
  if (choices.count > 1) plan.eager_polls = 0;  // They are not timed, and these may be long.
  static_cast<void>(parker.spin(deadline().next_check(), poll, plan));
  return outcome;
}

Outcome Waiter::sleep_and_retry(const Choices& choices, Parker& parker) noexcept {
  for (const Deadline& end = deadline();;) {
    Registration registration(choices);
    Outcome outcome = registration.enlist(parker, wake_);
    if (outcome == Outcome::blocked) {
      parker.sleep_until(
          [&] { return registration.is_notified() || wait_.stop_token().stop_requested(); },
          registration.is_complete()
              ? end
              : Deadline(std::min(end.next_check(), platform::now() + kNapWithoutEntry)));
    }
    outcome = registration.leave(outcome);
    if (outcome != Outcome::blocked || is_over()) return outcome;
  }
}

}  // namespace sluice::detail
