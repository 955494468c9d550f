#pragma once

#include <coroutine>
#include <optional>
#include <stop_token>
#include <utility>

#include <sluice/detail/async/executor.hpp>
#include <sluice/detail/queue/channel_operation.hpp>
#include <sluice/detail/queue/suspended_push.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/detail/util/intrusive_ptr.hpp>
#include <sluice/detail/wait/async_operation.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>

namespace sluice::detail {

/// An operation that a suspended coroutine waits for.
template <Operation O, class E>
class CoroutineOperation final : public AsyncOperation<O> {
 public:
  CoroutineOperation(O&& operation, E&& executor, const std::stop_token& token,
                     std::coroutine_handle<> coroutine)
      : AsyncOperation<O>(std::move(operation)),
        executor_(std::forward<E>(executor)),
        coroutine_(coroutine) {
    on_stop_.emplace(token, OnStop{this});
  }

  /// Returns whether it is over already.
  [[nodiscard]] bool begin() noexcept { return this->begin_here(wake_group_of<E>(executor_)); }
  using AsyncOperation<O>::take_result;
  void detach() noexcept {
    on_stop_.reset();
    this->withdraw();
  }

 private:
  struct OnStop {
    CoroutineOperation* operation;
    void operator()() const noexcept { operation->stop(); }
  };

  void schedule_step() noexcept override {
    // A reference besides the work's own, as the work may be over before the executor returns.
    const IntrusivePtr self(*this);
    executor_([self] {
      if (self->take_step()) self->coroutine_.resume();
    });
  }

  E executor_;
  std::coroutine_handle<> coroutine_;
  std::optional<platform::StopCallback<OnStop>> on_stop_;
};

/// What async_pop() and async_push() return. It allocates only if it has to suspend.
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
    if (suspended_) suspended_->detach();
  }

  [[nodiscard]] bool await_ready() { return operation_.attempt() != Outcome::blocked; }

  bool await_suspend(std::coroutine_handle<> coroutine) {
    detail::retain_channel(operation_);
    suspended_ = IntrusivePtr<CoroutineOperation<O, E>>::make(
        std::move(operation_), std::forward<E>(executor_), token_, coroutine);
    return !suspended_->begin();
  }

  typename O::Value await_resume() {
    if (!suspended_) return operation_.result();
    const Finally leave([this] { suspended_->detach(); });
    return suspended_->take_result();
  }

 private:
  O operation_;
  E executor_;
  std::stop_token token_;
  IntrusivePtr<CoroutineOperation<O, E>> suspended_;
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
  detail::retain_channel(push);
  return detail::awaiter_of(std::move(push), std::forward<E>(executor), std::move(token));
}

}  // namespace sluice::detail
