#pragma once

// Queue calls as Asio operations, for any completion token. Needs standalone Asio 1.19 or later.
//
//     sluice::Result<Job> job = co_await sluice::asio_pop(jobs, asio::use_awaitable);
//
// The handler always runs on its associated executor, which has work until then. The call takes
// effect just before it, in the same turn of that executor. So any kind of cancellation is total:
// the result is `stopped`, and the queue is untouched.
//
// A queue must outlive its operations, or else their execution context. An operation on a Sender or
// a Receiver keeps the queue alive by itself, and that end may be moved or destroyed meanwhile.

#include <concepts>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/cancellation_type.hpp>
#include <asio/execution/context.hpp>
#include <asio/execution_context.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <asio/query.hpp>
#include <asio/system_executor.hpp>

#include <sluice/channel.hpp>
#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/wait/resumption.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export

namespace sluice {
namespace detail {

/// A notifier knows nothing of the context that it posts to, so the context's owner cannot wait for
/// it. Instead the context's shutdown waits for a post that is under way, and refuses later ones.
class PostGate {
 public:
  void pass(std::invocable auto post) {
    const std::scoped_lock lock(mutex_);
    if (open_) post();
  }
  void shut() {
    const std::scoped_lock lock(mutex_);
    open_ = false;
  }

 private:
  platform::Mutex mutex_;
  bool open_ = true;
};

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

  template <class E>
  [[nodiscard]] static AsioOperations& of(const E& executor) {
    const auto in = [](asio::execution_context& context) -> AsioOperations& {
      return asio::use_service<AsioOperations>(context);
    };
    if constexpr (asio::can_query_v<const E&, asio::execution::context_t>) {
      return in(asio::query(executor, asio::execution::context));
    } else if constexpr (requires { in(executor.context()); }) {
      return in(executor.context());  // The older kind, such as io_context::strand.
    } else {
      return of(asio::system_executor());  // One with no context of its own, such as use_future's.
    }
  }

  [[nodiscard]] const std::shared_ptr<PostGate>& gate() const noexcept { return gate_; }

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
    gate_->shut();
    // All leave first, as one's handler may own another's queue.
    for (Pending* operation : pending_) operation->leave_queue();
    for (Pending* operation : std::exchange(pending_, {})) operation->discard();
  }

  std::shared_ptr<PostGate> gate_ = std::make_shared<PostGate>();
  platform::Mutex mutex_;
  std::list<Pending*> pending_;
};

template <Operation O, class Handler>
class AsioOperation final : public Resumption<O>, AsioOperations::Pending {
 public:
  AsioOperation(O&& operation, Handler&& handler)
      : Resumption<O>(std::move(operation)),
        call_(std::in_place, std::move(handler)),
        operations_(AsioOperations::of(call_->work.get_executor())) {}

  void start() {
    if (auto slot = asio::get_associated_cancellation_slot(call_->handler); slot.is_connected()) {
      // Never cleared: it is harmless afterwards, and the slot is not ours to touch from a step.
      slot.assign([self = Held(*this)](asio::cancellation_type type) {
        if (type == asio::cancellation_type::none) return;
        self->cancelled_.store(true, std::memory_order_relaxed);
        self->wake();
      });
    }
    entry_ = operations_.add(*this);
    call_->self = Held(*this);
    post_step();
  }

 private:
  /// All that belongs to the execution context. A late notifier may hold the rest for longer.
  struct Call {
    explicit Call(Handler&& given)
        : work(asio::get_associated_executor(given)), handler(std::move(given)) {}

    asio::executor_work_guard<asio::associated_executor_t<Handler>> work;
    Handler handler;
    Held<AsioOperation> self;
  };

  [[nodiscard]] Call take_call() noexcept {
    Call call = std::move(*call_);
    call_.reset();
    return call;
  }

  void post_step() {
    const auto executor = call_->work.get_executor();  // The step may end before post() returns.
    asio::post(executor, [self = Held(*this)] { self->take_step(); });
  }
  void schedule_step() noexcept override {
    gate_->pass([this] { post_step(); });
  }

  void take_step() {
    if (this->is_withdrawn()) return;
    try {
      if (!this->step([this] { return cancelled_.load(std::memory_order_relaxed); })) return;
    } catch (...) {  // A push could not allocate. As in Asio's own steps, the handler is dropped.
      leave_queue();
      operations_.remove(entry_);
      discard();
      throw;
    }
    typename O::Value value = this->conclude();
    operations_.remove(entry_);
    Call call = take_call();
    std::move(call.handler)(std::move(value));
  }

  void leave_queue() noexcept override { this->withdraw(); }
  void discard() noexcept override { static_cast<void>(take_call()); }

  std::optional<Call> call_;
  AsioOperations& operations_;
  std::shared_ptr<PostGate> gate_ = operations_.gate();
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

/// An operation on a channel's queue, which it keeps alive. The hold comes first, and so goes last.
template <class Queue, Operation O>
struct OnChannel : private Held<Channel<Queue>>, O {
  OnChannel(Held<Channel<Queue>> channel, O operation) noexcept
      : Held<Channel<Queue>>(std::move(channel)), O(std::move(operation)) {}
};

/// What `make` gives for the queue that `target` is, or is an end of.
template <class Target>
[[nodiscard]] auto operation_on(Target& target, auto make) {
  if constexpr (requires { channel_of(target); }) {
    return OnChannel(Held(channel_of(target)), make(channel_of(target).queue));
  } else {
    return make(target);
  }
}

template <class Element, class Token>
auto initiate_push(auto& target, Element&& element, Token&& token) {
  const auto push = [&]<class Queue>(Queue& queue) {
    return GracefulPushOperation<Queue, Element>(queue, std::forward<Element>(element));
  };
  return initiate(operation_on(target, push), std::forward<Token>(token));
}

}  // namespace detail

/// Completes with `void(Result<T>)`: the element; `stopped` if it is cancelled; or `closed` or
/// `cancelled` once the queue is drained.
template <PopQueue Queue, class Token>
auto asio_pop(Queue& queue, Token&& token) {
  const auto pop = [](auto& source) { return detail::PopOperation(source); };
  return detail::initiate(detail::operation_on(queue, pop), std::forward<Token>(token));
}

/// Completes with `void(Status)`. Once begun, it outlasts close(). Like any Asio operation it owns
/// its arguments, so a refused value is destroyed.
template <GracefulQueue Queue, class Token>
auto asio_push(Queue& queue, typename Queue::value_type value, Token&& token) {
  return detail::initiate_push(queue, std::move(value), std::forward<Token>(token));
}
/// With `std::ref(value)`, only `ok` moves from it. It must last until the operation completes.
template <GracefulQueue Queue, class Token>
auto asio_push(Queue& queue,
               std::same_as<std::reference_wrapper<typename Queue::value_type>> auto value,
               Token&& token) {
  return detail::initiate_push(queue, value.get(), std::forward<Token>(token));
}

}  // namespace sluice
