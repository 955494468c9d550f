#pragma once

// Makes calls that are given as data, on any kind of queue. Traces, generated programs and the
// stress program all go through it.

#include <atomic>
#include <cstddef>
#include <exception>
#include <memory>
#include <memory_resource>
#include <ostream>
#include <string>

#include <sluice/wait.hpp>

#include "support/history.hpp"
#include "support/item.hpp"
#include "support/spec.hpp"

namespace sluice::test {

struct QueueConfig {
  std::size_t capacity = 1;
  Order order = Order::fifo;
  std::size_t floor = 0;   ///< ShuffleQueue only.
  std::size_t shards = 1;  ///< ShuffleQueue only.
  /// FifoQueue only. If positive, the ring has just so many spare cells, and its tickets wrap
  /// around after one lap. That brings its rarest paths within reach of a short run.
  std::size_t spare = 0;
  Sharing sharing = Sharing::any_threads;  ///< The other makes it an SpscQueue.
  bool unbounded = false;  ///< An UnboundedQueue. `capacity` then only gives a scale.
  std::pmr::memory_resource* memory = nullptr;  ///< UnboundedQueue only.

  [[nodiscard]] Spec spec() const {
    return {unbounded ? Spec::kUnbounded : capacity, order, floor, sharing};
  }
  [[nodiscard]] bool is_fifo_queue() const {
    return order == Order::fifo && sharing == Sharing::any_threads && !unbounded;
  }
};

inline constexpr QueueConfig kFifoQueue{};
inline constexpr QueueConfig kShuffleQueue{.order = Order::any};
inline constexpr QueueConfig kSpscQueue{.sharing = Sharing::one_each_side};
inline constexpr QueueConfig kUnboundedQueue{.unbounded = true};

[[nodiscard]] std::string describe(const QueueConfig& config);

inline std::ostream& operator<<(std::ostream& out, const QueueConfig& config) {
  return out << describe(config);
}

struct Request {
  Op op{};
  std::size_t count = 1;  ///< The size of a batch.
  int value = 0;  ///< The first of the consecutive values to push, or the cause of a cancel.
};

/// Whether this thread is inside a push or pop of the library's, and not in perform()'s own work.
inline constinit thread_local std::atomic<bool> is_in_queue_call{false};

/// A queue of Items.
class AnyQueue {
 public:
  [[nodiscard]] static std::unique_ptr<AnyQueue> make(const QueueConfig& config);
  virtual ~AnyQueue() = default;

  /// Fills in all but the thread and the times. Throws std::logic_error if the call miscounted, or
  /// did not move from exactly the values that it accepted.
  virtual Call perform(const Request& request, const Wait& wait = {}) = 0;
  /// Much cheaper than perform(), for long loops.
  [[nodiscard]] virtual Status try_push(Item&& item) = 0;
  virtual Result<Item> try_pop() = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;
};

}  // namespace sluice::test
