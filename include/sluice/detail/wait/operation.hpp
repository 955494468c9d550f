#pragma once

#include <concepts>
#include <utility>

#include <sluice/detail/wait/event.hpp>

namespace sluice::detail {

enum class Outcome {
  ok,
  blocked,  ///< Full, or too few to take. An event is notified when that changes.
  ended,    ///< The queue refuses this push; or it is sealed and too few are left.
};

/// A blocking call, written once as something that can be tried again. A thread's Waiter, select()
/// and a Resumption all drive these.
template <class O>
concept Operation = requires(O operation) {
  // Lock-free. It has no effect unless it is `ok`.
  { operation.attempt() } -> std::same_as<Outcome>;
  { operation.event() } -> std::same_as<Event&>;
};

/// Registers `waker` and then attempts. Unless that is `blocked`, the entry has been given up
/// again.
Outcome enlist_and_attempt(Event& event, Wake wake, Waker& waker, WaitEntry*& entry, auto attempt) {
  entry = event.enlist(waker, wake);
  Outcome outcome = attempt();
  if (outcome == Outcome::blocked && event.is_watched()) {  // E4
    event.fence_for_watchers();
    outcome = attempt();
  }
  if (outcome != Outcome::blocked) event.abandon(std::exchange(entry, nullptr));
  return outcome;
}

/// Gives up an entry and then attempts. That uses up its wake-up, unless the queue has ended (E1).
[[nodiscard]] Outcome leave_and_attempt(Event& event, WaitEntry* entry, auto attempt) {
  const bool notified = event.leave(entry);
  const Outcome outcome = attempt();
  if (notified && outcome == Outcome::ended) event.pass_on();
  return outcome;
}

}  // namespace sluice::detail
