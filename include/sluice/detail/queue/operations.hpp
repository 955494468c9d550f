#pragma once

// The blocking pop and push, as Operations on any queue.

#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/offers.hpp>
#include <sluice/detail/wait/operation.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

[[nodiscard]] constexpr Outcome outcome_of(Status status) noexcept {
  if (status == Status::ok) return Outcome::ok;
  return status == Status::empty || status == Status::full ? Outcome::blocked : Outcome::ended;
}

/// Nothing may be thrown through a waiter. So if an element's move can throw, an attempt in which
/// it does counts as `ok`, and the exception comes with the result.
template <class T, bool = MoveOffer<T>::kNothrow>
class HeldException {
 public:
  /// Returns false if `call` threw.
  [[nodiscard]] bool guard(auto call) noexcept {
    SLUICE_TRY { call(); }
    SLUICE_CATCH_ALL {
      error_ = std::current_exception();
    }
    return !error_;
  }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
};
template <class T>
class HeldException<T, true> {
 public:
  [[nodiscard]] SLUICE_FAST_PATH static bool guard(auto call) { return call(), true; }
  static void rethrow() noexcept {}
};

template <class Queue>
class PopOperation {
 public:
  using Value = Result<typename Queue::value_type>;

  explicit PopOperation(Queue& queue) noexcept : queue_(queue) {}

  [[nodiscard]] SLUICE_FAST_PATH Outcome attempt() noexcept {
    std::destroy_at(&result_);  // Elements need not be assignable, and so neither is a Result.
    if (!thrown_.guard([this] { ::new (static_cast<void*>(&result_)) Value(queue_.try_pop()); }))
      std::construct_at(&result_, Status::ok);
    return outcome_of(status());
  }
  [[nodiscard]] Event& event() const noexcept { return queue_.elements_event(); }

  [[nodiscard]] Status status() const noexcept { return result_.status(); }
  [[nodiscard]] Value&& result() { return thrown_.rethrow(), std::move(result_); }

 private:
  Queue& queue_;
  Value result_{Status::empty};
  [[no_unique_address]] HeldException<typename Queue::value_type> thrown_;
};

/// A push that a close refuses. `Element` is the queue's `T`, or a reference to the caller's.
template <class Queue, class Element>
class PushOperation {
 public:
  using Value = Status;

  PushOperation(Queue& queue,
                Element element) noexcept(std::is_nothrow_move_constructible_v<Element>)
      : queue_(queue), element_(std::forward<Element>(element)) {}

  [[nodiscard]] SLUICE_FAST_PATH Outcome attempt() { return attempt_on(queue_); }
  [[nodiscard]] Event& event() const noexcept { return queue_.room_event(); }

  [[nodiscard]] Status status() const noexcept { return status_; }
  [[nodiscard]] Status result() const { return thrown_.rethrow(), status_; }

 protected:
  [[nodiscard]] Queue& queue() const noexcept { return queue_; }
  [[nodiscard]] SLUICE_FAST_PATH Outcome attempt_on(auto& target) {
    if (!thrown_.guard([&] { status_ = target.try_push(std::move(element_)); }))
      status_ = Status::ok;
    return outcome_of(status_);
  }

 private:
  Queue& queue_;
  Element element_;
  Status status_ = Status::full;
  [[no_unique_address]] HeldException<typename Queue::value_type> thrown_;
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
