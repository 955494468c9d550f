#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/wait_entry.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

class WaitList;

/// Lets any waker wait until a condition on other atomics may hold. Every call is lock-free.
///
///     waiter                                    notifier
///     WaitEntry* entry = event.enlist(waker);   make the condition true, by a seq_cst write
///     check, by seq_cst loads                   event.notify(1);
///     if not, wait to be woken
///     event.leave(entry);
///
/// [sleep-or-see] Both sides write and then read in the one seq_cst order, so either the check sees
/// the write or notify() sees the entry. While nobody waits, that is one load of an unwritten line.
///
/// A waiter that finds nobody else waiting uses the entry here. Others go in their group's
/// WaitList, which is made when it is first needed.
//
//          31            30        29         28     27      0
//  [ notifiers fence | watched | renewed | clearing | waiters ]     those listed, or about to be
//
// EVENT1. notify(n) wakes n of each group that takes turns. Each must then leave and check, in that
//     order, or else pass the wake-up on. So one is used up only along with what it was for, and an
//     executor that has stopped keeps none from other groups.
// EVENT2. Where the waiter pays for both fences, the write and the check need only release and
//     acquire. Any bit in the word makes notify_lightly() fence. So a waiter that has been counted,
//     and has then made every thread fence, sets `notifiers fence`, and later waiters fence only
//     themselves.
// EVENT3. A notifier clears that bit, only while nobody is counted, once its fences have cost about
//     as much as the system-wide one. Where there is no such fence, the bit is set for good.
// EVENT4. A write that seldom matters to anyone may likewise be plain, if notify_watchers() follows
//     it. A check that misses such a write calls watch() and looks again. Only if its thread is
//     then about to sleep, or to use up a turn, does it make every thread fence and check once
//     more.
// EVENT5. `watched` is cleared only after every waiter has been woken, and if no watch() has
//     `renewed` it since that began. One notifier at a time is `clearing`; if it is suspended, the
//     event merely stays watched.
class Event {
 public:
  using Wake = detail::Wake;
  enum class Fencing : std::uint8_t {
    by_each_side,
    by_the_waiter,  ///< For notify_lightly().
    when_watched,   ///< By each side for notify(), and by the waiter for notify_watchers().
  };

  Event() noexcept = default;
  explicit Event(Fencing fencing) noexcept
      : fencing_(fencing),
        fences_for_good_(fencing != Fencing::by_each_side && !platform::can_fence_all_threads()),
        state_(fences_for_good_ ? kNotifiersFence : 0) {}
  ~Event() {
    if (lists_.load(std::memory_order_relaxed) != nullptr) free_lists();
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  // Notifying.

  /// Wakes `count` of each group that takes turns, or as many as there are, and all the others.
  SLUICE_FAST_PATH void notify(std::size_t count, platform::Caller = {}) noexcept {
    if (state_.load(std::memory_order_seq_cst) != 0) [[unlikely]]  // [sleep-or-see]
      wake(count);
  }
  /// Likewise, but not those who wait for more than `available()`. That must read by seq_cst loads,
  /// and never say too little. It is called only if there are such waiters.
  template <std::invocable Available>
  SLUICE_FAST_PATH void notify(std::size_t count, Available available,
                               platform::Caller = {}) noexcept {
    if (state_.load(std::memory_order_seq_cst) != 0) [[unlikely]]  // [sleep-or-see]
      wake(count, Available(available));  // A copy, so that only this branch stores one.
  }
  void notify_all() noexcept { notify(std::numeric_limits<std::size_t>::max()); }

  /// As notify(), after a write that was not seq_cst. Only where the waiter fences (EVENT2).
  template <std::invocable... Available>
  SLUICE_FAST_PATH void notify_lightly(std::size_t count, Available... available) noexcept {
    platform::compiler_fence();
    if (state_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      if (fence_and_find_waiters()) wake(count, Available(available)...);
    }
  }

  /// After a write that was not seq_cst: wakes everyone, if the event is watched (EVENT4).
  SLUICE_FAST_PATH void notify_watchers() noexcept {
    platform::compiler_fence();
    if ((state_.load(std::memory_order_relaxed) & ~kWaiters) != 0) [[unlikely]]
      fence_and_wake_watchers();
  }

  // Waiting.

  /// For any check, even one that will not wait (EVENT4). It makes no system call.
  void watch() noexcept {
    // [watch] release: a notifier that clears this finds the caller's entry.
    state_.fetch_or(kWatched | kRenewed, std::memory_order_release);
  }
  /// If so, a waiter whose check has failed must call fence_for_watchers() and check again.
  [[nodiscard]] bool is_watched() const noexcept {
    return (state_.load(std::memory_order_relaxed) & kWatched) != 0;
  }
  /// Returns whether the fence was system-wide, and so serves every other event too.
  SLUICE_API bool fence_for_watchers() const noexcept;

  /// Null if there is no memory for an entry. The waiter must then look again unasked.
  [[nodiscard]] SLUICE_API WaitEntry* enlist(Waker& waker, Wake wake = Wake::in_turn) noexcept;
  /// Before enlisting with several events, so that one system-wide fence serves them all.
  static void share_a_fence(std::size_t count, FunctionRef<Event&(std::size_t)> event) noexcept;

  /// Returns whether the waiter has used up a turn, which it must then act on (EVENT1).
  [[nodiscard]] SLUICE_API bool leave(WaitEntry* entry) noexcept;
  void pass_on() noexcept {
    if (has_waiters()) wake(1, [] { return std::size_t{0}; });  // Nothing more is available.
  }
  /// Leaves without a check to follow.
  void abandon(WaitEntry* entry) noexcept {
    if (leave(entry)) pass_on();
  }

  /// It orders nothing, but is no older than a notification that this thread has made or received.
  [[nodiscard]] bool has_waiters() const noexcept {
    return (state_.load(std::memory_order_relaxed) & kWaiters) != 0;
  }

 private:
  using State = std::uint32_t;
  static constexpr State kNotifiersFence = 1U << 31;
  static constexpr State kWatched = 1U << 30;
  static constexpr State kRenewed = 1U << 29;
  static constexpr State kClearing = 1U << 28;
  static constexpr State kWaiters = kClearing - 1;

  SLUICE_API void wake(std::size_t count) noexcept;
  SLUICE_API void wake(std::size_t count, FunctionRef<std::size_t()> available) noexcept;
  [[nodiscard]] SLUICE_API bool fence_and_find_waiters() noexcept;
  SLUICE_API void fence_and_wake_watchers() noexcept;
  SLUICE_API void free_lists() noexcept;

  [[nodiscard]] State count_in() noexcept;
  void count_out() noexcept;
  [[nodiscard]] bool needs_system_wide_fence(State state) const noexcept;
  void note_system_wide_fence() noexcept;
  [[nodiscard]] WaitEntry* enlist_in_a_list(Waker& waker, Wake wake) noexcept;

  Fencing fencing_ = Fencing::by_each_side;
  bool fences_for_good_ = false;
  platform::Atomic<std::uint16_t> fences_in_vain_{0};  // Updates may race and get lost.
  platform::Atomic<State> state_{0};
  platform::Atomic<WaitList*> lists_{nullptr};
  WaitEntry first_;
};

}  // namespace sluice::detail
