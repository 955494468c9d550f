#pragma once

// Popping into an output iterator.

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/batch_limit.hpp>
#include <sluice/detail/queue/element_queue.hpp>
#include <sluice/detail/queue/output_sink.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// One batch pop. `most`, `least` and the counts that it returns include what it has already taken.
template <class T, Core C, class Output>
class BatchPop {
 public:
  BatchPop(ElementQueue<T, C>& queue, Output output) : queue_(queue), sink_(std::move(output)) {}

  Transferred what_is_there(std::size_t most) {
    BatchLimit limit(queue_.capacity());
    Outcome outcome = Outcome::ok;
    while (count_ < most && outcome == Outcome::ok) {
      const std::size_t wanted =
          limit.allowed(count_, most - count_, [this] { return queue_.size(); });
      if (wanted == 0) break;
      FilledCells filled;
      outcome = queue_.claim(filled, safe_step(wanted));
      if (outcome == Outcome::ok) {
        drain(filled, filled.size());
      } else if (count_ == 0 && outcome == Outcome::blocked && queue_.delay_for_elements()) {
        outcome = Outcome::ok;
      }
    }
    return {count_, count_ != 0 ? Status::ok : queue_.status_of(outcome, Status::empty)};
  }

  /// Waits until it has `least`, and takes no more than `most`.
  Transferred as_they_come(std::size_t least, std::size_t most, const Wait& wait) {
    Waiter waiter(wait);
    while (count_ < least) {
      FilledCells filled;
      const Status status = queue_.await_elements(filled, safe_step(most - count_), waiter);
      if (status != Status::ok) return {count_, status};
      drain(filled, filled.size());
    }
    return {count_, Status::ok};
  }

  Transferred exactly(std::size_t wanted, const Wait& wait) {
    const bool sealed = queue_.core().close_state() == CloseState::sealed;
    if (wanted == 0 || (wanted > queue_.largest_batch() && !sealed))
      return as_they_come(wanted, wanted, wait);
    if constexpr (OutputSink<T, Output>::kCanReserve)
      sink_.reserve(sealed ? std::min(wanted, queue_.size()) : wanted);
    FilledCells filled;
    const Status status = queue_.await_exactly(filled, wanted, wait);
    if (status == Status::ok) drain(filled, wanted);
    return {count_, status};
  }

 private:
  using FilledCells = typename C::FilledCells;

  /// How many of `wanted` to claim at once, so that an exception loses one element at most.
  [[nodiscard]] std::size_t safe_step(std::size_t wanted) {
    if constexpr (OutputSink<T, Output>::kCanReserve) {
      if (sink_.sure_room() < wanted)
        sink_.reserve(std::clamp<std::size_t>(queue_.size(), 1, wanted));
      if constexpr (!std::is_nothrow_move_constructible_v<T>) return 1;
    }
    return std::clamp<std::size_t>(sink_.sure_room(), 1, wanted);
  }

  void drain(FilledCells& filled, std::size_t count) {
    queue_.drain(filled, sink_);
    count_ += count;
    sink_.rethrow_failure();
  }

  ElementQueue<T, C>& queue_;
  OutputSink<T, Output> sink_;
  std::size_t count_ = 0;
};

}  // namespace sluice::detail
