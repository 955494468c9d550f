#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/detail/unbounded/hazards.hpp>
#include <sluice/detail/unbounded/segment.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Supplies segments, and takes them back once no call can touch them. Each new one is twice the
/// last, up to 16 kB. It keeps a few of that size, so that a steady stream does not allocate.
///
/// A segment that a suspended call or a borrower may still touch waits in a list, which is looked
/// through whenever another is retired. So each of those keeps a few segments at most.
class SegmentStore {
 public:
  SLUICE_API explicit SegmentStore(Arena& arena) noexcept;
  SLUICE_API ~SegmentStore();
  SegmentStore(const SegmentStore&) = delete;
  SegmentStore& operator=(const SegmentStore&) = delete;

  /// Throws std::bad_alloc.
  [[nodiscard]] Segment* take() {
    for (std::size_t i = 0; i != most_spares_; ++i) {
      if (spares_[i].load(std::memory_order_relaxed) == nullptr) continue;
      // [spare] acquire: pairs with put_back().
      if (Segment* const segment = spares_[i].exchange(nullptr, std::memory_order_acquire))
        return segment;
    }
    const std::size_t size = next_size_.load(std::memory_order_relaxed);
    Segment* const segment = Segment::create(size, plan_);
    if (size != full_size_)
      next_size_.store(std::min(2 * size, full_size_), std::memory_order_relaxed);
    return segment;
  }

  /// For a segment that no other call can reach.
  void put_back(Segment* segment) noexcept {
    for (std::size_t i = 0; i != most_spares_ && segment->cell_count() == full_size_; ++i) {
      Segment* none = nullptr;
      if (spares_[i].load(std::memory_order_relaxed) == none &&
          spares_[i].compare_exchange_strong(none, segment, std::memory_order_release,  // [spare]
                                             std::memory_order_relaxed)) {
        return;
      }
    }
    Segment::destroy(segment, plan_);
  }

  /// For a segment that the head has left, by the call that moved it.
  SLUICE_SLOW_PATH void retire(Segment* segment) noexcept {
    const std::uint64_t number = segment->origin().number;
    // [retired-below] seq_cst: pairs with guard(), as the head does with other hazards.
    std::uint64_t below = retired_below_.load(std::memory_order_seq_cst);
    while (below <= number && !retired_below_.compare_exchange_strong(  // [retired-below]
                                  below, number + 1, std::memory_order_seq_cst)) {
    }
    segment->next_retired.write() = take_retired();
    reclaim(segment);
  }

  /// Ends a borrower's use of a segment.
  void unpin(Segment* segment) noexcept {
    const bool is_retired = segment->origin().number < retired_so_far();
    if (segment->unpin() && is_retired) reclaim(take_retired());
  }

  /// It orders nothing.
  [[nodiscard]] std::uint64_t retired_so_far() const noexcept {
    return retired_below_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] Hazards& hazards() noexcept { return hazards_; }

  /// Guards a segment that was reached by neither head nor tail. False if it may be gone.
  [[nodiscard]] bool guard(Hazards::Guard& guard, const Segment* segment,
                           std::uint64_t number) noexcept {
    guard.name(segment);
    return retired_below_.load(std::memory_order_seq_cst) <= number;  // [retired-below]
  }

 private:
  static constexpr std::size_t kMostSpares = platform::tuned(8U, 1U);

  [[nodiscard]] Segment* take_retired() noexcept {
    // [retired] acquire: pairs with postpone().
    return retired_.exchange(nullptr, std::memory_order_acquire);
  }

  SLUICE_SLOW_PATH void reclaim(Segment* list) noexcept {
    while (list != nullptr) {
      Segment* const segment = std::exchange(list, list->next_retired.read());
      // The order matters. Until it is settled, a call can still reach it by the tail and take a
      // hazard on it; and a borrower pins it before it gives up its hazard.
      const bool unused =
          segment->is_settled() && !hazards_.contains(segment) && !segment->is_pinned();
      unused ? put_back(segment) : postpone(segment);
    }
  }

  void postpone(Segment* segment) noexcept {
    Segment* first = retired_.load(std::memory_order_relaxed);
    do {
      segment->next_retired.write() = first;
    } while (!retired_.compare_exchange_strong(first, segment,
                                               std::memory_order_release,  // [retired]
                                               std::memory_order_relaxed));
  }

  const StoragePlan& plan_;
  Hazards hazards_;
  std::size_t full_size_;  ///< In cells, as is `next_size_`.
  platform::Atomic<std::size_t> next_size_;
  std::size_t most_spares_;
  platform::Atomic<std::uint64_t> retired_below_{0};
  platform::Atomic<Segment*> retired_{nullptr};
  std::array<platform::Atomic<Segment*>, kMostSpares> spares_{};
};

}  // namespace sluice::detail
