#pragma once

// What the rest of the library asks of a queue. Every queue of sluice meets all of these, and a
// channel's ends meet those of their side.

#include <concepts>
#include <exception>
#include <utility>

#include <sluice/event.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice {

/// What a QueueRunner needs of its queue. Any thread may make these calls, at any time, more than
/// once; none of them blocks or throws. cancel() releases the pushes that are waiting.
template <class Queue>
concept ClosableQueue = requires(Queue& queue, std::exception_ptr cause) {
  queue.close();
  queue.cancel(cause);
  { queue.is_closed() } -> std::convertible_to<bool>;
  { queue.is_cancelled() } -> std::convertible_to<bool>;
  { queue.cause() } -> std::convertible_to<std::exception_ptr>;
};

/// What on_pop(), pop_any(), async_pop(), asio_pop() and Pollable need. try_pop() throws only if
/// the element's move does.
template <class Queue>
concept PopQueue = requires(Queue& queue) {
  { queue.try_pop() } -> std::same_as<Result<typename Queue::value_type>>;
  { queue.elements_event() } -> std::same_as<Event&>;
};

/// What on_push() needs. Only `ok` moves from the value, and a try_push() that may say `full`
/// throws only if the element's move does.
template <class Queue>
concept PushQueue = requires(Queue& queue, typename Queue::value_type&& value) {
  { queue.try_push(std::move(value)) } -> std::same_as<Status>;
  { queue.room_event() } -> std::same_as<Event&>;
};

/// What async_push() and asio_push() need besides: a push that close() waits for.
template <class Queue>
concept GracefulQueue = PushQueue<Queue> && requires(Queue& queue, Queue::value_type&& value) {
  { queue.begin_push() } -> std::move_constructible;
  { queue.begin_push().try_push(std::move(value)) } -> std::same_as<Status>;
};

/// Specialised for a queue whose channels must have move-only ends.
template <class Queue>
inline constexpr bool has_one_thread_each_side = false;

}  // namespace sluice
