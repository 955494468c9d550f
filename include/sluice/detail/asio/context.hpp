// What an execution context keeps for its operations. Included once for each Asio: see calls.hpp.

#include <concepts>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include SLUICE_ASIO_HEADER(execution.hpp)
#include SLUICE_ASIO_HEADER(execution_context.hpp)
#include SLUICE_ASIO_HEADER(query.hpp)
#include SLUICE_ASIO_HEADER(system_executor.hpp)

#include <sluice/platform/platform.hpp>

namespace sluice::detail::SLUICE_ASIO_FLAVOUR {

namespace asio = SLUICE_ASIO_NAMESPACE;

template <class E>
concept ContextIsQueried = asio::can_query_v<const E&, asio::execution::context_t>;

/// An executor of the older kind, such as io_context::strand, has a context() instead of the query.
/// An inline executor has neither.
template <class E>
concept HasContext = ContextIsQueried<E> || !asio::execution::is_executor<E>::value;

template <class E>
[[nodiscard]] asio::execution_context& context_of(const E& executor) {
  if constexpr (ContextIsQueried<E>) {
    return asio::query(executor, asio::execution::context);
  } else if constexpr (HasContext<E>) {
    return executor.context();
  } else {
    return context_of(asio::system_executor());
  }
}

/// The part of a context's state that a late notifier may need after the context has gone.
struct ContextLocks {
  /// A notifier knows nothing of the context that it posts to, so the context's owner cannot wait
  /// for it. Instead the shutdown waits for a post that is under way, and refuses later ones.
  platform::Mutex posting;
  bool open = true;

  /// Serialises the pushes to a single-producer queue, which any thread may run once it is closing.
  /// Recursive, as a push that is refused may wake another.
  platform::RecursiveMutex sole_producer;
};

/// An execution context's unfinished operations, which it must give up when it shuts down.
class PendingOperations final : public asio::execution_context::service {
 public:
  using key_type = PendingOperations;

  class Pending {
   public:
    virtual void give_up() noexcept = 0;
    /// Destroys the handler, and with it perhaps this.
    virtual void discard() noexcept = 0;

   protected:
    ~Pending() = default;
  };
  using Link = std::list<Pending*>::iterator;

  explicit PendingOperations(asio::execution_context& context) : service(context) {}

  [[nodiscard]] const std::shared_ptr<ContextLocks>& locks() const noexcept { return locks_; }

  [[nodiscard]] Link add(Pending& operation) {
    const std::scoped_lock lock(mutex_);
    return pending_.insert(pending_.end(), &operation);
  }
  void remove(Link link) noexcept {
    const std::scoped_lock lock(mutex_);
    pending_.erase(link);
  }

 private:
  void shutdown() override {
    {
      const std::scoped_lock lock(locks_->posting);
      locks_->open = false;
    }
    // All leave their queues first, as one's handler may own another's queue.
    for (Pending* operation : pending_) operation->give_up();
    for (Pending* operation : std::exchange(pending_, {})) operation->discard();
  }

  std::shared_ptr<ContextLocks> locks_ = std::make_shared<ContextLocks>();
  platform::Mutex mutex_;
  std::list<Pending*> pending_;
};

}  // namespace sluice::detail::SLUICE_ASIO_FLAVOUR
