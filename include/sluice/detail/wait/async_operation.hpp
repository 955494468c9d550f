#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <sluice/detail/wait/operation.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/event.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// A push that holds up its queue's close, and that any thread may attempt.
template <class O>
concept HoldsUpClose = requires(const O& push) {
  { push.closing_queue().closing_event() } -> std::same_as<Event&>;
};

/// Drives an operation for a coroutine or a handler. Each wake-up schedules a *step* on the
/// executor, which attempts the operation again. So the operation takes effect on the executor, and
/// until then it can be given up at no loss.
///
/// One case cannot wait for the executor, which may have stopped: a push that holds up a close, and
/// so the consumers. Once the queue is closing, that push is `urgent`. Whoever wakes it steals the
/// step and runs it inline, and schedules only the result.
//
//        6          5        4        3         2         1       0
//  [ withdrawn | stopped | stolen | urgent | runnable | woken | busy ]
//
// ASYNC1. Whoever sets `busy` owns the operation and its wait-list entry, and must make a step
//     runnable. `busy` is set at the start, and stays set at the end. A notifier that is suspended
//     on its way to the executor delays only this waiter.
// ASYNC2. Whoever clears `runnable` is the next owner. A scheduled step that finds it clear does
//     nothing.
// ASYNC3. A step clears `busy` only if there has been no wake() since it last looked.
// ASYNC4. `stolen` marks a step that is running off the executor. withdraw() waits for it to end.
//
// [step] Hands the operation from each owner to the next. It also hands on what preceded a stop().
template <Operation O>
class AsyncOperation : public RefCountedWaker {
 public:
  bool wake() noexcept final {
    return schedule_if_idle(state_.fetch_or(kBusy | kWoken, std::memory_order_relaxed));
  }

  /// Makes the next step end the operation without an attempt.
  void stop() noexcept {
    schedule_if_idle(
        state_.fetch_or(kBusy | kWoken | kStopped, std::memory_order_release));  // [step]
  }

 protected:
  explicit AsyncOperation(O&& driven) {
    operation_.write().emplace(std::move(driven));
    if constexpr (HoldsUpClose<O>) close_listener_.owner = this;
  }

  // One of these two begins the operation. `group` names its executor.

  /// Runs the first step on this thread, and returns whether the operation is over.
  [[nodiscard]] bool begin_here(Wake group) noexcept {
    group_ = group;
    listen_for_close();
    return step(0);
  }
  /// Has `schedule` schedule the first step. If that throws, the caller must withdraw().
  void begin_later(Wake group, std::invocable auto schedule) {
    group_ = group;
    listen_for_close();  // First, so that it hears of any close that waits for this push.
    if constexpr (requires(O push) { push.begin_waiting(); }) operation().begin_waiting();
    const State before = make_runnable(0);
    schedule();
    if ((before & kUrgent) != 0) steal_step();
  }

  /// What the work that schedule_step() schedules must call. Returns whether the operation is over.
  /// If it is not, the next step may have begun already.
  [[nodiscard]] bool take_step() noexcept { return claim(0) && (has_left() || step(0)); }

  /// Once it is over: the operation's result, or `stopped` if it has none. Throws what it threw.
  [[nodiscard]] typename O::Value take_result() {
    if constexpr (HoldsUpClose<O>) {
      if (!has_left()) finish_push();
      if (!failure_) return close_listener_.result;
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return result();
  }

  /// Leaves the queue for good. Call it at any time, except during a step on the executor.
  void withdraw() noexcept {
    // [step]
    while ((state_.fetch_or(kBusy | kWithdrawn, std::memory_order_acquire) & kStolen) != 0) {
      platform::pause();  // ASYNC4
    }
    if (!has_left()) leave_queue();
  }

 private:
  using State = std::uint32_t;
  static constexpr State kBusy = 1U << 0;
  static constexpr State kWoken = 1U << 1;
  static constexpr State kRunnable = 1U << 2;
  static constexpr State kUrgent = 1U << 3;
  static constexpr State kStolen = 1U << 4;
  static constexpr State kStopped = 1U << 5;
  static constexpr State kWithdrawn = 1U << 6;

  /// Waits for the close, in an entry of its own: while a step is runnable, the operation has none.
  struct CloseListener final : TaskWaker {
    bool wake() noexcept override {
      owner->state_.fetch_or(kUrgent, std::memory_order_relaxed);
      owner->steal_step();
      return true;
    }
    void add_ref() noexcept override { owner->add_ref(); }
    void release() noexcept override { owner->release(); }

    AsyncOperation* owner = nullptr;
    WaitEntry* entry = nullptr;
    Status result = Status::stopped;
  };
  struct NoListener {};

  virtual void schedule_step() noexcept = 0;
  [[nodiscard]] virtual Outcome attempt(O& driven) { return driven.attempt(); }

  [[nodiscard]] bool has_left() const noexcept { return !operation_.read(); }
  [[nodiscard]] O& operation() noexcept { return *operation_.write(); }

  void listen_for_close() noexcept {
    if constexpr (HoldsUpClose<O>) {
      close_listener_.entry =
          operation().closing_queue().closing_event().enlist(close_listener_, Wake::always);
    }
  }

  bool schedule_if_idle(State before) noexcept {
    if ((before & kBusy) != 0) return false;
    const bool urgent = (state_.fetch_or(kRunnable, std::memory_order_relaxed) & kUrgent) != 0;
    urgent ? steal_step() : schedule_step();
    return true;
  }

  [[nodiscard]] bool claim(State stolen) noexcept {  // ASYNC2
    State state = state_.load(std::memory_order_relaxed);
    do {
      if ((state & (kRunnable | kWithdrawn)) != kRunnable) return false;
    } while (!state_.compare_exchange_strong(state, state ^ (kRunnable | stolen),  // [step]
                                             std::memory_order_acquire, std::memory_order_relaxed));
    return true;
  }
  /// Also clears `stolen`, which is kStolen or 0. Returns the state before.
  State make_runnable(State stolen) noexcept {
    return state_.fetch_xor(kRunnable | stolen, std::memory_order_release);  // [step]
  }
  void give_to_executor(State stolen) noexcept {
    make_runnable(stolen);
    schedule_step();
  }

  void steal_step() noexcept {
    if constexpr (HoldsUpClose<O>) {
      if (!claim(kStolen)) return;
      // A cancelled queue waits for nobody. Stealing there would recurse, as each push that left
      // would wake the next.
      if (!has_left() && !operation().closing_queue().is_cancelled()) {
        if (!step(kStolen)) return;
        finish_push();
      }
      give_to_executor(kStolen);
    }
  }

  /// Returns whether the operation is over. If it is not, the caller no longer owns it.
  [[nodiscard]] bool step(State stolen) noexcept {
    Event& event = operation().event();
    const auto try_once = [this]() noexcept {
      SLUICE_TRY { return attempt(operation()); }
      SLUICE_CATCH_ALL {
        failure_ = std::current_exception();
        return Outcome::ended;  // Which passes the wake-up on.
      }
    };
    for (;;) {
      State state = state_.fetch_and(~kWoken, std::memory_order_acquire) & ~kWoken;  // [step]
      WaitEntry*& entry = entry_.write();
      if ((state & kStopped) != 0 ||
          leave_and_attempt(event, std::exchange(entry, nullptr), try_once) != Outcome::blocked ||
          enlist_and_attempt(event, group_, *this, entry, try_once) != Outcome::blocked) {
        return true;
      }
      if (entry == nullptr) return give_to_executor(stolen), false;  // Out of memory, so poll.
      State idle = state & ~kStolen;
      if ((state & kWithdrawn) == 0) idle &= ~kBusy;  // A withdrawn one must never run again.
      if constexpr (HoldsUpClose<O>) {                // The close may have come before it listened.
        if (operation().closing_queue().is_closed()) idle |= kUrgent;
      }
      if (state_.compare_exchange_strong(state, idle, std::memory_order_release,  // [step], ASYNC3
                                         std::memory_order_relaxed)) {
        return false;
      }
    }
  }

  [[nodiscard]] typename O::Value result() {
    const Status status = operation().status();
    if (status == Status::empty || status == Status::full)
      return typename O::Value(Status::stopped);
    return operation().result();
  }

  /// Keeps a push's result, and lets its queue's close complete.
  void finish_push() noexcept {
    SLUICE_TRY { close_listener_.result = result(); }
    SLUICE_CATCH_ALL {
      failure_ = std::current_exception();
    }
    leave_queue();
  }

  void leave_queue() noexcept {
    operation().event().abandon(std::exchange(entry_.write(), nullptr));
    if constexpr (HoldsUpClose<O>) {
      operation().closing_queue().closing_event().abandon(close_listener_.entry);
    }
    operation_.write().reset();
  }

  platform::Atomic<State> state_{kBusy};
  Wake group_ = Wake::in_turn;
  platform::Plain<WaitEntry*> entry_;
  std::conditional_t<HoldsUpClose<O>, CloseListener, NoListener> close_listener_;
  std::exception_ptr failure_;
  platform::Plain<std::optional<O>> operation_;
};

}  // namespace sluice::detail
