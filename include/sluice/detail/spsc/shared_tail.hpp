#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// How many elements the one producer has pushed, and where that count stops once any thread has
/// sealed it. The producer uses plain stores and loads; the sealer pays for both fences.
//
// T1. Sealing is announced, and then the end is decided by the first CAS. The producer proposes its
//     own count. Anyone else proposes the count that it reads after making every thread fence.
// T2. The producer looks for the announcement after each store. So a push that does not see it is
//     within the end, and one that does learns from the end whether it was in time.
// T3. A reader looks for it after each load. So nothing beyond the end is ever popped.
//
// [spsc-end] seq_cst: the announcement, and the loads of T1 and T3, are in one order.
class SharedTail {
 public:
  using Count = std::uint64_t;  // Never wraps: that would take 500 years.

  struct View {
    Count count;
    bool sealed;
  };

  // For the producer, which must fence lightly between the two.

  SLUICE_FAST_PATH void advance_to(Count count) noexcept {
    // [spsc-tail] release: hands the elements to view().
    count_.store(count, std::memory_order_release);
  }
  /// How much of `count`, which it has just stored, stands.
  [[nodiscard]] SLUICE_FAST_PATH Count confirm(Count count) noexcept {
    if (end_.load(std::memory_order_relaxed) == kOpen) [[likely]]
      return count;
    return std::min(count, decide(count));
  }

  // For any thread. Wait-free.

  [[nodiscard]] View view() const noexcept {
    const Count count = count_.load(std::memory_order_seq_cst);  // [spsc-tail], [spsc-end]
    const Count end = end_.load(std::memory_order_seq_cst);      // [spsc-end]
    if (end == kOpen) [[likely]]
      return {count, false};
    return {end == kSealing ? finish_sealing() : end, true};
  }

  void seal() noexcept {
    Count open = kOpen;
    end_.compare_exchange_strong(open, kSealing, std::memory_order_seq_cst);  // [spsc-end]
    if (open == kOpen || open == kSealing) finish_sealing();
  }

 private:
  static constexpr Count kOpen = std::numeric_limits<Count>::max();
  static constexpr Count kSealing = kOpen - 1;

  SLUICE_COLD_PATH Count finish_sealing() const noexcept {
    aided_ ? platform::fence_all_threads() : platform::fence();
    // [spsc-tail], [spsc-end] A load would do in C++20, but not under C++11's rules, nor Relacy's.
    return decide(count_.fetch_add(0, std::memory_order_seq_cst));
  }

  [[nodiscard]] SLUICE_COLD_PATH Count decide(Count proposal) const noexcept {
    Count end = kSealing;
    // [spsc-end] It also hands the elements on to whoever reads the end.
    return end_.compare_exchange_strong(end, proposal, std::memory_order_seq_cst) ? proposal : end;
  }

  const bool aided_ = platform::can_fence_all_threads();
  mutable platform::Atomic<Count> end_{kOpen};
  alignas(platform::kCacheLine) mutable platform::Atomic<Count> count_{0};
};

}  // namespace sluice::detail
