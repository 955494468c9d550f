#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <sluice/event.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Detects that a queue has no free slot at all, because calls and handles hold all its spares.
///
/// One search cannot tell: a slot may be released behind it. So a push that has found nothing sets
/// `suspected` and searches again, and whoever releases a slot checks that flag afterwards.
//
//   63              2      1          0
//  [ version, wraps  | confirmed | suspected ]
//
// EXHAUST1. Every release is seen by the second search, or else sees `suspected` and changes the
//     version. So while `confirmed` stands, each slot is stored in, or held by a call that has not
//     returned.
// EXHAUST2. `suspected` is cleared only after the waiting pushes have been woken. A release that
//     is suspended midway thus leaves the next to do it.
class ExhaustionDetector {
 public:
  /// Returns what `search` claims, which is `empty()` only if the slots are exhausted. The search
  /// must find any slot that is free throughout. Lock-free, and O(1) while they stay exhausted.
  template <std::invocable Search>
  [[nodiscard]] std::invoke_result_t<Search> claim(Search search) noexcept {
    while (!is_confirmed()) {
      if (const auto found = search(); !found.empty()) return found;

      // [exhaustion] seq_cst: sees the slots of every release that has changed the version.
      State state = state_.fetch_or(kSuspected, std::memory_order_seq_cst) | kSuspected;
      if (const auto found = search(); !found.empty()) return found;
      // [exhaustion] seq_cst: the instant at which the queue is full.
      state_.compare_exchange_strong(state, state | kConfirmed, std::memory_order_seq_cst,
                                     std::memory_order_relaxed);
    }
    return {};
  }

  /// Call it after the seq_cst write that frees a slot.
  SLUICE_FAST_PATH void note_release(Event& room) noexcept {
    const State state = state_.load(std::memory_order_seq_cst);  // [exhaustion] pairs with claim().
    if ((state & kSuspected) != 0) [[unlikely]]
      clear_suspicion(state, room);
  }

 private:
  using State = std::uint64_t;
  static constexpr State kSuspected = 1U << 0;
  static constexpr State kConfirmed = 1U << 1;
  static constexpr State kOneVersion = 1U << 2;

  [[nodiscard]] bool is_confirmed() const noexcept {
    // [exhaustion] seq_cst: pairs with clear_suspicion(), so a waiting push sees that or is woken.
    return (state_.load(std::memory_order_seq_cst) & kConfirmed) != 0;
  }

  SLUICE_COLD_PATH void clear_suspicion(State state, Event& room) noexcept {
    State next = 0;
    do {
      next = (state + kOneVersion) & ~kConfirmed;
      // [exhaustion] seq_cst: pairs with claim(), and comes before the notification.
    } while (!state_.compare_exchange_strong(state, next, std::memory_order_seq_cst,
                                             std::memory_order_relaxed));
    room.notify_all();
    state_.compare_exchange_strong(next, (next + kOneVersion) & ~kSuspected,  // EXHAUST2
                                   std::memory_order_relaxed);
  }

  platform::Atomic<State> state_{0};
};

}  // namespace sluice::detail
