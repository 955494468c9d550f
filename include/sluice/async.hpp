#pragma once

// Waiting for a queue from a coroutine of any type.
//
//     while (auto job = co_await sluice::async_pop(jobs, executor)) run(*job);
//
// A call that can finish at once does not suspend. Otherwise it allocates, and the coroutine is
// resumed on its executor. The call takes effect there, so a coroutine that is stopped or destroyed
// while it is suspended has taken nothing, and any wake-up that it had goes to another waiter. (A
// push that a close is waiting for takes effect as soon as there is room, wherever that is made.)
// Destroy it only where its executor cannot be resuming it just then, and keep the executor usable
// until the pushes and pops that were under way have returned: one of them may be calling it.

#include <concepts>
#include <coroutine>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>

#include <sluice/detail/async/awaiter.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export

namespace sluice {

/// Where a coroutine is resumed: `executor(work)` schedules a copyable callable. Any thread may
/// call it, from within a push or a pop, so it must neither run the work inline nor throw. sluice
/// copies an executor that is copyable, so pass std::ref(loop) for one that holds the work itself.
template <class E>
concept Executor = std::invocable<E&, std::function<void()>>;

/// Pops an element, and suspends the coroutine while there is none. It resumes on `executor`.
///
/// Returns: an awaitable. `co_await` gives a Result: the element; `stopped`; or, once the queue is
///          drained, `closed` or `cancelled`.
template <PopQueue Queue, Executor E>
[[nodiscard]] auto async_pop(Queue& queue, E&& executor, std::stop_token token = {}) {
  using Pop = detail::PopOperation<detail::QueueOf<Queue>>;
  return detail::awaiter_of(detail::operation_on<Pop>(queue), std::forward<E>(executor),
                            std::move(token));
}

/// Pushes `value`, and suspends the coroutine while there is no room. It resumes on `executor`. If
/// it is suspended when close() is called, the push still finishes.
///
/// Returns: an awaitable. `co_await` gives `ok`, `stopped`, `closed` or `cancelled`. Only `ok`
///          moves from `value`, which must last until then.
template <GracefulQueue Queue, Executor E>
[[nodiscard]] auto async_push(Queue& queue, typename Queue::value_type&& value, E&& executor,
                              std::stop_token token = {}) {
  return detail::push_awaiter<typename Queue::value_type&>(queue, value, std::forward<E>(executor),
                                                           std::move(token));
}
template <GracefulQueue Queue, Executor E>
[[nodiscard]] auto async_push(Queue& queue, const typename Queue::value_type& value, E&& executor,
                              std::stop_token token = {}) {
  return detail::push_awaiter<typename Queue::value_type>(queue, value, std::forward<E>(executor),
                                                          std::move(token));
}

/// Suspends the coroutine, so that the executor's other work runs first. Without it, a consumer
/// whose queue is never empty would never suspend.
template <Executor E>
[[nodiscard]] auto async_yield(E&& executor) {
  struct Yield : std::suspend_always {
    void await_suspend(std::coroutine_handle<> coroutine) {
      // The coroutine may be resumed, and this destroyed, before the executor returns.
      detail::StoredExecutor<E> own = std::forward<detail::StoredExecutor<E>>(stored);
      suspended = std::make_shared<std::coroutine_handle<>>(coroutine);
      own([unless_destroyed = std::weak_ptr(suspended)] {
        if (const auto handle = unless_destroyed.lock()) handle->resume();
      });
    }
    detail::StoredExecutor<E> stored;
    std::shared_ptr<std::coroutine_handle<>> suspended;
  };
  return Yield{{}, std::forward<E>(executor), nullptr};
}

}  // namespace sluice
