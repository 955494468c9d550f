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

/// Registers `waker` and then attempts. Unless that is `blocked`, the seat has been given up again.
Outcome enlist_and_attempt(Event& event, Event::Wake wake, Waker& waker, Seat*& seat,
                           auto attempt) {
  seat = event.enlist(waker, wake);
  const Outcome outcome = attempt();
  if (outcome != Outcome::blocked) event.abandon(std::exchange(seat, nullptr), wake);
  return outcome;
}

/// Gives up a seat and then attempts. That uses up its call, unless the queue has ended (E1).
[[nodiscard]] Outcome leave_and_attempt(Event& event, Event::Wake wake, Seat* seat, auto attempt) {
  const bool called = event.leave(seat, wake);
  const Outcome outcome = attempt();
  if (called && outcome == Outcome::ended) event.pass_on();
  return outcome;
}

}  // namespace sluice::detail
