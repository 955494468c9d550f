#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/fifo/run_words.hpp>
#include <sluice/detail/queue/arena.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Leads from one stored element's slot to the next one's, for a pop_exactly. Once that has claimed
/// its elements the ring's words may be reused, but a link lasts while its slot is held.
///
/// The next element is mostly in the next slot, which needs no link. So this memory is seldom
/// written, and a large queue leaves it to the system to supply its pages when they are.
//
//   [ as much of the element's ticket as fits | 1 | the next element's slot ]      or 0
//
// LINK1. Any pop_exactly makes links, before its claim. Two that link one element write the same.
// LINK2. A caller replaces a link only if it read that while its own element was still stored. So a
//     delayed caller never overwrites the link of the slot's next element, and the ticket in its
//     own link keeps that from being followed. The ticket wraps sooner here than in the ring, so an
//     old link that would be mistaken for a new one is replaced too.
class SlotLinks {
 public:
  struct Element {
    Ticket ticket;
    std::size_t slot;
  };

  [[nodiscard]] static std::size_t footprint(std::size_t slot_count,
                                             const StoragePlan& plan) noexcept {
    return is_lazy(slot_count, plan) ? 0 : plan.bytes_for<Link>(slot_count);
  }

  SlotLinks(std::size_t slot_count, Arena& arena)
      : lazy_(is_lazy(slot_count, arena.plan()) ? platform::zeroed_array<Link>(slot_count)
                                                : nullptr),
        eager_(arena, lazy_ ? 0 : slot_count),
        slot_mask_(std::bit_ceil(std::uint64_t{slot_count}) - 1) {}

  /// Makes slot_after(element) give `next`, unless `is_stored()` finds that it is too late.
  void link(Element element, std::size_t next, std::predicate auto is_stored) noexcept {
    Link& link = link_of(element.slot);
    for (;;) {
      // [link] acquire: pairs with the CAS. If this is a later element's link, is_stored() then
      // sees that the head has moved (LINK2).
      std::uint64_t found = link.load(std::memory_order_acquire);
      if (follow(found, element) == next || !is_stored()) return;
      // [link] release: pairs with the load.
      link.compare_exchange_strong(found, tag_of(element) | next, std::memory_order_release,
                                   std::memory_order_relaxed);
    }
  }

  /// For an element that the caller holds.
  [[nodiscard]] std::size_t slot_after(Element element) const noexcept {
    return follow(link_of(element.slot).load(std::memory_order_relaxed), element);
  }

 private:
  using Link = platform::Atomic<std::uint64_t>;

  [[nodiscard]] static bool is_lazy(std::size_t slot_count, const StoragePlan& plan) noexcept {
    constexpr std::size_t kPerPage = 4096 / sizeof(std::uint64_t);
    return slot_count > kPerPage && plan.memory.is_default() && !plan.real_time;
  }
  [[nodiscard]] Link& link_of(std::size_t slot) const noexcept {
    return lazy_ ? lazy_[slot] : eager_[slot];
  }
  /// A link without its slot.
  [[nodiscard]] std::uint64_t tag_of(Element element) const noexcept {
    return ((bits_of(element.ticket) >> kTicketShift) * 2 + 1) * (slot_mask_ + 1);
  }
  /// The slot in `link`, if it bears this element's tag. Otherwise the adjacent slot.
  [[nodiscard]] std::size_t follow(std::uint64_t link, Element from) const noexcept {
    const std::uint64_t slot = link ^ tag_of(from);
    return slot <= slot_mask_ ? static_cast<std::size_t>(slot) : from.slot + 1;
  }

  platform::ZeroedArray<Link> lazy_;
  ArenaArray<Link> eager_;
  std::uint64_t slot_mask_;
};

}  // namespace sluice::detail
