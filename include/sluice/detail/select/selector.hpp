#pragma once

// Making exactly one of several operations take effect, without a lock on any of their queues.
//
// SELECT1. The cases are tried in a random order, so the first that is ready is any with equal
//     chance.
// SELECT2. With in_order, a case is first found ready, and then each earlier one is found blocked.
//     So a sole consumer cannot overtake an element that was there before the one it takes.
// SELECT3. A timeout needs two sweeps that find every case blocked, while no queue is popped from
//     (a double collect). Only a pop empties a queue, or gives a full one room. So no case was
//     ready between the sweeps.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/select/random_order.hpp>
#include <sluice/detail/util/random.hpp>
#include <sluice/detail/wait/waiter.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// An operation whose queue can be examined without an attempt. A user's own queue may lack the
/// calls for that, and then gives the cautious answers.
template <class O, class Queue>
class PeekableOperation : public O {
 public:
  template <class... Args>
  explicit PeekableOperation(Queue& queue, Args&&... args)
      : O(queue, std::forward<Args>(args)...), viewed_(queue) {}

  /// True if an attempt would certainly be `blocked`. False means "not known".
  [[nodiscard]] bool is_certainly_blocked() const {
    if constexpr (!requires { viewed_.is_sealed(); }) {
      return false;
    } else if constexpr (std::same_as<typename O::Value, Status>) {
      return viewed_.size() >= viewed_.capacity() && !viewed_.is_closed();
    } else {
      return viewed_.size() == 0 && !viewed_.is_sealed();
    }
  }

  /// Changes with every pop from the queue.
  [[nodiscard]] std::uint64_t progress() const {
    if constexpr (requires { std::uint64_t{viewed_.progress()}; }) {
      return viewed_.progress();
    } else {
      return 0;
    }
  }

 private:
  Queue& viewed_;
};

/// Makes one of `count` operations take effect, for one call of select() or pop_any().
/// `visit(i, f)` calls `f` with PeekableOperation i, and returns its result.
template <class Visit>
class Selector {
 public:
  Selector(std::size_t count, Visit visit) noexcept : count_(count), visit_(visit) {}

  /// Each of these returns the number of the operation that took effect.
  [[nodiscard]] Result<std::size_t> at_random(const Wait& wait) {  // SELECT1
    const RandomOrder order(count_, random_for_select());
    return run(
        wait, [&](std::size_t position) { return attempt(order[position]); },
        [&](std::size_t position) -> Event& { return event(order[position]); });
  }
  template <std::size_t kCount>
  [[nodiscard]] Result<std::size_t> in_order(const Wait& wait) {
    return run(
        wait, [this](std::size_t i) { return this->template attempt_after_earlier<kCount>(i); },
        [this](std::size_t i) -> Event& { return event(i); });
  }

 private:
  [[nodiscard]] Result<std::size_t> run(const Wait& wait, auto attempt_at, auto event_at) {
    Outcome outcome = attempt_any(count_, attempt_at);
    if (outcome == Outcome::blocked) {
      const Status status = Waiter(wait).retry(OperationSet{count_, attempt_at, event_at});
      if (status == Status::stopped) return Result<std::size_t>(status);
      outcome = status == Status::timeout ? confirm_blocked(attempt_at)
                : status == Status::ok    ? Outcome::ok
                                          : Outcome::ended;
    }
    if (outcome == Outcome::ok && !cancelled_)
      return Result<std::size_t>(std::in_place, last_attempted_);
    return Result<std::size_t>(outcome == Outcome::ok      ? Status::cancelled
                               : outcome == Outcome::ended ? Status::closed
                                                           : Status::timeout);
  }

  /// Lock-free: it goes round again only if another call has popped.
  [[nodiscard]] Outcome confirm_blocked(auto& attempt_at) {  // SELECT3
    if (count_ == 1) return Outcome::blocked;
    for (std::uint64_t before = progress();;) {
      for (int sweep = 0; sweep != 2; ++sweep) {
        const Outcome outcome = attempt_any(count_, attempt_at);
        if (outcome != Outcome::blocked) return outcome;
      }
      const std::uint64_t after = progress();
      if (std::exchange(before, after) == after) return Outcome::blocked;
    }
  }

  /// A hash of all the queues' progress(), as keeping a word for each would need an allocation.
  [[nodiscard]] std::uint64_t progress() const {
    std::uint64_t digest = 0;
    for (std::size_t i = 0; i != count_; ++i) {
      digest =
          Random(digest + visit_(i, [](auto& operation) { return operation.progress(); })).next();
    }
    return digest;
  }

  template <std::size_t kCount>
  [[nodiscard]] Outcome attempt_after_earlier(std::size_t last) {  // SELECT2
    std::array<bool, kCount> blocked{};
    for (std::size_t i = last; i != 0 && i < kCount; --i) {
      blocked[i] = visit_(i, [](auto& operation) { return operation.is_certainly_blocked(); });
      if (blocked[last]) return Outcome::blocked;
    }
    for (std::size_t i = 0; i != last && i + 1 < kCount; ++i) {
      if (blocked[i] || attempt(i) != Outcome::ok) continue;
      event(last).pass_on();  // The Waiter will think that this `ok` used that event's wake-up.
      return Outcome::ok;
    }
    return attempt(last);
  }

  /// A cancelled queue does not drop out. It counts as `ok` here, and so ends the call.
  [[nodiscard]] Outcome attempt(std::size_t i) {
    return visit_(last_attempted_ = i, [this](auto& operation) {
      const Outcome outcome = operation.attempt();
      cancelled_ = outcome == Outcome::ended && operation.status() == Status::cancelled;
      return cancelled_ ? Outcome::ok : outcome;
    });
  }
  [[nodiscard]] Event& event(std::size_t i) const {
    return *visit_(i, [](auto& operation) { return &operation.event(); });
  }

  std::size_t count_;
  Visit visit_;
  std::size_t last_attempted_ = 0;
  bool cancelled_ = false;
};

}  // namespace sluice::detail
