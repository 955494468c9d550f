#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Where one waiter is registered with one event. It belongs to the event, not to the waiter, so a
/// notifier that is suspended here keeps nobody from leaving.
//
//   31      2     1        0
//  [ users   | called | listed ]
//
// W1. The users are the waiter, until it leaves, and the notifiers that are waking it. The last of
//     them vacates the seat and releases the waker.
// W2. The first notifier sets `called`. It counts the waiter as one that it has woken only if that
//     was idle: one that is still registering, or already leaving, may be suspended there.
// W3. The seat stays `listed` until a wake() returns, so the next notifier repeats one that was
//     suspended.
//
// [seat] Listing a seat and looking at it are seq_cst, as part of the event's [sleep-or-see]. Every
// change also hands on the waker, and a call hands the waiter what its notifier had done.
class Seat {
 public:
  /// What a user's visit came to.
  struct Visit {
    bool called = false;  ///< To a notifier: by you, and it counts (W2). To the waiter: by anybody.
    bool delisted = false;  ///< By you.
  };

  [[nodiscard]] bool try_take(Waker& waker) noexcept {
    State vacant = 0;
    if (state_.load(std::memory_order_relaxed) != vacant ||
        !state_.compare_exchange_strong(vacant, kOneUser, std::memory_order_acquire,  // [seat]
                                        std::memory_order_relaxed)) {
      return false;
    }
    waker.hold();
    waker_.write() = &waker;
    state_.store(kOneUser | kListed, std::memory_order_seq_cst);  // [seat]
    return true;
  }

  [[nodiscard]] Visit call() noexcept {
    State state = state_.load(std::memory_order_seq_cst);  // [seat]
    do {
      if ((state & kListed) == 0) return {};
    } while (!state_.compare_exchange_strong(state, (state + kOneUser) | kCalled,  // [seat]
                                             std::memory_order_acq_rel));
    const bool roused = waker_.read()->wake();
    return {.called = roused && (state & kCalled) == 0, .delisted = leave().delisted};
  }

  [[nodiscard]] bool is_called() const noexcept {
    return (state_.load(std::memory_order_relaxed) & kCalled) != 0;
  }

  [[nodiscard]] Visit leave() noexcept {
    Waker* const waker = waker_.read();
    State state = state_.load(std::memory_order_relaxed);
    const auto is_last = [&] { return state / kOneUser == 1; };
    while (!state_.compare_exchange_strong(state, is_last() ? 0 : (state - kOneUser) & ~kListed,
                                           std::memory_order_acq_rel,  // [seat]
                                           std::memory_order_relaxed)) {
    }
    if (is_last()) waker->release();
    return {.called = (state & kCalled) != 0, .delisted = (state & kListed) != 0};
  }

  /// The waiter's own notes, with which it can keep any number of seats without allocating.
  struct Notes {
    Seat* next;
    std::size_t choice;
  };
  platform::Plain<Notes> notes;

 private:
  using State = std::uint32_t;
  static constexpr State kListed = 1U << 0;
  static constexpr State kCalled = 1U << 1;
  static constexpr State kOneUser = 1U << 2;

  platform::Atomic<State> state_{0};
  platform::Plain<Waker*> waker_;
};

/// A ring of seats. Waiters take the next vacant one and notifiers follow them round, so waiters
/// are called more or less in order of arrival, none is passed over, and each costs O(1) on
/// average.
///
/// The first few seats are here. When all are taken, the ring grows by pages from the system, which
/// it keeps: malloc() could wait for a suspended thread.
class Seats {
 public:
  Seats() noexcept = default;
  ~Seats() {
    for (std::size_t wing = 0; wing < kWings; ++wing) {
      Seat* const seats = wings_[wing].load(std::memory_order_relaxed);
      if (seats == nullptr) return;
      platform::unmap_array(seats, size_of(wing));
    }
  }
  Seats(const Seats&) = delete;
  Seats& operator=(const Seats&) = delete;

  /// Null if the system has no memory for another.
  [[nodiscard]] Seat* take(Waker& waker) noexcept {
    for (Seat* taken = nullptr;;) {
      const std::size_t wings = go_round(next_to_take_, [&](Seat& seat) {
        if (seat.try_take(waker)) taken = &seat;
        return taken != nullptr ? Step::stop : Step::pass;
      });
      if (taken != nullptr || !grow(wings)) return taken;
    }
  }

  enum class Step { pass, go_on, stop };
  /// Visits each seat once at most. The next round starts after the last that was not a `pass`.
  void call_round(auto visit) noexcept { go_round(next_to_call_, visit); }

 private:
  static constexpr std::size_t kNear = platform::tuned(8U, 2U);
  static constexpr std::size_t kWings = platform::tuned(10U, 2U);

  [[nodiscard]] static constexpr std::size_t size_of(std::size_t wing) noexcept {
    return platform::tuned(std::size_t{128}, 2) << 2 * wing;
  }

  /// Returns how many wings there were.
  std::size_t go_round(platform::Atomic<std::size_t>& cursor, auto visit) noexcept {
    std::array<Seat*, kWings> wings{};
    std::size_t count = 0;
    std::size_t size = kNear;
    for (; count < kWings; size += size_of(count++)) {
      // [wing] seq_cst: pairs with grow(). A notifier must find every seat that it has to see.
      wings[count] = wings_[count].load(std::memory_order_seq_cst);
      if (wings[count] == nullptr) break;
    }
    const auto at = [&](std::size_t i) -> Seat& {
      if (i < kNear) return near_[i];
      std::size_t wing = 0;
      for (i -= kNear; i >= size_of(wing);) i -= size_of(wing++);
      return wings[wing][i];
    };

    std::size_t i = cursor.load(std::memory_order_relaxed);
    for (std::size_t left = size; left != 0; --left) {
      if (i >= size) i = 0;
      const Step step = visit(at(i++));
      if (step != Step::pass) cursor.store(i, std::memory_order_relaxed);
      if (step == Step::stop) break;
    }
    return count;
  }

  [[nodiscard]] bool grow(std::size_t wing) noexcept {
    Seat* const seats = wing < kWings ? platform::map_array<Seat>(size_of(wing)) : nullptr;
    if (seats == nullptr) return false;
    Seat* none = nullptr;
    if (!wings_[wing].compare_exchange_strong(none, seats, std::memory_order_seq_cst,  // [wing]
                                              std::memory_order_relaxed)) {
      platform::unmap_array(seats, size_of(wing));
    }
    return true;
  }

  // Only speed and fairness depend on these.
  platform::Atomic<std::size_t> next_to_take_{0};
  platform::Atomic<std::size_t> next_to_call_{0};

  std::array<Seat, kNear> near_;
  std::array<platform::Atomic<Seat*>, kWings> wings_;  // Null, as any atomic starts.
};

}  // namespace sluice::detail
