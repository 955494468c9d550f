#pragma once

// Making exactly one of several operations take effect, without a lock on any of their queues.
//
// SELECT1. The cases are tried in a random order, so the first that is ready is any with equal
//     chance.
// SELECT2. In order, a case is taken only if each earlier one was found blocked after it was found
//     ready. So a sole consumer cannot overtake an element that was there before the one it takes.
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

/// An operation, and what can be learnt of it without attempting it. A user's own queue need not
/// tell.
template <class O, class Queue>
class Peekable : public O {
 public:
  template <class... Args>
  explicit Peekable(Queue& queue, Args&&... args)
      : O(queue, std::forward<Args>(args)...), viewed_(queue) {}

  /// True only if an attempt would be `blocked`.
  [[nodiscard]] bool is_plainly_blocked() const {
    if constexpr (!requires { viewed_.is_sealed(); }) {
      return false;
    } else if constexpr (std::same_as<typename O::Value, Status>) {
      return viewed_.size() >= viewed_.capacity() && !viewed_.is_closed();
    } else {
      return viewed_.size() == 0 && !viewed_.is_sealed();
    }
  }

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

/// One call's choice among `count` operations. `with(i, f)` returns what `f` does when given
/// operation i, which is Peekable.
template <class With>
class Choice {
 public:
  Choice(std::size_t count, With with) noexcept : count_(count), with_(with) {}

  /// Each of these returns the number of the operation that took effect.
  [[nodiscard]] Result<std::size_t> at_random(const Wait& wait) {  // SELECT1
    const RandomOrder order(count_, random_for_choice());
    return make(
        wait, [&](std::size_t place) { return attempt(order[place]); },
        [&](std::size_t place) -> Event& { return event(order[place]); });
  }
  template <std::size_t kCount>
  [[nodiscard]] Result<std::size_t> in_order(const Wait& wait) {
    return make(
        wait, [this](std::size_t i) { return this->template attempt_after_earlier<kCount>(i); },
        [this](std::size_t i) -> Event& { return event(i); });
  }

 private:
  [[nodiscard]] Result<std::size_t> make(const Wait& wait, auto attempt_at, auto event_at) {
    Outcome outcome = attempt_any(count_, attempt_at);
    if (outcome == Outcome::blocked) {
      const Status status = Waiter(wait).retry(Choices{count_, attempt_at, event_at});
      if (status == Status::stopped) return Result<std::size_t>(status);
      outcome = status == Status::timeout ? confirm_blocked(attempt_at)
                : status == Status::ok    ? Outcome::ok
                                          : Outcome::ended;
    }
    if (outcome == Outcome::ok && !cancelled_) return Result<std::size_t>(std::in_place, latest_);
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

  /// A digest, as there is no room for a word from each queue.
  [[nodiscard]] std::uint64_t progress() const {
    std::uint64_t digest = 0;
    for (std::size_t i = 0; i != count_; ++i) {
      digest =
          Random(digest + with_(i, [](auto& operation) { return operation.progress(); })).next();
    }
    return digest;
  }

  template <std::size_t kCount>
  [[nodiscard]] Outcome attempt_after_earlier(std::size_t last) {  // SELECT2
    std::array<bool, kCount> blocked{};
    for (std::size_t i = last; i != 0 && i < kCount; --i) {
      blocked[i] = with_(i, [](auto& operation) { return operation.is_plainly_blocked(); });
      if (blocked[last]) return Outcome::blocked;
    }
    for (std::size_t i = 0; i != last && i + 1 < kCount; ++i) {
      if (blocked[i] || attempt(i) != Outcome::ok) continue;
      event(last).pass_on();  // The waiter takes this for the use of that event's wake-up.
      return Outcome::ok;
    }
    return attempt(last);
  }

  /// A cancelled queue does not drop out, but decides the call.
  [[nodiscard]] Outcome attempt(std::size_t i) {
    return with_(latest_ = i, [this](auto& operation) {
      const Outcome outcome = operation.attempt();
      cancelled_ = outcome == Outcome::ended && operation.status() == Status::cancelled;
      return cancelled_ ? Outcome::ok : outcome;
    });
  }
  [[nodiscard]] Event& event(std::size_t i) const {
    return *with_(i, [](auto& operation) { return &operation.event(); });
  }

  std::size_t count_;
  With with_;
  std::size_t latest_ = 0;
  bool cancelled_ = false;
};

}  // namespace sluice::detail
