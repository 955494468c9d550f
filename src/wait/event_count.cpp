#include <algorithm>

#include <sluice/detail/wait/event_count.hpp>

namespace sluice::detail {

EventCount::Arrival::Arrival(EventCount& event, Wake wake) noexcept
    : event_(event),
      epoch_(wake == Wake::always ? event.broadcast_epoch_ : event.in_turn_epoch_),
      // [interrupt] acquire: pairs with interrupt(); a waiter that has its epoch sees its reason.
      seen_(epoch_.load(std::memory_order_acquire)) {
  const std::uint64_t flags = wake == Wake::always ? kArmed | kBroadcast : kArmed;
  std::uint64_t state = event_.state_.load(std::memory_order_relaxed);
  // [sleep-or-see] seq_cst: before the caller's check; pairs with the load in notify().
  while (!event_.state_.compare_exchange_strong(state, (state + kOneArrival + kOneWaiter) | flags,
                                                std::memory_order_seq_cst)) {
  }
}

EventCount::Arrival::~Arrival() {
  std::uint64_t state = event_.state_.load(std::memory_order_relaxed);
  std::uint64_t next = 0;
  do {
    next = state - kOneWaiter;
    if ((next & kWaiters) == 0) next &= ~(kArmed | kBroadcast);
  } while (!event_.state_.compare_exchange_strong(state, next, std::memory_order_relaxed));
}

void EventCount::Arrival::sleep(platform::TimePoint deadline) const noexcept {
  platform::park(epoch_, seen_, deadline);
}

void EventCount::wake(std::uint64_t seen, std::size_t count) noexcept {
  if ((seen & kBroadcast) != 0) {
    broadcast_epoch_.fetch_add(1, std::memory_order_relaxed);
    platform::unpark(&broadcast_epoch_, platform::kEveryone);
  }
  const auto wanted = static_cast<unsigned>(std::min<std::size_t>(count, platform::kEveryone));
  in_turn_epoch_.fetch_add(1, std::memory_order_relaxed);
  if (platform::unpark(&in_turn_epoch_, wanted) == wanted) return;  // More may be asleep.

  // Everyone who had arrived is awake, or will find the epoch changed (E2).
  std::uint64_t state = seen;
  while (!state_.compare_exchange_strong(state, state & ~(kArmed | kBroadcast),
                                         std::memory_order_relaxed)) {
    if (state / kOneArrival != seen / kOneArrival) return;
  }
}

void EventCount::interrupt() noexcept {
  for (auto* const epoch : {&in_turn_epoch_, &broadcast_epoch_}) {
    // [interrupt] release: pairs with the load in Arrival().
    epoch->fetch_add(1, std::memory_order_release);
    platform::unpark(epoch, platform::kEveryone);
  }
}

}  // namespace sluice::detail
