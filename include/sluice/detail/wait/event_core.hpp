#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/wait_entry.hpp>
#include <sluice/platform/asymmetric_fence.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice {
class Event;
}  // namespace sluice

namespace sluice::detail {

class WaitList;

/// The protocol behind an Event: any Waker can wait until a condition on other atomics may hold.
/// Every call is lock-free, if the wakers are.
///
///     waiter                                    notifier
///     WaitEntry* entry = event.enlist(waker);   make the condition true, by a seq_cst write
///     check, by seq_cst loads                   event.notify(1);
///     if not, wait to be woken
///     event.leave(entry);
///
/// [sleep-or-see] Both sides write and then read in the one seq_cst order, so either the check sees
/// the write or notify() sees the entry.
///
/// A waiter that is alone uses the inline entry. Others go in their group's WaitList, which the
/// first of them makes.
//
//          31            30        29         28     27      0
//  [ notifiers fence | watched | renewed | clearing | waiters ]     listed, or about to be
//
// EVENT1. notify(n) wakes n waiters of each group (see Wake). Each must leave and then check, or
//     else pass the wake-up on. So a waiter uses up a wake-up only with the element or room that
//     caused it, and an executor that has stopped keeps no wake-up from other groups.
// EVENT2. With Fencing::by_the_waiter, the write and the check need only release and acquire. Any
//     bit in the word makes notify_lightly() fence. A waiter counts itself, makes a heavy fence,
//     and sets `notifiers fence`. Later waiters find that bit, and make only an ordinary fence.
// EVENT3. A notifier clears the bit, while no waiter is counted, once its own fences have cost
//     about as much as a heavy one. If the fence is symmetric, the bit stays set.
// EVENT4. With Fencing::when_watched, a write that waiters seldom need may be a plain store, if
//     notify_watchers() follows it. A check that needs such a write, and misses it, calls watch().
//     Before its thread sleeps or uses up a wake-up, it makes a heavy fence and checks again.
// EVENT5. A notifier clears `watched` only after it has woken every waiter, and only if no watch()
//     has set `renewed` meanwhile. One notifier at a time is `clearing`. If that one is suspended,
//     the event merely stays watched.
class EventCore {
 public:
  /// Who pays for ordering the notifier's write before its look at the waiters.
  enum class Fencing : std::uint8_t {
    by_each_side,   ///< For notify().
    by_the_waiter,  ///< For notify_lightly().
    when_watched,   ///< Each side for notify(), and the waiter for notify_watchers().
  };

  EventCore(const EventCore&) = delete;
  EventCore& operator=(const EventCore&) = delete;

  // Notifying after a write that was not seq_cst.

  /// As Event::notify() (EVENT2).
  template <std::invocable... Available>
  SLUICE_FAST_PATH void notify_lightly(std::size_t count, Available... available) noexcept {
    platform::compiler_fence();
    if (state_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      if (fence_and_find_waiters()) wake(count, Available(available)...);
    }
  }

  /// Wakes every waiter, if the event is watched (EVENT4).
  SLUICE_FAST_PATH void notify_watchers() noexcept {
    platform::compiler_fence();
    if ((state_.load(std::memory_order_relaxed) & kFlags) != 0) [[unlikely]]
      fence_and_wake_watchers();
  }

  // Waiting.

  /// Makes notify_watchers() wake the waiters (EVENT4). It makes no system call, so a check that
  /// will not wait may call it too.
  void watch() noexcept {
    // [watch] release: a notifier that clears this finds the caller's entry.
    state_.fetch_or(kWatched | kRenewed, std::memory_order_release);
  }
  /// If it is, a waiter whose check has failed must call fence_for_watchers() and check again.
  [[nodiscard]] bool is_watched() const noexcept {
    return (state_.load(std::memory_order_relaxed) & kWatched) != 0;
  }
  /// Returns whether the fence was system-wide, and so serves every other event too.
  bool fence_for_watchers() const noexcept { return fence_.heavy(); }

  /// Returns null if there is no memory for an entry. Nobody will wake the waiter, so it must poll.
  [[nodiscard]] SLUICE_API WaitEntry* enlist(Waker& waker, Wake wake = Wake::in_turn) noexcept;
  /// Makes one heavy fence for several events, so that enlisting with each of them needs none.
  static void share_a_fence(std::size_t count, FunctionRef<Event&(std::size_t)> event) noexcept;

  /// Returns whether the waiter was given a wake-up that it must use or pass on (EVENT1).
  [[nodiscard]] SLUICE_API bool leave(WaitEntry* entry) noexcept;
  void pass_on() noexcept {
    if (has_waiters()) wake(1, [] { return std::size_t{0}; });  // Nothing more is available.
  }
  /// Leaves, for a waiter that will not check again.
  void abandon(WaitEntry* entry) noexcept {
    if (leave(entry)) pass_on();
  }

  /// It orders nothing, but is no older than a notification that this thread has made or received.
  [[nodiscard]] bool has_waiters() const noexcept {
    return (state_.load(std::memory_order_relaxed) & kWaiters) != 0;
  }

 private:
  friend Event;

  using State = std::uint32_t;
  static constexpr State kNotifiersFence = 1U << 31;
  static constexpr State kWatched = 1U << 30;
  static constexpr State kRenewed = 1U << 29;
  static constexpr State kClearing = 1U << 28;
  static constexpr State kWaiters = kClearing - 1;
  static constexpr State kFlags = ~kWaiters;

  EventCore() noexcept = default;
  explicit EventCore(Fencing fencing) noexcept
      : fencing_(fencing),
        fence_(platform::AsymmetricFence::if_available()),
        state_(fencing != Fencing::by_each_side && fence_.is_symmetric() ? kNotifiersFence : 0) {}
  ~EventCore() {
    if (lists_.load(std::memory_order_relaxed) != nullptr) free_lists();
  }

  SLUICE_API void wake(std::size_t count) noexcept;
  SLUICE_API void wake(std::size_t count, FunctionRef<std::size_t()> available) noexcept;
  [[nodiscard]] SLUICE_API bool fence_and_find_waiters() noexcept;
  SLUICE_API void fence_and_wake_watchers() noexcept;
  SLUICE_API void free_lists() noexcept;

  /// Returns the state before.
  [[nodiscard]] State add_waiter() noexcept;
  void remove_waiter() noexcept;
  [[nodiscard]] bool needs_heavy_fence(State state) const noexcept;
  void note_heavy_fence() noexcept;
  [[nodiscard]] WaitEntry* enlist_in_a_list(Waker& waker, Wake wake) noexcept;

  Fencing fencing_ = Fencing::by_each_side;
  platform::AsymmetricFence fence_;
  /// Notifiers' fences in a row that found no waiter. Updates may race and get lost.
  platform::Atomic<std::uint16_t> wasted_fences_{0};
  platform::Atomic<State> state_{0};
  platform::Atomic<WaitList*> lists_{nullptr};
  WaitEntry inline_entry_;
};

}  // namespace sluice::detail
