#pragma once

#include <cstddef>
#include <deque>
#include <stop_token>

#include <sluice/fifo_queue.hpp>

namespace sluice::detail {

/// Threads in a circle, who hand one baton round in a fixed order. Seat 0 has it first. The baton
/// travels through queues, so each turn happens before the next.
class Turns {
 public:
  explicit Turns(std::size_t seats);

  /// False if `token` fired first.
  [[nodiscard]] bool await(std::size_t seat, const std::stop_token& token);

  // For the seat that has the baton.
  void pass(std::size_t seat);
  /// Passes it for the last time.
  void leave(std::size_t seat);
  [[nodiscard]] bool is_last(std::size_t seat) const { return seats_[seat].next == seat; }

 private:
  struct Baton {};
  struct Seat {
    FifoQueue<Baton> hand{1};
    std::size_t previous = 0;  // The links belong to whoever has the baton.
    std::size_t next = 0;
  };

  std::deque<Seat> seats_;
};

/// How many steps a thread takes in a turn. Passing the baton costs a wake-up, so a turn should
/// yield many items; but a step's yield is known only afterwards, and may be huge. So the length
/// starts at one and at most doubles. It depends on the data alone, and so repeats.
class TurnLength {
 public:
  explicit TurnLength(std::size_t items_a_turn) noexcept : items_a_turn_(items_a_turn) {}

  [[nodiscard]] std::size_t steps() const noexcept { return steps_; }
  /// After a turn that yielded `items`.
  void adapt(std::size_t items) noexcept;

 private:
  std::size_t items_a_turn_;
  std::size_t steps_ = 1;
};

}  // namespace sluice::detail
