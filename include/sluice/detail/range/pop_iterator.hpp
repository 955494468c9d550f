#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <iterator>
#include <limits>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/offers.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Lets a loop take as many elements as the queue held when a stop was requested, and no more.
template <class Queue>
class StopAllowance {
 public:
  StopAllowance() = default;
  /// Neither keeps its stop callback. The next spend() registers a new one.
  StopAllowance(StopAllowance&& other) noexcept { *this = std::move(other); }
  StopAllowance& operator=(StopAllowance&& other) noexcept {
    on_stop_.reset();
    other.on_stop_.reset();
    left_.store(other.left_.load(std::memory_order_relaxed), std::memory_order_relaxed);
    return *this;
  }

  /// Returns whether the loop may take another element, and counts it.
  [[nodiscard]] bool spend(const Queue& queue, const std::stop_token& token) noexcept {
    if (!token.stop_possible()) return true;
    const Count count{*this, queue};
    if (!on_stop_) on_stop_.emplace(token, count);
    if (!token.stop_requested()) return true;
    count();  // The callback may be yet to run.
    const std::size_t left = left_.load(std::memory_order_relaxed);
    if (left != 0) left_.store(left - 1, std::memory_order_relaxed);
    return left != 0;
  }

 private:
  static constexpr std::size_t kUnknown = std::numeric_limits<std::size_t>::max();

  /// The stop callback. The first call records the queue's size.
  struct Count {
    StopAllowance& allowance;
    const Queue& queue;

    void operator()() const noexcept {
      std::size_t unknown = kUnknown;
      if (allowance.left_.load(std::memory_order_relaxed) != unknown) return;
      std::size_t stored = 0;
      if constexpr (requires { queue.size(); }) stored = queue.size();
      allowance.left_.compare_exchange_strong(unknown, stored, std::memory_order_relaxed);
    }
  };

  platform::Atomic<std::size_t> left_{kUnknown};
  std::optional<platform::StopCallback<Count>> on_stop_;
};

/// Pops until a queue is closed, and throws at any other end. It pops only when asked for an
/// element or about the end, so a loop that stops early has taken nothing it did not see.
template <class Queue>
class PopIterator {
  static constexpr bool kNothrowMove =
      std::is_nothrow_move_constructible_v<typename Queue::value_type>;

 public:
  using value_type = typename Queue::value_type;
  using difference_type = std::ptrdiff_t;
  /// `for (T item : queue)` moves only from an rvalue, and `for (auto& item : queue)` binds only to
  /// an lvalue. So this is an lvalue only where a copy surely compiles and just copies bytes.
  using Reference =
      std::conditional_t<MovesAsBytes<value_type> || std::same_as<value_type, std::string>,
                         value_type&, value_type&&>;

  explicit PopIterator(Queue& queue, Wait wait = {}) noexcept
      : queue_(&queue), wait_(std::move(wait)) {}
  PopIterator(PopIterator&&) noexcept(kNothrowMove) = default;
  PopIterator& operator=(PopIterator&& other) noexcept(kNothrowMove) {
    if (this != &other) {  // By hand, because elements need not be assignable.
      queue_ = other.queue_;
      wait_ = std::move(other.wait_);
      allowance_ = std::move(other.allowance_);
      current_.reset();
      if (other.current_) current_.emplace(*std::move(other.current_));
    }
    return *this;
  }

  /// Another, for a new loop with the same Wait.
  [[nodiscard]] PopIterator restarted() const noexcept { return PopIterator(*queue_, wait_); }

  [[nodiscard]] Reference operator*() const { return static_cast<Reference>(*fetch()); }

  PopIterator& operator++() {
    fetch().reset();
    return *this;
  }
  void operator++(int) { ++*this; }

  [[nodiscard]] bool operator==(std::default_sentinel_t /*end*/) const { return !fetch(); }

 private:
  [[nodiscard]] Result<value_type> pop() const {
    if (allowance_.spend(*queue_, wait_.stop_token())) return queue_->pop(wait_);
    // A stop must not hide how the queue has ended.
    if constexpr (ClosableQueue<Queue> && requires { queue_->size(); }) {
      if (queue_->is_cancelled()) return Result<value_type>(Status::cancelled);
      if (queue_->is_closed() && queue_->size() == 0) return queue_->pop(wait_);
    }
    return Result<value_type>(Status::stopped);
  }

  std::optional<value_type>& fetch() const {
    if (current_) return current_;
    if (Result<value_type> next = pop()) {
      current_.emplace(*std::move(next));
    } else if (next.status() != Status::closed) {
      const std::exception_ptr cause =
          next.status() == Status::cancelled ? queue_->cause() : nullptr;
      if (cause) std::rethrow_exception(cause);
      platform::throw_error(StatusError(next.status()));
    }
    return current_;
  }

  Queue* queue_;
  Wait wait_;
  mutable StopAllowance<Queue> allowance_;
  mutable std::optional<value_type> current_;
};

}  // namespace sluice::detail
