#include <limits>
#include <optional>

#include <sluice/detail/wait/event.hpp>

#include "wait_list.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t kEveryWaiter = std::numeric_limits<std::size_t>::max();
/// A notifier visits every list. The waiters of any further groups are woken always.
constexpr std::size_t kMostLists = platform::tuned(256U, 2U);
constexpr std::size_t kMostListsToPresume = platform::tuned(15U, 1U);
/// A system-wide fence takes microseconds, and one thread's some nanoseconds.
constexpr unsigned kMostFencesInVain = platform::tuned(256U, 1U);

WaitList* follow(const platform::Atomic<WaitList*>& link) noexcept {
  return link.load(std::memory_order_seq_cst);  // [lists] As part of [sleep-or-see].
}

}  // namespace

void Event::wake(std::size_t count) noexcept {
  wake(count, [] { return kEveryWaiter; });
}

void Event::wake(std::size_t count, FunctionRef<std::size_t()> available) noexcept {
  std::optional<std::size_t> known;
  const auto is_due = [&](Wake wake) {
    if (wake.takes_turns()) return count != 0;
    if (wake.threshold() != 0 && !known) known = available();
    return wake.threshold() <= known.value_or(0);
  };

  const WaitEntry::Visit first = first_.notify(is_due);
  if (first.delisted) count_out();
  const auto quota = [&](std::uint32_t group) {
    if (group == Wake::always.group()) return kEveryWaiter;
    return first.notified && first.wake.group() == group ? count - 1 : count;
  };
  for (const auto* link = &lists_; has_waiters();) {
    WaitList* const list = follow(*link);
    if (list == nullptr) return;
    list->notify(quota, is_due, [this] { count_out(); });
    link = &list->next;
  }
}

bool Event::fence_and_find_waiters() noexcept {
  platform::fence();
  const bool found = has_waiters();
  const unsigned in_vain = found ? 0 : fences_in_vain_.load(std::memory_order_relaxed) + 1U;
  fences_in_vain_.store(static_cast<std::uint16_t>(in_vain % kMostFencesInVain),
                        std::memory_order_relaxed);
  if (in_vain == kMostFencesInVain && !fences_for_good_ && platform::can_fence_all_threads()) {
    State idle = kNotifiersFence;
    state_.compare_exchange_strong(idle, 0, std::memory_order_relaxed);  // EVENT3
  }
  return found;
}

void Event::fence_and_wake_watchers() noexcept {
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
    return state & ~(kClearing | ((state & kRenewed) != 0 ? 0 : kWatched));
  };
  while (!state_.compare_exchange_strong(state, cleared(), std::memory_order_relaxed)) {  // EVENT5
  }
}

bool Event::fence_for_watchers() const noexcept {
  fences_for_good_ ? platform::fence() : platform::fence_all_threads();
  return !fences_for_good_;
}

WaitEntry* Event::enlist(Waker& waker, Wake wake) noexcept {
  const State before = count_in();  // First, so that the count never lacks a listed entry.
  if (needs_system_wide_fence(before)) {
    platform::fence_all_threads();
    note_system_wide_fence();
  }

  WaitEntry* entry = &first_;
  if ((before & kWaiters) == 0 && first_.try_claim()) {
    first_.list(waker, wake);
  } else {
    entry = enlist_in_a_list(waker, wake);
    if (entry == nullptr) count_out();
  }
  if (fencing_ == Fencing::by_the_waiter) platform::fence();
  return entry;
}

void Event::share_a_fence(std::size_t count, FunctionRef<Event&(std::size_t)> event) noexcept {
  const auto for_each_light_one = [&](auto action) {
    for (std::size_t i = 0; i != count; ++i) {
      if (Event& each = event(i); each.fencing_ == Fencing::by_the_waiter) action(each);
    }
  };
  bool needed = false;
  for_each_light_one([&](const Event& each) {
    needed = needed || each.needs_system_wide_fence(each.state_.load(std::memory_order_relaxed));
  });
  if (!needed) return;
  for_each_light_one([](Event& each) { static_cast<void>(each.count_in()); });
  platform::fence_all_threads();
  for_each_light_one([](Event& each) { each.note_system_wide_fence(), each.count_out(); });
}

bool Event::leave(WaitEntry* entry) noexcept {
  if (entry == nullptr) return false;
  const WaitEntry::Visit visit = entry->leave();
  if (visit.delisted) {
    if (entry != &first_) {
      WaitList* list = follow(lists_);
      while (!list->try_count_out(*entry)) list = follow(list->next);
    }
    count_out();
  }
  return visit.notified && visit.wake.takes_turns();
}

void Event::free_lists() noexcept {
  for (WaitList* list = follow(lists_); list != nullptr;) {
    WaitList* const next = follow(list->next);
    list->free_chunks();
    platform::unmap_array(list, 1);
    list = next;
  }
}

Event::State Event::count_in() noexcept {
  return state_.fetch_add(1, std::memory_order_seq_cst);  // [sleep-or-see]
}

void Event::count_out() noexcept { state_.fetch_sub(1, std::memory_order_relaxed); }

bool Event::needs_system_wide_fence(State state) const noexcept {
  return fencing_ == Fencing::by_the_waiter && (state & kNotifiersFence) == 0;
}

void Event::note_system_wide_fence() noexcept {
  // Relaxed, as it follows one fence, and a later waiter that reads it makes another.
  state_.fetch_or(kNotifiersFence, std::memory_order_relaxed);
}

WaitEntry* Event::enlist_in_a_list(Waker& waker, Wake wake) noexcept {
  for (;;) {
    platform::Atomic<WaitList*>* end = nullptr;
    std::size_t lists = 0;
    for (const bool may_take_over : {false, true}) {
      end = &lists_;
      for (lists = 0; WaitList* const list = follow(*end); ++lists, end = &list->next) {
        if (list->try_join(wake.group(), may_take_over)) return list->enlist(waker, wake);
      }
    }
    if (lists >= kMostListsToPresume && wake.merged().group() != wake.group()) {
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
