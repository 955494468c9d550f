// A queue's operation with an Asio handler. Included once for each Asio: see calls.hpp.

#include <concepts>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include SLUICE_ASIO_HEADER(associated_cancellation_slot.hpp)
#include SLUICE_ASIO_HEADER(associated_executor.hpp)
#include SLUICE_ASIO_HEADER(bind_executor.hpp)
#include SLUICE_ASIO_HEADER(cancellation_type.hpp)
#include SLUICE_ASIO_HEADER(executor_work_guard.hpp)
#include SLUICE_ASIO_HEADER(post.hpp)
#include SLUICE_ASIO_HEADER(prefer.hpp)

#include <sluice/detail/asio/context.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/detail/util/intrusive_ptr.hpp>
#include <sluice/detail/wait/async_operation.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>

namespace sluice::detail::SLUICE_ASIO_FLAVOUR {

/// The handler's executor. A queue has none to offer in its place, so the system's stands in.
template <class Handler>
[[nodiscard]] auto executor_of(const Handler& handler) {
  return asio::get_associated_executor(handler, asio::system_executor());
}

/// Returns a guard that counts as outstanding work. executor_work_guard alone would not do: it
/// mistakes some strands for the older kind of executor, and then does not compile.
template <class E>
[[nodiscard]] auto work_on(const E& executor) {
  if constexpr (asio::execution::is_executor<E>::value) {
    return asio::prefer(executor, asio::execution::outstanding_work.tracked);
  } else {
    return asio::executor_work_guard<E>(executor);
  }
}

template <Operation O, class Handler>
class AsioOperation final : public AsyncOperation<O>, PendingOperations::Pending {
 public:
  AsioOperation(O&& operation, Handler&& handler)
      : AsyncOperation<O>(std::move(operation)),
        completion_(std::in_place, std::move(handler)),
        operations_(asio::use_service<PendingOperations>(context_of(completion_->executor))) {}

  /// If it throws, nothing is left of it in the queue or the context.
  void start() {
    if (auto slot = asio::get_associated_cancellation_slot(completion_->handler);
        slot.is_connected()) {
      // Never cleared: it is harmless afterwards, and the slot is not ours to touch from a step.
      slot.assign([self = IntrusivePtr(*this)](asio::cancellation_type type) {
        if (type != asio::cancellation_type::none) self->stop();
      });
    }
    // A copy, as the operation may complete before post() returns.
    const HandlerExecutor executor = completion_->executor;
    link_ = operations_.add(*this);
    completion_->self = IntrusivePtr(*this);
    bool begun = false;
    const Finally undo([&] {
      if (begun) return;
      this->withdraw();
      operations_.remove(link_);
      discard();
    });
    this->begin_later(Wake::on_executor(reinterpret_cast<std::uintptr_t>(&operations_)),
                      [&] { post_step(executor); });
    begun = true;
  }

 private:
  using HandlerExecutor = decltype(executor_of(std::declval<Handler>()));

  /// All that belongs to the execution context. A late notifier may hold the rest for longer.
  struct Completion {
    explicit Completion(Handler&& given)
        : executor(executor_of(given)), work(work_on(executor)), handler(std::move(given)) {}

    HandlerExecutor executor;
    decltype(work_on(executor)) work;
    Handler handler;
    IntrusivePtr<AsioOperation> self;
  };

  /// Under the lock, as a step that was posted earlier may end the call while another is posted.
  [[nodiscard]] std::optional<Completion> take_completion() noexcept {
    std::unique_lock lock(locks_->posting);
    completion_taken_ = true;
    lock.unlock();
    std::optional<Completion> completion = std::move(completion_);
    completion_.reset();
    return completion;
  }

  void post_step(const HandlerExecutor& executor) {
    auto step = [self = IntrusivePtr(*this)] {
      if (self->take_step()) self->complete();
    };
    if constexpr (HasContext<HandlerExecutor>) {
      asio::post(executor, std::move(step));
    } else {
      asio::post(asio::system_executor(), asio::bind_executor(executor, std::move(step)));
    }
  }
  void schedule_step() noexcept override {
    const std::scoped_lock lock(locks_->posting);
    if (locks_->open && !completion_taken_) post_step(completion_->executor);
  }

  [[nodiscard]] Outcome attempt(O& operation) override {
    std::unique_lock lock(locks_->sole_producer, std::defer_lock);
    if constexpr (HoldsUpClose<O>) {
      using Queue = std::remove_reference_t<decltype(operation.closing_queue())>;
      if (has_one_thread_each_side<Queue>) lock.lock();
    }
    return operation.attempt();
  }

  /// What the attempt threw leaves run(). As in Asio's own steps, the handler is then dropped.
  void complete() {
    operations_.remove(link_);
    std::optional<Completion> completion = take_completion();
    const auto result = [this] {
      const Finally leave([this] { this->withdraw(); });
      return this->take_result();
    };
    std::move(completion->handler)(result());
  }

  void give_up() noexcept override { this->withdraw(); }
  void discard() noexcept override { static_cast<void>(take_completion()); }

  std::optional<Completion> completion_;
  bool completion_taken_ = false;
  PendingOperations& operations_;
  std::shared_ptr<ContextLocks> locks_ = operations_.locks();
  PendingOperations::Link link_;
};

}  // namespace sluice::detail::SLUICE_ASIO_FLAVOUR
