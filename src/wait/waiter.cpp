#include <algorithm>
#include <chrono>

#include <sluice/detail/wait/waiter.hpp>

namespace sluice::detail {
namespace {

/// Nobody will wake a waiter for which there was no entry, so it looks again after this long.
constexpr std::chrono::milliseconds kPollWithoutEntry{1};

/// The entries of one sleep, in the order of their operations.
class Registration {
 public:
  explicit Registration(const OperationSet& operations) noexcept : operations_(operations) {}

  /// Enlists for each operation and attempts it, until one is `ok`.
  [[nodiscard]] Outcome enlist(Parker& parker, Wake wake) noexcept {
    if (operations_.count > 1) Event::share_a_fence(operations_.count, operations_.event);
    bool is_watched = false;
    const Outcome overall = attempt_any(operations_.count, [&](std::size_t i) {
      Event& event = operations_.event(i);
      WaitEntry* const entry = event.enlist(parker, wake);
      const Outcome outcome = operations_.attempt(i);
      outcome == Outcome::blocked ? keep(entry, i) : event.abandon(entry);
      is_watched = is_watched || event.is_watched();
      return outcome;
    });
    if (overall != Outcome::blocked || !is_watched) return overall;
    for (std::size_t i = 0; i != operations_.count; ++i) {  // EVENT4
      const Event& event = operations_.event(i);
      if (event.is_watched() && event.fence_for_watchers()) break;
    }
    return attempt_any(operations_.count, operations_.attempt);
  }

  /// False if an event had no memory for an entry.
  [[nodiscard]] bool has_all_entries() const noexcept { return has_all_entries_; }

  [[nodiscard]] bool is_notified() const noexcept {
    const WaitEntry* entry = first_;
    while (entry != nullptr && !entry->is_notified()) entry = entry->link.read().next;
    return entry != nullptr;
  }

  /// Gives up each entry, and attempts its operation unless one has been `ok` already.
  [[nodiscard]] Outcome leave(Outcome so_far) const noexcept {
    Outcome overall = so_far == Outcome::ok || !has_all_entries_ ? so_far : Outcome::ended;
    for (WaitEntry* entry = first_; entry != nullptr;) {
      const WaitEntry::Link link = entry->link.read();
      Event& event = operations_.event(link.operation);
      if (overall == Outcome::ok) {
        event.abandon(entry);
      } else {
        const Outcome outcome =
            leave_and_attempt(event, entry, [&] { return operations_.attempt(link.operation); });
        if (outcome != Outcome::ended) overall = outcome;
      }
      entry = link.next;
    }
    return overall;
  }

 private:
  void keep(WaitEntry* entry, std::size_t operation) noexcept {
    if (entry == nullptr) return void(has_all_entries_ = false);
    entry->link.write() = {nullptr, operation};
    (last_ == nullptr ? first_ : last_->link.write().next) = entry;
    last_ = entry;
  }

  const OperationSet& operations_;
  WaitEntry* first_ = nullptr;
  WaitEntry* last_ = nullptr;
  bool has_all_entries_ = true;
};

}  // namespace

const Deadline& Waiter::deadline() noexcept {
  if (!deadline_) deadline_.emplace(wait_);
  return *deadline_;
}

bool Waiter::is_over() noexcept {
  return wait_.stop_token().stop_requested() || deadline().has_passed();
}

Outcome Waiter::spin(const OperationSet& operations, Parker& parker) noexcept {
  Outcome outcome = Outcome::blocked;
  const auto poll = [&] {
    outcome = attempt_any(operations.count, operations.attempt);
    return outcome != Outcome::blocked;
  };
  SpinPlan plan;
  if (operations.count > 1) plan.eager_polls = 0;  // Untimed polls of many queues could be long.
  static_cast<void>(parker.spin(deadline().next_check(), poll, plan));
  return outcome;
}

Outcome Waiter::sleep_and_retry(const OperationSet& operations, Parker& parker) noexcept {
  for (const Deadline& end = deadline();;) {
    Registration registration(operations);
    Outcome outcome = registration.enlist(parker, wake_);
    if (outcome == Outcome::blocked) {
      parker.sleep_until(
          [&] { return registration.is_notified() || wait_.stop_token().stop_requested(); },
          registration.has_all_entries()
              ? end
              : Deadline(std::min(end.next_check(), platform::now() + kPollWithoutEntry)));
    }
    outcome = registration.leave(outcome);
    if (outcome != Outcome::blocked || is_over()) return outcome;
  }
}

}  // namespace sluice::detail
