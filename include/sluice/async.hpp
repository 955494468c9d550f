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
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/channel_hold.hpp>
#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/queue/suspended_push.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/detail/wait/resumption.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export

namespace sluice {

/// `executor(work)` schedules a copyable callable. Any thread may call it, from within a push or a
/// pop, so it must neither run the work inline nor throw. It is copied if it can be, so
/// pass std::ref(loop) for one that holds the work itself.
template <class E>
concept Executor = std::invocable<E&, std::function<void()>>;

namespace detail {

template <class E>
using StoredExecutor =
    std::conditional_t<std::copy_constructible<std::decay_t<E>>, std::decay_t<E>, E>;

template <class E>
inline constexpr bool kIsReferenceWrapper = false;
template <class E>
inline constexpr bool kIsReferenceWrapper<std::reference_wrapper<E>> = true;

/// The second kind is a lambda that captures one reference, which g++ does not count as the first.
template <class E>
inline constexpr bool kHasNoPadding = std::has_unique_object_representations_v<E> ||
                                      (std::is_trivially_copy_constructible_v<E> &&
                                       sizeof(E) == sizeof(void*) && alignof(E) == alignof(void*));

/// With whom a coroutine takes turns. An executor is known by its address. A copy is presumed to
/// stand for the same one as those with its bytes, or if these say nothing, for one of its own.
template <class E>
[[nodiscard]] Wake turn_on(const std::remove_reference_t<E>& executor) noexcept {
  const auto address = [](const auto& object) {
    return reinterpret_cast<std::uintptr_t>(std::addressof(object));
  };
  static constinit char type = 0;
  if constexpr (std::is_reference_v<E>) {
    return Wake::on_executor(address(executor));
  } else if constexpr (kIsReferenceWrapper<E>) {
    return Wake::on_executor(address(executor.get()));
  } else if constexpr (kHasNoPadding<E>) {
    std::uint64_t id = address(type);
    for (const std::byte part : std::as_bytes(std::span(std::addressof(executor), 1))) {
      id = (id + std::to_integer<unsigned>(part)) * platform::kGoldenRatio;
    }
    return Wake::on_presumed_executor(id);
  } else {
    return Wake::on_presumed_executor(std::is_empty_v<E> ? address(type) : address(executor));
  }
}

/// An operation that a suspended coroutine waits for.
template <Operation O, class E>
class Suspension final : public Resumption<O> {
 public:
  Suspension(O&& operation, E&& executor, const std::stop_token& token,
             std::coroutine_handle<> coroutine)
      : Resumption<O>(std::move(operation)),
        executor_(std::forward<E>(executor)),
        coroutine_(coroutine) {
    on_stop_.emplace(token, Stop{this});
  }

  /// Returns whether it is over already.
  [[nodiscard]] bool begin() noexcept { return this->begin_here(turn_on<E>(executor_)); }
  using Resumption<O>::conclude;
  void detach() noexcept {
    on_stop_.reset();
    this->withdraw();
  }

 private:
  struct Stop {
    Suspension* suspension;
    void operator()() const noexcept { suspension->stop(); }
  };

  void schedule_step() noexcept override {
    // A hold apart from the work's own, as that may be over before the executor returns.
    const Held self(*this);
    executor_([self] {
      if (self->take_step()) self->coroutine_.resume();
    });
  }

  E executor_;
  std::coroutine_handle<> coroutine_;
  std::optional<platform::StopCallback<Stop>> on_stop_;
};

template <Operation O, class E>
class [[nodiscard]] Awaiter {
 public:
  template <class Given>
  Awaiter(O operation, Given&& executor, std::stop_token token)
      : operation_(std::move(operation)),
        executor_(std::forward<Given>(executor)),
        token_(std::move(token)) {}
  /// Only before it is awaited.
  Awaiter(Awaiter&&) = default;
  ~Awaiter() {
    if (suspension_) suspension_->detach();
  }

  [[nodiscard]] bool await_ready() { return operation_.attempt() != Outcome::blocked; }

  bool await_suspend(std::coroutine_handle<> coroutine) {
    detail::keep_channel(operation_);
    suspension_ = Held<Suspension<O, E>>::make(std::move(operation_), std::forward<E>(executor_),
                                               token_, coroutine);
    return !suspension_->begin();
  }

  typename O::Value await_resume() {
    if (!suspension_) return operation_.result();
    const Finally leave([this] { suspension_->detach(); });
    return suspension_->conclude();
  }

 private:
  O operation_;
  E executor_;
  std::stop_token token_;
  Held<Suspension<O, E>> suspension_;
};

template <Operation O, class E>
[[nodiscard]] auto awaiter_of(O operation, E&& executor, std::stop_token token) {
  return Awaiter<O, StoredExecutor<E>>(std::move(operation), std::forward<E>(executor),
                                       std::move(token));
}

template <class Element, class Target, class Value, class E>
[[nodiscard]] auto push_awaiter(Target& target, Value& value, E&& executor, std::stop_token token) {
  using Queue = QueueOf<Target>;
  using Push = SuspendedPush<Queue, Element, !has_one_thread_each_side<Queue>>;
  auto push = detail::operation_on<Push>(target, value);
  detail::keep_channel(push);
  return detail::awaiter_of(std::move(push), std::forward<E>(executor), std::move(token));
}

}  // namespace detail

/// `co_await` gives the element; `stopped`; or `closed` or `cancelled` once the queue is drained.
template <PopQueue Queue, Executor E>
[[nodiscard]] auto async_pop(Queue& queue, E&& executor, std::stop_token token = {}) {
  using Pop = detail::PopOperation<detail::QueueOf<Queue>>;
  return detail::awaiter_of(detail::operation_on<Pop>(queue), std::forward<E>(executor),
                            std::move(token));
}

/// `co_await` gives `ok`, `stopped`, `closed` or `cancelled`. Only `ok` moves from `value`, which
/// must last until then. If it is suspended when close() is called, it still finishes.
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

/// `co_await` lets the executor's other work run first. A consumer whose queue is never empty never
/// suspends otherwise.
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
