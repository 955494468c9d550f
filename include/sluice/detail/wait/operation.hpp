#pragma once

#include <concepts>
#include <utility>

#include <sluice/event.hpp>

namespace sluice::detail {

enum class Outcome {
  ok,
  blocked,  ///< Full, or too few to take. An event is notified when that changes.
  ended,    ///< The queue refuses this push; or it is sealed and too few are left.
};

/// A blocking call, written once as an attempt that can be repeated. A thread's Waiter, select()
/// and an AsyncOperation all drive these.
template <class O>
concept Operation = requires(O operation) {
  // Lock-free. It has no effect unless it is `ok`.
  { operation.attempt() } -> std::same_as<Outcome>;
  { operation.event() } -> std::same_as<Event&>;
};

/// Attempts, and fences and attempts again if the event is watched (EVENT4). After `blocked` from
/// this, a notification will follow whatever the attempt missed.
[[nodiscard]] Outcome attempt_conclusively(Event& event, auto& attempt) {
  const Outcome outcome = attempt();
  if (outcome != Outcome::blocked || !event.is_watched()) return outcome;
  event.fence_for_watchers();
  return attempt();
}

/// Registers `waker` and then attempts. Unless that is `blocked`, the entry is given up again.
Outcome enlist_and_attempt(Event& event, Wake wake, Waker& waker, WaitEntry*& entry, auto attempt) {
  entry = event.enlist(waker, wake);
  const Outcome outcome = attempt_conclusively(event, attempt);
  if (outcome != Outcome::blocked) event.abandon(std::exchange(entry, nullptr));
  return outcome;
}

/// Gives up an entry and then attempts, which uses up its wake-up. If the queue has ended, it
/// passes the wake-up on (EVENT1).
[[nodiscard]] Outcome leave_and_attempt(Event& event, WaitEntry* entry, auto attempt) {
  if (!event.leave(entry)) return attempt();
  const Outcome outcome = attempt_conclusively(event, attempt);
  if (outcome == Outcome::ended) event.pass_on();
  return outcome;
}

}  // namespace sluice::detail
