#include <algorithm>

#include <sluice/detail/fifo/fifo_core.hpp>
#include <sluice/detail/queue/capacity.hpp>

namespace sluice::detail {

RingShape RingShape::for_capacity(std::size_t capacity, std::size_t element_size) {
  // Enough for a suspended batch and the passing delays of other threads beside it; and in a large
  // queue, enough that the sweep for a free slot is short.
  const std::size_t wanted = platform::tuned(std::max(kLongestRun + 32, capacity / 16), 2);
  const std::size_t cell_size = element_size + sizeof(RunWord);
  check_capacity(capacity, most_cells(cell_size));
  return {capacity, std::min(wanted, affordable_spares(capacity, cell_size))};
}

std::size_t FifoCore::footprint(const Shape& shape, const StoragePlan& plan) noexcept {
  return plan.bytes_for_cells(shape.slot_count()) + SlotPool::footprint(shape.slot_count(), plan) +
         RunRing::footprint(shape, plan);
}

FifoCore::FifoCore(const Shape& shape, Arena& arena)
    : cells_(arena, shape.slot_count()),
      longest_run_(shape.longest_run),
      idling_(arena.plan().idling()),
      pool_(shape.slot_count(), arena),
      runs_(shape, arena) {}

}  // namespace sluice::detail
