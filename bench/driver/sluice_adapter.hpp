#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <sluice/status.hpp>

namespace sluice::bench {

/// Adapts any of sluice's queues. Derive from it to say how a Workload constructs the queue.
template <class Queue, class T>
class SluiceAdapter {
 public:
  using Item = T;

  SluiceAdapter() = default;
  explicit SluiceAdapter(const auto& options) : queue_(options) {}

  // The compiler inlines the peers' adapters unasked, but would leave these as an extra call.
  [[gnu::always_inline]] bool try_push(T& item) {
    return queue_.try_push(std::move(item)) == Status::ok;
  }
  [[gnu::always_inline]] bool try_pop(T& item) { return take(queue_.try_pop(), item); }

  // A refused push shows in the checksum.
  [[gnu::always_inline]] void push(T& item) { (void)queue_.push(std::move(item)); }
  [[gnu::always_inline]] bool pop(T& item) { return take(queue_.pop(), item); }

  std::size_t try_push_many(std::span<T> items) { return queue_.try_push_many(items).count; }
  std::size_t try_pop_many(std::span<T> items) {
    return queue_.try_pop_many(items.data(), items.size()).count;
  }

  void push_many(std::span<T> items) { (void)queue_.push_many(items); }
  std::size_t pop_many(std::span<T> items) {
    return queue_.pop_up_to(items.data(), items.size()).count;
  }

  void close() { queue_.close(); }

 private:
  static bool take(Result<T>&& result, T& item) {
    if (!result) return false;
    item = *std::move(result);
    return true;
  }

  Queue queue_;
};

}  // namespace sluice::bench
