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
  SLUICE_API explicit Turns(std::size_t seats);

  /// False if `token` fired first.
  [[nodiscard]] SLUICE_API bool await(std::size_t seat, const std::stop_token& token);

  // For the seat that has the baton.
  SLUICE_API void pass(std::size_t seat);
  /// Passes it for the last time.
  SLUICE_API void leave(std::size_t seat);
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

}  // namespace sluice::detail
