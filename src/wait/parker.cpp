#include <array>

#include <sluice/detail/wait/parker.hpp>

namespace sluice::detail {

Parker& Parker::of_this_thread() noexcept {
  using Table = std::array<Parker, platform::tuned(1024U, 8U)>;
  Table* const table = platform::immortal_in_pages<Table>();
  if (table == nullptr) return platform::immortal<Parker>();  // Out of memory: all share one.
  return (*table)[platform::thread_number() % table->size()];
}

bool Parker::wake() noexcept {
  if constexpr (kManagesContention) note_waker(of_this_thread());
  // [parker] release: pairs with sleep_until(), which then sees why it was woken.
  wakes_.fetch_add(1, std::memory_order_release);
  return platform::unpark(&wakes_, platform::kEveryone);
}

void Parker::note_waker(const Parker& waker) noexcept {
  wakers_processor_.store(platform::current_processor(), std::memory_order_relaxed);
  woken_by_.store(&waker, std::memory_order_relaxed);
  if (waker.woken_by_.load(std::memory_order_relaxed) != this) return;
  const platform::Duration resumed(waker.resumed_at_.load(std::memory_order_relaxed));
  if (platform::now().time_since_epoch() - resumed < SpinPlan().longest) {  // PARK2
    was_answered_at_once_.store(true, std::memory_order_relaxed);
  }
}

bool Parker::spin(platform::TimePoint deadline, FunctionRef<bool()> poll, SpinPlan plan) noexcept {
  if constexpr (!kManagesContention) return false;
  const std::uint32_t theirs = wakers_processor_.load(std::memory_order_relaxed);
  if (theirs != platform::kUnknownProcessor && theirs == platform::current_processor()) {
    return false;  // PARK1
  }
  if (!was_answered_at_once_.load(std::memory_order_relaxed)) {
    return spinner_.spin(deadline, poll, plan);
  }
  was_answered_at_once_.store(false, std::memory_order_relaxed);
  return spinner_.spin_through_a_wake_up(deadline, poll, plan);  // PARK2
}

bool Parker::sleep_until(FunctionRef<bool()> condition, Deadline deadline) noexcept {
  for (;;) {
    const std::uint32_t wakes = wakes_.load(std::memory_order_acquire);  // [parker]
    if (condition()) return true;
    if (deadline.has_passed()) return false;
    platform::park(wakes_, wakes, deadline.next_check());
    if constexpr (kManagesContention) {
      resumed_at_.store(platform::now().time_since_epoch().count(), std::memory_order_relaxed);
    }
  }
}

}  // namespace sluice::detail
