#pragma once

#include <cstddef>
#include <exception>
#include <iterator>
#include <optional>
#include <utility>

#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Pops until a queue is closed, and throws at any other end. It pops only when asked for an
/// element or about the end, so a loop that stops early has taken nothing it did not see.
template <class Queue>
class PopIterator {
 public:
  using value_type = typename Queue::value_type;
  using difference_type = std::ptrdiff_t;

  explicit PopIterator(Queue& queue, Wait wait = {}) noexcept
      : queue_(&queue), wait_(std::move(wait)) {}
  PopIterator(PopIterator&&) noexcept = default;
  PopIterator& operator=(PopIterator&& other) noexcept {
    if (this != &other) {  // By hand, because elements need not be assignable.
      queue_ = other.queue_;
      wait_ = std::move(other.wait_);
      current_.reset();
      if (other.current_) current_.emplace(*std::move(other.current_));
    }
    return *this;
  }

  /// An rvalue, so that `for (T item : queue)` moves.
  [[nodiscard]] value_type&& operator*() const { return *std::move(fetch()); }

  PopIterator& operator++() {
    fetch().reset();
    return *this;
  }
  void operator++(int) { ++*this; }

  [[nodiscard]] bool operator==(std::default_sentinel_t /*end*/) const { return !fetch(); }

 private:
  std::optional<value_type>& fetch() const {
    if (current_) return current_;
    if (Result<value_type> next = queue_->pop(wait_)) {
      current_.emplace(*std::move(next));
    } else if (next.status() != Status::closed) {
      const std::exception_ptr cause =
          next.status() == Status::cancelled ? queue_->cause() : nullptr;
      if (cause) std::rethrow_exception(cause);
      throw StatusError(next.status());
    }
    return current_;
  }

  Queue* queue_;
  Wait wait_;
  mutable std::optional<value_type> current_;
};

}  // namespace sluice::detail
