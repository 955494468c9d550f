#pragma once

// A queue's contract, as far as the checks need it in numbers.

#include <algorithm>
#include <cstddef>
#include <limits>

#include "support/history.hpp"

namespace sluice::test {

enum class Order { fifo, any };

enum class Sharing {
  any_threads,
  /// One push and one pop at a time, and only calls that happen before others precede them.
  one_each_side,
};

struct Spec {
  static constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max();

  std::size_t capacity = 1;
  Order order = Order::fifo;
  std::size_t floor = 0;  ///< So many elements stay until the queue has ended.
  Sharing sharing = Sharing::any_threads;
  /// The most cells that a batch holds at a time. Only a check that has itself built a queue with
  /// longer runs may raise it.
  std::size_t longest_run = std::max<std::size_t>(capacity / 8, 1);
  /// A longer pop_exactly sets its number aside in one step, and draws the elements afterwards.
  std::size_t longest_draw = kUnbounded;

  /// Whether a call takes all that it asks for in one step, while the queue is open.
  [[nodiscard]] constexpr bool takes_at_once(Op op, std::size_t asked) const {
    return op == Op::pop_exactly && asked <= capacity - floor;
  }

  /// The rule of progress: the most cells that a call may keep from the other threads.
  [[nodiscard]] constexpr std::size_t most_held(Op op, std::size_t asked) const {
    if (!is_push(op) && !is_pop(op)) return 0;
    return op == Op::pop_exactly ? asked : std::min(asked, longest_run);
  }

  /// Whether an open queue of this size gives a call nothing to do.
  [[nodiscard]] constexpr bool must_wait(Op op, std::size_t asked, std::size_t size) const {
    return is_push(op) ? size >= capacity : size < floor + (takes_at_once(op, asked) ? asked : 1);
  }
};

}  // namespace sluice::test
