#pragma once

// Queue calls as Asio operations, for any completion token. Needs standalone Asio 1.19 or later.
//
//     sluice::Result<Job> job = co_await sluice::asio_pop(jobs, asio::use_awaitable);
//
// The handler always runs on its associated executor, which has work until then. The call takes
// effect just before it, in the same turn of that executor. So any kind of cancellation is total:
// the result is `stopped`, and the queue is untouched.

#include <concepts>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/cancellation_type.hpp>
#include <asio/execution/context.hpp>
#include <asio/execution/outstanding_work.hpp>
#include <asio/execution_context.hpp>
#include <asio/post.hpp>
#include <asio/prefer.hpp>
#include <asio/query.hpp>

#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/wait/resumption.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export

namespace sluice {
namespace detail {

/// An execution context's unfinished operations, which it must give up when it shuts down.
class AsioOperations final : public asio::execution_context::service {
 public:
  using key_type = AsioOperations;

  class Pending {
   public:
    virtual void leave_queue() noexcept = 0;
    /// Destroys the handler, and with it perhaps this.
    virtual void discard() noexcept = 0;

   protected:
    ~Pending() = default;
  };
  using Entry = std::list<Pending*>::iterator;

  explicit AsioOperations(asio::execution_context& context) : service(context) {}

  [[nodiscard]] Entry add(Pending& operation) {
    const std::scoped_lock lock(mutex_);
    return pending_.insert(pending_.end(), &operation);
  }
  void remove(Entry entry) noexcept {
    const std::scoped_lock lock(mutex_);
    pending_.erase(entry);
  }

 private:
  void shutdown() override {
    // All leave first, as one's handler may own another's queue.
    for (Pending* operation : pending_) operation->leave_queue();
    for (Pending* operation : std::exchange(pending_, {})) operation->discard();
  }

  platform::Mutex mutex_;
  std::list<Pending*> pending_;
};

template <Operation O, class Handler>
class AsioOperation final : public Resumption<O>, AsioOperations::Pending {
 public:
  AsioOperation(O&& operation, Handler&& handler) : Resumption<O>(std::move(operation)) {
    const Executor executor = asio::get_associated_executor(handler);
    call_.emplace(Call{std::move(handler), executor, tracked(executor), {}});
  }

  void start() {
    if (auto slot = asio::get_associated_cancellation_slot(call_->handler); slot.is_connected()) {
      slot.assign([self = Held(*this)](asio::cancellation_type type) {
        if (type == asio::cancellation_type::none) return;
        self->cancelled_.store(true, std::memory_order_relaxed);
        self->wake();
      });
    }
    entry_ = operations().add(*this);
    call_->self = Held(*this);
    post_step();
  }

 private:
  using Executor = asio::associated_executor_t<Handler>;

  [[nodiscard]] static auto tracked(const Executor& executor) {
    return asio::prefer(executor, asio::execution::outstanding_work.tracked);
  }

  /// All that belongs to the execution context. A late notifier may hold the rest for longer.
  struct Call {
    Handler handler;
    Executor executor;
    decltype(tracked(std::declval<Executor>())) work;
    Held<AsioOperation> self;
  };

  [[nodiscard]] AsioOperations& operations() const {
    asio::execution_context& context = asio::query(call_->executor, asio::execution::context);
    return asio::use_service<AsioOperations>(context);
  }
  [[nodiscard]] Call take_call() noexcept {
    Call call = std::move(*call_);
    call_.reset();
    return call;
  }

  void post_step() {
    const Executor executor = call_->executor;  // The step may be over before post() returns.
    asio::post(executor, [self = Held(*this)] { self->take_step(); });
  }
  void schedule_step() noexcept override { post_step(); }

  void take_step() {
    const auto is_cancelled = [this] { return cancelled_.load(std::memory_order_relaxed); };
    if (this->is_withdrawn() || !this->step(is_cancelled)) return;
    typename O::Value value = this->conclude();
    operations().remove(entry_);
    Call call = take_call();
    asio::get_associated_cancellation_slot(call.handler).clear();
    std::move(call.handler)(std::move(value));
  }

  void leave_queue() noexcept override { this->withdraw(); }
  void discard() noexcept override { static_cast<void>(take_call()); }

  std::optional<Call> call_;
  AsioOperations::Entry entry_;
  platform::Atomic<bool> cancelled_{false};
};

template <Operation O, class Token>
auto initiate(O operation, Token&& token) {
  const auto start = []<class Handler>(Handler handler, O given) {
    if constexpr (requires { given.begin_waiting(); }) given.begin_waiting();
    Held<AsioOperation<O, Handler>>::make(std::move(given), std::move(handler))->start();
  };
  return asio::async_initiate<Token, void(typename O::Value)>(start, token, std::move(operation));
}

}  // namespace detail

/// Completes with `void(Result<T>)`: the element; `stopped` if it is cancelled; or `closed` or
/// `cancelled` once the queue is drained.
template <PopQueue Queue, class Token>
auto asio_pop(Queue& queue, Token&& token) {
  return detail::initiate(detail::PopOperation(queue), std::forward<Token>(token));
}

/// Completes with `void(Status)`. Once begun, it outlasts close(). Like any Asio operation it owns
/// its arguments, so a refused value is destroyed.
template <GracefulQueue Queue, class Token>
auto asio_push(Queue& queue, typename Queue::value_type value, Token&& token) {
  using Push = detail::GracefulPushOperation<Queue, typename Queue::value_type>;
  return detail::initiate(Push(queue, std::move(value)), std::forward<Token>(token));
}
/// With `std::ref(value)`, only `ok` moves from it. It must last until the operation completes.
template <GracefulQueue Queue, class Token>
auto asio_push(Queue& queue,
               std::same_as<std::reference_wrapper<typename Queue::value_type>> auto value,
               Token&& token) {
  using Push = detail::GracefulPushOperation<Queue, typename Queue::value_type&>;
  return detail::initiate(Push(queue, value.get()), std::forward<Token>(token));
}

}  // namespace sluice
