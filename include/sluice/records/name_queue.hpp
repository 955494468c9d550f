#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <string>

#include <sluice/detail/runners/operation_token.hpp>
#include <sluice/queue_identity.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice {

/// Where a reader gets its file names: any queue or stage of strings. If it has a cause(), that is
/// what a read throws once pop() says `cancelled`.
template <class Queue>
concept NameQueue = requires(Queue& queue, const Wait& wait) {
  { queue.pop(wait) } -> std::same_as<Result<std::string>>;
};

namespace detail {

/// A borrowed NameQueue with its type erased.
class NameQueueRef {
 public:
  template <NameQueue Queue>
  explicit NameQueueRef(Queue& queue) noexcept
      : queue_(std::addressof(queue)), pop_(pop_from<Queue>), identity_(QueueIdentity::of(queue)) {}

  /// Throws where the queue says `cancelled`, so that a broken stream cannot end a loop quietly.
  Result<std::string> next(const Wait& wait) const {
    return pop_(queue_, OperationToken::added_to(wait));
  }

  [[nodiscard]] QueueIdentity identity() const noexcept { return identity_; }

 private:
  template <class Queue>
  static Result<std::string> pop_from(const void* erased, const Wait& wait) {
    Queue& queue = *static_cast<Queue*>(const_cast<void*>(erased));  // As const as it was.
    Result<std::string> name = queue.pop(wait);
    if (name.status() != Status::cancelled) return name;
    if constexpr (requires { queue.cause(); }) {
      if (const std::exception_ptr cause = queue.cause()) std::rethrow_exception(cause);
    }
    throw StatusError(Status::cancelled);
  }

  const void* queue_;
  Result<std::string> (*pop_)(const void*, const Wait&);
  QueueIdentity identity_;
};

}  // namespace detail
}  // namespace sluice
