#pragma once

#include <cstdint>
#include <limits>

#include <sluice/detail/util/gap.hpp>
#include <sluice/platform/asymmetric_fence.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// How many elements the one producer has pushed, and where that count stops once any thread has
/// sealed it. The producer uses plain stores and loads; the sealer pays for both fences.
//
// TAIL1. Sealing is announced, and then the end is decided by the first CAS. The producer proposes
//     its own count. Anyone else proposes the count that it reads after a heavy fence.
// TAIL2. The producer looks for the announcement after each store. So a push that does not see it
//     is within the end, and one that does learns from the end whether it was in time.
// TAIL3. A reader looks for it after each load. So nothing beyond the end is ever popped.
// TAIL4. A reader that finds the announcement helps to seal. In a real-time queue that must take no
//     system call, so there the producer fences for itself.
//
// [spsc-end] seq_cst: the announcement, and the loads of TAIL1 and TAIL3, are in one order. The
// count is only stored with release, so TAIL3 relies on C++20's rule that this order agrees with
// each word's coherence order. Under RC11's weaker rule a third thread's seal would race.
class SharedTail {
 public:
  using Count = std::uint64_t;  // Never wraps: that would take 500 years.

  struct View {
    Count count;
    bool sealed;
  };

  explicit SharedTail(bool real_time) noexcept : real_time_(real_time), end_(open()) {}

  // For the producer. Between the two it calls notify_lightly(), which is its side of the fence.

  SLUICE_FAST_PATH void advance_to(Count count) noexcept {
    // [spsc-tail] release: hands the elements to view().
    count_.store(count, std::memory_order_release);
  }
  /// Whether `count`, which it has just stored, came before the end.
  [[nodiscard]] SLUICE_FAST_PATH bool confirm(Count count) noexcept {
    if (end_.load(std::memory_order_relaxed) == kOpen) [[likely]]
      return true;
    return confirm_slowly(count);
  }

  // For any thread. Wait-free.

  [[nodiscard]] View view() const noexcept {
    const Count count = count_.load(std::memory_order_seq_cst);  // [spsc-tail], [spsc-end]
    const Count end = end_.load(std::memory_order_seq_cst);      // [spsc-end]
    if (end > kSealing) [[likely]]
      return {count, false};
    return {end == kSealing ? finish_sealing() : end, true};
  }

  void seal() noexcept {
    Count end = open();
    end_.compare_exchange_strong(end, kSealing, std::memory_order_seq_cst);  // [spsc-end]
    if (end >= kSealing) finish_sealing();
  }

 private:
  static constexpr Count kOpen = std::numeric_limits<Count>::max();
  static constexpr Count kOpenInRealTime = kOpen - 1;
  static constexpr Count kSealing = kOpen - 2;

  [[nodiscard]] Count open() const noexcept { return real_time_ ? kOpenInRealTime : kOpen; }

  [[nodiscard]] SLUICE_SLOW_PATH bool confirm_slowly(Count count) noexcept {
    if (real_time_) {  // TAIL4
      platform::fence();
      if (end_.load(std::memory_order_relaxed) == kOpenInRealTime) return true;
    }
    return decide(count) >= count;
  }

  SLUICE_COLD_PATH Count finish_sealing() const noexcept {
    fence_.heavy();
    // [spsc-tail], [spsc-end] A load would do in C++20, but not under C++11's rules, nor Relacy's.
    return decide(count_.fetch_add(0, std::memory_order_seq_cst));
  }

  [[nodiscard]] SLUICE_COLD_PATH Count decide(Count proposal) const noexcept {
    Count end = kSealing;
    // [spsc-end] It also hands the elements on to whoever reads the end.
    return end_.compare_exchange_strong(end, proposal, std::memory_order_seq_cst) ? proposal : end;
  }

  const bool real_time_;
  const platform::AsymmetricFence fence_ =
      real_time_ ? platform::AsymmetricFence() : platform::AsymmetricFence::if_available();
  mutable platform::Atomic<Count> end_;
  CacheLineGap before_count_;
  mutable platform::Atomic<Count> count_{0};
};

}  // namespace sluice::detail
