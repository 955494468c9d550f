#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <sluice/detail/wait/event.hpp>
#include <sluice/detail/wait/operation.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// A push that holds up its queue's close, and that any thread may attempt.
template <class O>
concept HoldsUpClose = requires(const O& push) {
  { push.closing_queue().closing_event() } -> std::same_as<Event&>;
};

/// Drives an operation without a thread: each time it is woken, a step is scheduled, on which the
/// operation is attempted again. So it takes effect in the step that completes it, and until then
/// it can be given up at no loss.
///
/// But consumers wait for a push that a close lets finish, and its executor may have stopped. So
/// from then on it is `urgent`: whoever wakes it takes the step, and only the result is scheduled.
//
//        6          5         4         3         2        1       0
//  [ withdrawn | stopped | borrowed | urgent | offered | woken | busy ]
//
// RESUME1. Whoever sets `busy` owns the operation and its wait-list entry, and must offer a step.
//     It is set at the start, and stays set at the end. A notifier that is suspended on its way to
//     the executor delays this one waiter.
// RESUME2. Whoever clears `offered` is the next owner. A scheduled step that finds it clear is
//     void.
// RESUME3. A step clears `busy` only if there has been no wake() since it last looked.
// RESUME4. `borrowed` marks a step that is taken off the executor. withdraw() waits for it to end.
//
// [step] Hands the operation from each owner to the next, and from stop() what came before it.
template <Operation O>
class Resumption : public SharedWaker {
 public:
  bool wake() noexcept final {
    return rouse(state_.fetch_or(kBusy | kWoken, std::memory_order_relaxed));
  }

  /// The next step ends it without an attempt.
  void stop() noexcept {
    rouse(state_.fetch_or(kBusy | kWoken | kStopped, std::memory_order_release));  // [step]
  }

 protected:
  explicit Resumption(O&& operation) {
    operation_.write().emplace(std::move(operation));
    if constexpr (HoldsUpClose<O>) closing_.owner = this;
  }

  // One of these two begins it. `turn` names its executor.

  /// Takes the first step here, and returns whether it is over.
  [[nodiscard]] bool begin_here(Wake turn) noexcept {
    turn_ = turn;
    listen_for_close();
    return step(0);
  }
  /// Has `schedule` schedule the first step. If that throws, the caller must withdraw().
  void begin_later(Wake turn, std::invocable auto schedule) {
    turn_ = turn;
    listen_for_close();  // First, so that a close which has to wait for it is heard.
    if constexpr (requires(O push) { push.begin_waiting(); }) own().begin_waiting();
    const State before = offer(0);
    schedule();
    if ((before & kUrgent) != 0) borrow_step();
  }

  /// For the work that schedule_step() schedules. Returns whether it is over. If not, the next step
  /// may have begun already.
  [[nodiscard]] bool take_step() noexcept { return claim(0) && (has_left() || step(0)); }

  /// Once it is over: the operation's result, or `stopped` if it has none. Throws what it threw.
  [[nodiscard]] typename O::Value conclude() {
    if constexpr (HoldsUpClose<O>) {
      if (!has_left()) settle();
      if (!failure_) return closing_.result;
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return result();
  }

  /// Has no more to do with the queue. For any time but during a step on the executor.
  void withdraw() noexcept {
    // [step]
    while ((state_.fetch_or(kBusy | kWithdrawn, std::memory_order_acquire) & kBorrowed) != 0) {
      platform::pause();  // RESUME4
    }
    if (!has_left()) leave_queue();
  }

 private:
  using State = std::uint32_t;
  static constexpr State kBusy = 1U << 0;
  static constexpr State kWoken = 1U << 1;
  static constexpr State kOffered = 1U << 2;
  static constexpr State kUrgent = 1U << 3;
  static constexpr State kBorrowed = 1U << 4;
  static constexpr State kStopped = 1U << 5;
  static constexpr State kWithdrawn = 1U << 6;

  /// Hears of the close even while a step is offered, when the operation is on no other list.
  struct Closing final : TaskWaker {
    bool wake() noexcept override {
      owner->state_.fetch_or(kUrgent, std::memory_order_relaxed);
      owner->borrow_step();
      return true;
    }
    void hold() noexcept override { owner->hold(); }
    void release() noexcept override { owner->release(); }

    Resumption* owner = nullptr;
    WaitEntry* entry = nullptr;
    Status result = Status::stopped;
  };
  struct NoClosing {};

  virtual void schedule_step() noexcept = 0;
  [[nodiscard]] virtual Outcome attempt(O& operation) { return operation.attempt(); }

  [[nodiscard]] bool has_left() const noexcept { return !operation_.read(); }
  [[nodiscard]] O& own() noexcept { return *operation_.write(); }

  void listen_for_close() noexcept {
    if constexpr (HoldsUpClose<O>) {
      closing_.entry = own().closing_queue().closing_event().enlist(closing_, Wake::always);
    }
  }

  bool rouse(State before) noexcept {
    if ((before & kBusy) != 0) return false;
    const bool urgent = (state_.fetch_or(kOffered, std::memory_order_relaxed) & kUrgent) != 0;
    urgent ? borrow_step() : schedule_step();
    return true;
  }

  [[nodiscard]] bool claim(State borrowed) noexcept {  // RESUME2
    State state = state_.load(std::memory_order_relaxed);
    do {
      if ((state & (kOffered | kWithdrawn)) != kOffered) return false;
    } while (!state_.compare_exchange_strong(state, state ^ (kOffered | borrowed),  // [step]
                                             std::memory_order_acquire, std::memory_order_relaxed));
    return true;
  }
  State offer(State borrowed) noexcept {
    return state_.fetch_xor(kOffered | borrowed, std::memory_order_release);  // [step]
  }
  void give_to_executor(State borrowed) noexcept {
    offer(borrowed);
    schedule_step();
  }

  void borrow_step() noexcept {
    if constexpr (HoldsUpClose<O>) {
      if (!claim(kBorrowed)) return;
      // A cancelled queue waits for nobody. There each push that left would wake the next, nested.
      if (!has_left() && !own().closing_queue().is_cancelled()) {
        if (!step(kBorrowed)) return;
        settle();
      }
      give_to_executor(kBorrowed);
    }
  }

  [[nodiscard]] bool step(State borrowed) noexcept {
    Event& event = own().event();
    const auto try_once = [this]() noexcept {
      SLUICE_TRY { return attempt(own()); }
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
          enlist_and_attempt(event, turn_, *this, entry, try_once) != Outcome::blocked) {
        return true;
      }
      if (entry == nullptr) return give_to_executor(borrowed), false;
      State idle = state & ~(kBorrowed | ((state & kWithdrawn) != 0 ? 0 : kBusy));
      if constexpr (HoldsUpClose<O>) {  // The close may have come before it listened.
        if (own().closing_queue().is_closed()) idle |= kUrgent;
      }
      if (state_.compare_exchange_strong(state, idle, std::memory_order_release,  // [step], RESUME3
                                         std::memory_order_relaxed)) {
        return false;
      }
    }
  }

  [[nodiscard]] typename O::Value result() {
    const Status status = own().status();
    if (status == Status::empty || status == Status::full)
      return typename O::Value(Status::stopped);
    return own().result();
  }

  /// Keeps a push's result, and lets its queue's close complete.
  void settle() noexcept {
    SLUICE_TRY { closing_.result = result(); }
    SLUICE_CATCH_ALL {
      failure_ = std::current_exception();
    }
    leave_queue();
  }

  void leave_queue() noexcept {
    own().event().abandon(std::exchange(entry_.write(), nullptr));
    if constexpr (HoldsUpClose<O>) {
      own().closing_queue().closing_event().abandon(closing_.entry);
    }
    operation_.write().reset();
  }

  platform::Atomic<State> state_{kBusy};
  Wake turn_ = Wake::in_turn;
  platform::Plain<WaitEntry*> entry_;
  std::conditional_t<HoldsUpClose<O>, Closing, NoClosing> closing_;
  std::exception_ptr failure_;
  platform::Plain<std::optional<O>> operation_;
};

}  // namespace sluice::detail
