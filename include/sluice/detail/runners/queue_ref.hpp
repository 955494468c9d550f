#pragma once

#include <exception>
#include <optional>

#include <sluice/queue_concepts.hpp>
#include <sluice/queue_identity.hpp>

namespace sluice::detail {

/// A ClosableQueue with its type erased.
class QueueRef {
 public:
  virtual ~QueueRef() = default;

  [[nodiscard]] virtual QueueIdentity identity() const noexcept = 0;
  virtual void close() noexcept = 0;
  virtual void cancel(const std::exception_ptr& cause) noexcept = 0;
  [[nodiscard]] virtual bool is_closed() const noexcept = 0;
  [[nodiscard]] virtual bool is_cancelled() const noexcept = 0;
  [[nodiscard]] virtual std::exception_ptr cause() const noexcept = 0;
  /// Empty if the queue cannot tell.
  [[nodiscard]] virtual std::optional<bool> has_waiting_consumers() noexcept = 0;
};

template <ClosableQueue Queue>
class QueueRefTo final : public QueueRef {
 public:
  explicit QueueRefTo(Queue& queue) noexcept : queue_(queue) {}

  QueueIdentity identity() const noexcept override { return QueueIdentity::of(queue_); }
  void close() noexcept override { queue_.close(); }
  void cancel(const std::exception_ptr& cause) noexcept override { queue_.cancel(cause); }
  bool is_closed() const noexcept override { return queue_.is_closed(); }
  bool is_cancelled() const noexcept override { return queue_.is_cancelled(); }
  std::exception_ptr cause() const noexcept override { return queue_.cause(); }
  std::optional<bool> has_waiting_consumers() noexcept override {
    if constexpr (requires { queue_.has_waiting_consumers(); }) {
      return queue_.has_waiting_consumers();
    } else {
      return std::nullopt;
    }
  }

 private:
  Queue& queue_;
};

}  // namespace sluice::detail
