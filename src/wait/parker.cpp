#include <array>

#include <sluice/detail/wait/parker.hpp>

namespace sluice::detail {

Parker& Parker::of_this_thread() noexcept {
  using Table = std::array<Parker, platform::tuned(1024U, 8U)>;
  Table* const table = platform::resident<Table>();
  if (table == nullptr) return platform::immortal<Parker>();  // Out of memory: all share one.
  return (*table)[platform::thread_number() % table->size()];
}

bool Parker::wake() noexcept {
  if constexpr (kManagesContention) {
    wakers_processor_.store(platform::current_processor(), std::memory_order_relaxed);
  }
  // [parker] release: pairs with sleep_until(), which then sees why it was woken.
  wakes_.fetch_add(1, std::memory_order_release);
  return platform::unpark(&wakes_, platform::kEveryone);
}

bool Parker::spin(platform::TimePoint deadline, FunctionRef<bool()> poll) noexcept {
  if constexpr (!kManagesContention) return false;
  const std::uint32_t theirs = wakers_processor_.load(std::memory_order_relaxed);
  if (theirs != platform::kUnknownProcessor && theirs == platform::current_processor()) {
    return false;
  }
  return policy_.spin(deadline, poll);
}

bool Parker::sleep_until(FunctionRef<bool()> condition, Deadline deadline) noexcept {
  for (;;) {
    const std::uint32_t wakes = wakes_.load(std::memory_order_acquire);  // [parker]
    if (condition()) return true;
    if (deadline.has_passed()) return false;
    platform::park(wakes_, wakes, deadline.next_check());
  }
}

}  // namespace sluice::detail
