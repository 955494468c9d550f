#pragma once

// push_overwrite(). Dropping an element and then pushing would lose the room to any other push,
// time after time. So the new element goes in beyond the capacity, and the oldest is dropped
// afterwards.
//
// The drop comes first only where it must: if `on_drop` may throw, or no cell is free. The call
// then holds the queue open, and does not announce the room that it is about to fill.

#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/detail/fifo/fifo_core.hpp>
#include <sluice/detail/queue/element_queue.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

template <class T>
void drop(ElementQueue<T, FifoCore>& queue, FifoCore::FilledCell oldest, auto& on_drop) {
  // As std::invoke, whose header would add a tenth to the time that this one takes to compile.
  queue.evict(oldest,
              [&](T&& element) { std::apply(on_drop, std::forward_as_tuple(std::move(element))); });
}

/// Returns `blocked` if other calls hold every cell.
template <class T>
[[nodiscard]] Outcome drop_and_put(ElementQueue<T, FifoCore>& queue, auto offer, auto& on_drop) {
  const typename ElementQueue<T, FifoCore>::Admission admission(queue);
  if (!admission) return Outcome::ended;
  Rollback leaves_the_room([&] { queue.core().room().notify_all(); });
  for (;;) {
    FifoCore::FilledCell oldest{};
    const Outcome dropping = queue.core().claim_oldest_if_full(oldest);
    if (dropping == Outcome::ended) return Outcome::blocked;
    if (dropping == Outcome::ok) drop(queue, oldest, on_drop);
    const Outcome outcome = queue.put_one(offer, Pusher::reserved);
    if (outcome == Outcome::ok) leaves_the_room.dismiss();
    if (outcome != Outcome::blocked) return outcome;
  }
}

template <class T, class OnDrop>
[[nodiscard]] Status overwrite(ElementQueue<T, FifoCore>& queue, auto offer, OnDrop& on_drop) {
  constexpr bool kMayAddFirst = std::is_nothrow_invocable_v<OnDrop&, T&&>;
  // A push into a full queue would idle, to let consumers get ahead.
  Outcome outcome = kMayAddFirst        ? queue.put_one(offer, Pusher::overwriting)
                    : queue.room() == 0 ? Outcome::blocked
                                        : queue.put_one(offer);
  if (!kMayAddFirst && outcome == Outcome::ok) return Status::ok;
  if (outcome == Outcome::blocked) outcome = drop_and_put(queue, offer, on_drop);
  if (FifoCore::FilledCell oldest{};
      outcome == Outcome::ok && queue.core().claim_oldest_of(queue.capacity() + 1, oldest)) {
    drop(queue, oldest, on_drop);
  }
  return queue.status_of(outcome, Status::full);
}

}  // namespace sluice::detail
