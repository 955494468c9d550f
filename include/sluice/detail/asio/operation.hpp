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
#include <sluice/detail/wait/resumption.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>

namespace sluice::detail::SLUICE_ASIO_FLAVOUR {

/// The handler's executor. A queue has none to offer in its place, so the system's stands in.
template <class Handler>
[[nodiscard]] auto executor_of(const Handler& handler) {
  return asio::get_associated_executor(handler, asio::system_executor());
}

/// Gives the executor work while it lives. executor_work_guard takes some strands for the older
/// kind of executor, and then does not compile.
template <class E>
[[nodiscard]] auto work_on(const E& executor) {
  if constexpr (asio::execution::is_executor<E>::value) {
    return asio::prefer(executor, asio::execution::outstanding_work.tracked);
  } else {
    return asio::executor_work_guard<E>(executor);
  }
}

template <Operation O, class Handler>
class AsioOperation final : public Resumption<O>, PendingOperations::Pending {
 public:
  AsioOperation(O&& operation, Handler&& handler)
      : Resumption<O>(std::move(operation)),
        call_(std::in_place, std::move(handler)),
        operations_(asio::use_service<PendingOperations>(context_of(call_->executor))) {}

  /// If it throws, nothing is left of it in the queue or the context.
  void start() {
    if (auto slot = asio::get_associated_cancellation_slot(call_->handler); slot.is_connected()) {
      // Never cleared: it is harmless afterwards, and the slot is not ours to touch from a step.
      slot.assign([self = Held(*this)](asio::cancellation_type type) {
        if (type != asio::cancellation_type::none) self->stop();
      });
    }
    const Own executor = call_->executor;  // The call may end before post() returns.
    entry_ = operations_.add(*this);
    call_->self = Held(*this);
    bool begun = false;
    const Finally undo([&] {
      if (begun) return;
      this->withdraw();
      operations_.remove(entry_);
      discard();
    });
    this->begin_later(Wake::on_executor(reinterpret_cast<std::uintptr_t>(&operations_)),
                      [&] { post_step(executor); });
    begun = true;
  }

 private:
  using Own = decltype(executor_of(std::declval<Handler>()));

  /// All that belongs to the execution context. A late notifier may hold the rest for longer.
  struct Call {
    explicit Call(Handler&& given)
        : executor(executor_of(given)), work(work_on(executor)), handler(std::move(given)) {}

    Own executor;
    decltype(work_on(executor)) work;
    Handler handler;
    Held<AsioOperation> self;
  };

  /// Under the lock, as a step that was posted earlier may end the call while another is posted.
  [[nodiscard]] std::optional<Call> take_call() noexcept {
    std::unique_lock lock(locks_->posting);
    call_taken_ = true;
    lock.unlock();
    std::optional<Call> call = std::move(call_);
    call_.reset();
    return call;
  }

  void post_step(const Own& executor) {
    auto step = [self = Held(*this)] {
      if (self->take_step()) self->complete();
    };
    if constexpr (HasContext<Own>) {
      asio::post(executor, std::move(step));
    } else {
      asio::post(asio::system_executor(), asio::bind_executor(executor, std::move(step)));
    }
  }
  void schedule_step() noexcept override {
    const std::scoped_lock lock(locks_->posting);
    if (locks_->open && !call_taken_) post_step(call_->executor);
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
    operations_.remove(entry_);
    std::optional<Call> call = take_call();
    const auto result = [this] {
      const Finally leave([this] { this->withdraw(); });
      return this->conclude();
    };
    std::move(call->handler)(result());
  }

  void give_up() noexcept override { this->withdraw(); }
  void discard() noexcept override { static_cast<void>(take_call()); }

  std::optional<Call> call_;
  bool call_taken_ = false;
  PendingOperations& operations_;
  std::shared_ptr<ContextLocks> locks_ = operations_.locks();
  PendingOperations::Entry entry_;
};

}  // namespace sluice::detail::SLUICE_ASIO_FLAVOUR
