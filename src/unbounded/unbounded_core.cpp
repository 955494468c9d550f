#include <stdexcept>

#include <sluice/detail/unbounded/unbounded_core.hpp>

namespace sluice::detail {

std::size_t UnboundedCore::footprint(Shape /*shape*/, const StoragePlan& plan) noexcept {
  return 2 * plan.bytes_for<Cursor>() + Hazards::footprint(plan);
}

UnboundedCore::UnboundedCore(Shape /*shape*/, Arena& arena)
    : cell_size_(arena.plan().cell.size), tail_(arena), head_(arena), store_(arena) {
  if (arena.plan().real_time) {
    throw std::invalid_argument(
        "sluice: an UnboundedQueue allocates as it grows, so it cannot be real_time; "
        "use a FifoQueue");
  }
  Segment* const first = store_.take();
  first->begin({}, 0);
  head_->store(Position::at(first, 0).bits, std::memory_order_relaxed);
  tail_->store(Position::at(first, first->cell_count()).bits, std::memory_order_relaxed);
}

UnboundedCore::~UnboundedCore() {
  for (Segment* segment = Position{head_->load(std::memory_order_relaxed)}.segment();;) {
    Segment* const next = Position{segment->next.load(std::memory_order_relaxed)}.segment();
    const bool is_last = next == nullptr || next == segment;
    store_.put_back(segment);
    if (is_last) return;
    segment = next;
  }
}

}  // namespace sluice::detail
