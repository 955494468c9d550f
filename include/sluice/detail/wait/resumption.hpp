#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

#include <sluice/detail/wait/event.hpp>
#include <sluice/detail/wait/operation.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// Drives an operation without a thread: each time it is woken, a step is scheduled, on which the
/// operation is attempted again. So it takes effect in the step that completes it, never in a
/// notifier's call, and until then it can be given up at no loss.
//
//      1       0
//  [ woken | busy ]
//
// U1. Whoever sets `busy` owns the operation and the entry, and must see that a step is taken. It
// is
//     set at the start, and stays set at the end. So no executor is called once it is over; but a
//     notifier that is suspended on its way to the executor delays this one waiter.
// U2. A step clears `busy` only if there has been no wake() since it last looked.
//
// [step] Hands the operation from each step to the next, and from wake() the reason for it.
template <Operation O>
class Resumption : public SharedWaker {
 public:
  bool wake() noexcept final {
    const bool was_idle =
        (state_.fetch_or(kBusy | kWoken, std::memory_order_release) & kBusy) == 0;  // [step]
    if (was_idle) schedule_step();
    return was_idle;
  }

 protected:
  explicit Resumption(O&& operation) noexcept : operation_(std::move(operation)) {}

  /// Returns whether it is over. If not, the next step may have begun already. Whoever makes
  /// `is_stopped` hold must then call wake().
  [[nodiscard]] bool step(std::predicate auto is_stopped) {
    constexpr Event::Wake kWake = Event::Wake::in_turn;
    Event& event = operation_->event();
    const auto attempt = [this] { return operation_->attempt(); };
    for (;;) {
      state_.exchange(kBusy, std::memory_order_acquire);  // [step]
      WaitEntry*& entry = entry_.write();
      if (is_stopped() ||
          leave_and_attempt(event, std::exchange(entry, nullptr), attempt) != Outcome::blocked ||
          enlist_and_attempt(event, kWake, *this, entry, attempt) != Outcome::blocked) {
        return true;
      }
      if (entry == nullptr) return schedule_step(), false;
      State busy = kBusy;
      if (state_.compare_exchange_strong(busy, 0, std::memory_order_release,  // [step], U2
                                         std::memory_order_relaxed)) {
        return false;
      }
    }
  }

  /// Once it is over: the operation's result, or `stopped` if it has none.
  [[nodiscard]] typename O::Value conclude() noexcept {
    const Status status = operation_->status();
    const bool stopped = status == Status::empty || status == Status::full;
    typename O::Value value = stopped ? typename O::Value(Status::stopped) : operation_->result();
    withdraw();
    return value;
  }

  /// Has no more to do with the queue. For any time but during a step.
  void withdraw() noexcept {
    if (is_withdrawn()) return;
    state_.fetch_or(kBusy, std::memory_order_relaxed);
    operation_->event().abandon(std::exchange(entry_.write(), nullptr));
    operation_.reset();
  }
  /// A step that was scheduled before must then not be taken.
  [[nodiscard]] bool is_withdrawn() const noexcept { return !operation_; }

 private:
  using State = std::uint32_t;
  static constexpr State kBusy = 1U << 0;
  static constexpr State kWoken = 1U << 1;

  virtual void schedule_step() noexcept = 0;

  platform::Atomic<State> state_{kBusy};
  platform::Plain<WaitEntry*> entry_;
  std::optional<O> operation_;
};

}  // namespace sluice::detail
