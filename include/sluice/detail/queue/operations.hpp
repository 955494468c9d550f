#pragma once

// The blocking pop and push, as Operations on any queue.

#include <memory>
#include <new>
#include <optional>
#include <utility>

#include <sluice/detail/wait/operation.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

[[nodiscard]] constexpr Outcome outcome_of(Status status) noexcept {
  if (status == Status::ok) return Outcome::ok;
  return status == Status::empty || status == Status::full ? Outcome::blocked : Outcome::ended;
}

template <class Queue>
class PopOperation {
 public:
  using Value = Result<typename Queue::value_type>;

  explicit PopOperation(Queue& queue) noexcept : queue_(queue) {}

  [[nodiscard]] SLUICE_FAST_PATH Outcome attempt() noexcept {
    std::destroy_at(&result_);  // Elements need not be assignable, and so neither is a Result.
    ::new (static_cast<void*>(&result_)) Value(queue_.try_pop());
    return outcome_of(status());
  }
  [[nodiscard]] Event& event() const noexcept { return queue_.elements_event(); }

  [[nodiscard]] Status status() const noexcept { return result_.status(); }
  [[nodiscard]] Value&& result() noexcept { return std::move(result_); }

 private:
  Queue& queue_;
  Value result_{Status::empty};
};

/// A push that a close refuses. `Element` is the queue's `T`, or a reference to the caller's.
template <class Queue, class Element>
class PushOperation {
 public:
  using Value = Status;

  PushOperation(Queue& queue, Element element) noexcept
      : queue_(queue), element_(std::forward<Element>(element)) {}

  [[nodiscard]] SLUICE_FAST_PATH Outcome attempt() { return attempt_on(queue_); }
  [[nodiscard]] Event& event() const noexcept { return queue_.room_event(); }

  [[nodiscard]] Status status() const noexcept { return status_; }
  [[nodiscard]] Status result() const noexcept { return status_; }

 protected:
  [[nodiscard]] Queue& queue() const noexcept { return queue_; }
  [[nodiscard]] SLUICE_FAST_PATH Outcome attempt_on(auto& target) {
    return outcome_of(status_ = target.try_push(std::move(element_)));
  }

 private:
  Queue& queue_;
  Element element_;
  Status status_ = Status::full;
};

/// A push that a close waits for, from the moment that it finds the queue full.
template <class Queue, class Element>
class GracefulPushOperation : public PushOperation<Queue, Element> {
 public:
  using PushOperation<Queue, Element>::PushOperation;

  /// From now on, instead.
  void begin_waiting() noexcept { pending_.emplace(this->queue().begin_push()); }

  [[nodiscard]] Outcome attempt() {
    if (!pending_) {
      const Outcome outcome = this->attempt_on(this->queue());
      if (outcome != Outcome::blocked) return outcome;
      begin_waiting();
    }
    return this->attempt_on(*pending_);
  }

 private:
  std::optional<decltype(std::declval<Queue&>().begin_push())> pending_;
};

}  // namespace sluice::detail
