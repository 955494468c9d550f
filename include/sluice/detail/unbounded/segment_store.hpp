#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/detail/unbounded/hazards.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Supplies segments, and takes them back once no call can touch them. It keeps half a megabyte of
/// them, so that a steady stream does not allocate, and frees the rest.
///
/// A segment that a suspended call may still touch waits in a list, which is looked through
/// whenever another is retired. So each such call keeps a few segments at most.
template <class Segment>
class SegmentStore {
 public:
  SegmentStore() noexcept = default;
  ~SegmentStore() {
    for (Segment* segment = retired_.load(std::memory_order_relaxed); segment != nullptr;) {
      delete std::exchange(segment, segment->next_retired.read());
    }
    for (const auto& spare : spares_) delete spare.load(std::memory_order_relaxed);
  }
  SegmentStore(const SegmentStore&) = delete;
  SegmentStore& operator=(const SegmentStore&) = delete;

  /// Throws std::bad_alloc.
  [[nodiscard]] Segment* take() {
    for (platform::Atomic<Segment*>& spare : spares_) {
      if (spare.load(std::memory_order_relaxed) == nullptr) continue;
      // [spare] acquire: pairs with put_back().
      if (Segment* const segment = spare.exchange(nullptr, std::memory_order_acquire))
        return segment;
    }
    return new Segment;
  }

  /// For a segment that no other call can reach.
  void put_back(Segment* segment) noexcept {
    for (platform::Atomic<Segment*>& spare : spares_) {
      Segment* none = nullptr;
      if (spare.load(std::memory_order_relaxed) == none &&
          spare.compare_exchange_strong(none, segment, std::memory_order_release,  // [spare]
                                        std::memory_order_relaxed)) {
        return;
      }
    }
    delete segment;
  }

  /// For a segment that the head has left, by the call that moved it.
  SLUICE_SLOW_PATH void retire(Segment* segment) noexcept {
    const std::uint64_t number = segment->origin().number;
    // [retired-below] seq_cst: pairs with guard(), as the head does with other hazards.
    std::uint64_t below = retired_below_.load(std::memory_order_seq_cst);
    while (below <= number && !retired_below_.compare_exchange_strong(  // [retired-below]
                                  below, number + 1, std::memory_order_seq_cst)) {
    }
    // [retired] acquire: pairs with postpone().
    segment->next_retired.write() = retired_.exchange(nullptr, std::memory_order_acquire);
    while (segment != nullptr) {
      Segment* const oldest = std::exchange(segment, segment->next_retired.read());
      // In this order: until it is settled, the tail can still lead a call to it.
      oldest->is_settled() && !hazards_.contains(oldest) ? put_back(oldest) : postpone(oldest);
    }
  }

  [[nodiscard]] Hazards& hazards() noexcept { return hazards_; }

  /// Guards a segment that was reached by neither head nor tail. False if it may be gone.
  [[nodiscard]] bool guard(Hazards::Guard& guard, const Segment* segment,
                           std::uint64_t number) noexcept {
    guard.name(segment);
    return retired_below_.load(std::memory_order_seq_cst) <= number;  // [retired-below]
  }

 private:
  static constexpr std::size_t kSpares =
      platform::tuned(std::clamp<std::size_t>((512 << 10) / sizeof(Segment), 1, 48), 1);

  void postpone(Segment* segment) noexcept {
    Segment* first = retired_.load(std::memory_order_relaxed);
    do {
      segment->next_retired.write() = first;
    } while (!retired_.compare_exchange_strong(first, segment,
                                               std::memory_order_release,  // [retired]
                                               std::memory_order_relaxed));
  }

  Hazards hazards_;
  platform::Atomic<std::uint64_t> retired_below_{0};
  platform::Atomic<Segment*> retired_{nullptr};
  std::array<platform::Atomic<Segment*>, kSpares> spares_{};
};

}  // namespace sluice::detail
