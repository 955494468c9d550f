#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <new>
#include <utility>

#include <sluice/queue_concepts.hpp>

namespace sluice::test {

/// A user's own queue, written from the manual alone.
class OwnQueue {
 public:
  using value_type = int;

  explicit OwnQueue(std::size_t capacity) : capacity_(capacity) {}

  Status try_push(int&& value) {
    const Status status = push_unannounced(value);
    if (status == Status::ok) elements_.notify(1);
    return status;
  }
  Result<int> try_pop() noexcept {
    std::unique_lock lock(mutex_);
    if (items_.empty()) return Result<int>(closed_ ? Status::closed : Status::empty);
    const Result<int> front(std::in_place, items_.front());
    items_.pop_front();
    lock.unlock();
    room_.notify(1);
    return front;
  }
  void close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    lock.unlock();
    elements_.notify_all();
    room_.notify_all();
  }

  /// Its close() waits for no push.
  auto begin_push() {
    struct Pending {
      Status try_push(int&& value) const { return queue->try_push(int{value}); }
      OwnQueue* queue;
    };
    return Pending{this};
  }

  Event& elements_event() { return elements_; }
  Event& room_event() { return room_; }

  // For the tests.

  std::size_t size() {
    const std::scoped_lock lock(mutex_);
    return items_.size();
  }

  /// As a push whose thread is suspended before it notifies.
  Status push_unannounced(int value) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(out_of_memory_, false)) throw std::bad_alloc();
    if (closed_) return Status::closed;
    if (items_.size() == capacity_) return Status::full;
    items_.push_back(value);
    return Status::ok;
  }
  void fail_the_next_push() { out_of_memory_ = true; }

 private:
  std::mutex mutex_;
  std::deque<int> items_;
  std::size_t capacity_;
  bool closed_ = false;
  bool out_of_memory_ = false;
  Event elements_;
  Event room_;
};

static_assert(PopQueue<OwnQueue> && GracefulQueue<OwnQueue>);

}  // namespace sluice::test
