#include <limits>
#include <optional>

#include <sluice/detail/wait/event_core.hpp>
#include <sluice/event.hpp>

#include "wait_list.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t kEveryWaiter = std::numeric_limits<std::size_t>::max();
/// A notifier visits every list, so they are limited. Waiters of further groups get Wake::always.
constexpr std::size_t kMostLists = platform::tuned(256U, 2U);
/// Beyond this many, all guessed executors share one: see Wake::on_guessed_executor().
constexpr std::size_t kMostListsForGuesses = platform::tuned(15U, 1U);
/// A heavy fence takes microseconds, and an ordinary one some nanoseconds (EVENT3).
constexpr unsigned kMostWastedFences = platform::tuned(256U, 1U);

WaitList* next_list(const platform::Atomic<WaitList*>& link) noexcept {
  return link.load(std::memory_order_seq_cst);  // [lists] As part of [sleep-or-see].
}

}  // namespace

void EventCore::wake(std::size_t count) noexcept {
  wake(count, [] { return kEveryWaiter; });
}

void EventCore::wake(std::size_t count, FunctionRef<std::size_t()> available) noexcept {
  std::optional<std::size_t> known;
  const auto is_due = [&](Wake wake) {
    if (wake.takes_turns()) return count != 0;
    if (wake.threshold() != 0 && !known) known = available();
    return wake.threshold() <= known.value_or(0);
  };

  const WaitEntry::Report first = inline_entry_.notify(is_due);
  if (first.delisted) remove_waiter();
  const auto quota = [&](std::uint32_t group) {
    if (group == Wake::always.group()) return kEveryWaiter;
    return first.notified && first.wake.group() == group ? count - 1 : count;
  };
  for (const auto* link = &lists_; has_waiters();) {
    WaitList* const list = next_list(*link);
    if (list == nullptr) return;
    list->notify(quota, is_due, [this] { remove_waiter(); });
    link = &list->next;
  }
}

bool EventCore::fence_and_find_waiters() noexcept {
  platform::fence();
  const bool found = has_waiters();
  const unsigned wasted = found ? 0 : wasted_fences_.load(std::memory_order_relaxed) + 1U;
  wasted_fences_.store(static_cast<std::uint16_t>(wasted % kMostWastedFences),
                       std::memory_order_relaxed);
  if (wasted == kMostWastedFences && !fence_.is_symmetric()) {
    State idle = kNotifiersFence;
    state_.compare_exchange_strong(idle, 0, std::memory_order_relaxed);  // EVENT3
  }
  return found;
}

void EventCore::fence_and_wake_watchers() noexcept {
  platform::fence();
  State state = state_.load(std::memory_order_relaxed);
  do {
    if ((state & kWatched) == 0) return;
    if ((state & kClearing) != 0) return wake(kEveryWaiter);
  } while (!state_.compare_exchange_strong(state, (state | kClearing) & ~kRenewed,
                                           std::memory_order_acquire,  // [watch]
                                           std::memory_order_relaxed));
  wake(kEveryWaiter);
  const auto cleared = [&] {
    const bool is_renewed = (state & kRenewed) != 0;
    return state & ~(is_renewed ? kClearing : kClearing | kWatched);
  };
  while (!state_.compare_exchange_strong(state, cleared(), std::memory_order_relaxed)) {  // EVENT5
  }
}

WaitEntry* EventCore::enlist(Waker& waker, Wake wake) noexcept {
  const State before = add_waiter();  // First, so that the count never lacks a listed entry.
  if (needs_heavy_fence(before)) {
    fence_.heavy();
    note_heavy_fence();
  }

  WaitEntry* entry = &inline_entry_;
  if ((before & kWaiters) == 0 && inline_entry_.try_claim()) {
    inline_entry_.list(waker, wake);
  } else {
    entry = enlist_in_a_list(waker, wake);
    if (entry == nullptr) remove_waiter();
  }
  if (fencing_ == Fencing::by_the_waiter) platform::fence();
  return entry;
}

void EventCore::share_a_fence(std::size_t count, FunctionRef<Event&(std::size_t)> event) noexcept {
  const auto for_each_asymmetric = [&](auto action) {
    for (std::size_t i = 0; i != count; ++i) {
      if (Event& each = event(i); each.fencing_ == Fencing::by_the_waiter) action(each);
    }
  };
  const platform::AsymmetricFence* needed = nullptr;
  for_each_asymmetric([&](const Event& each) {
    if (needed == nullptr && each.needs_heavy_fence(each.state_.load(std::memory_order_relaxed))) {
      needed = &each.fence_;
    }
  });
  if (needed == nullptr) return;
  for_each_asymmetric([](Event& each) { static_cast<void>(each.add_waiter()); });
  needed->heavy();
  for_each_asymmetric([](Event& each) { each.note_heavy_fence(), each.remove_waiter(); });
}

bool EventCore::leave(WaitEntry* entry) noexcept {
  if (entry == nullptr) return false;
  const WaitEntry::Report report = entry->leave();
  if (report.delisted) {
    if (entry != &inline_entry_) {
      WaitList* list = next_list(lists_);
      while (!list->try_remove_waiter(*entry)) list = next_list(list->next);
    }
    remove_waiter();
  }
  return report.notified && report.wake.takes_turns();
}

void EventCore::free_lists() noexcept {
  for (WaitList* list = next_list(lists_); list != nullptr;) {
    WaitList* const next = next_list(list->next);
    list->free_chunks();
    platform::unmap_array(list, 1);
    list = next;
  }
}

EventCore::State EventCore::add_waiter() noexcept {
  return state_.fetch_add(1, std::memory_order_seq_cst);  // [sleep-or-see]
}

void EventCore::remove_waiter() noexcept { state_.fetch_sub(1, std::memory_order_relaxed); }

bool EventCore::needs_heavy_fence(State state) const noexcept {
  return fencing_ == Fencing::by_the_waiter && (state & kNotifiersFence) == 0;
}

void EventCore::note_heavy_fence() noexcept {
  // Relaxed, as it follows one fence, and a later waiter that reads it makes another.
  state_.fetch_or(kNotifiersFence, std::memory_order_relaxed);
}

WaitEntry* EventCore::enlist_in_a_list(Waker& waker, Wake wake) noexcept {
  for (;;) {
    platform::Atomic<WaitList*>* end = nullptr;
    std::size_t lists = 0;
    for (const bool may_take_over : {false, true}) {  // The group's own list, or else an empty one.
      end = &lists_;
      for (lists = 0; WaitList* const list = next_list(*end); ++lists, end = &list->next) {
        if (list->try_join(wake.group(), may_take_over)) return list->enlist(waker, wake);
      }
    }
    if (lists >= kMostListsForGuesses && wake.merged().group() != wake.group()) {
      wake = wake.merged();
      continue;
    }
    if (lists >= kMostLists && wake.takes_turns()) {
      wake = Wake::always;
      continue;
    }
    WaitList* const fresh = platform::map_array<WaitList>(1);
    if (fresh == nullptr) return nullptr;
    WaitList* none = nullptr;
    if (!end->compare_exchange_strong(none, fresh, std::memory_order_seq_cst,  // [lists]
                                      std::memory_order_relaxed)) {
      platform::unmap_array(fresh, 1);
    }
  }
}

}  // namespace sluice::detail
