#include <algorithm>
#include <memory>
#include <new>

#include <sluice/detail/unbounded/segment.hpp>

namespace sluice::detail {
namespace {

std::size_t segment_alignment(const StoragePlan& plan) {
  return std::max<std::size_t>(
      {SegmentPosition::kAlignment, alignof(Segment), plan.cell.alignment});
}

}  // namespace

Segment::Segment(std::size_t cell_count, const StoragePlan& plan) noexcept
    : cells_(reinterpret_cast<std::byte*>(this) + cells_offset(cell_count, plan)),
      cell_count_(cell_count) {
  std::uninitialized_default_construct_n(&word(0), cell_count + 1);
  plan.cell.create(cells_, cell_count);
}

Segment* Segment::create(std::size_t cell_count, const StoragePlan& plan) {
  void* const block = plan.memory.allocate(bytes_for(cell_count, plan), segment_alignment(plan));
  return ::new (block) Segment(cell_count, plan);
}

void Segment::destroy(Segment* segment, const StoragePlan& plan) noexcept {
  const std::size_t cell_count = segment->cell_count_;
  plan.cell.destroy(segment->cells_, cell_count);
  std::destroy_n(&segment->word(0), cell_count + 1);
  segment->~Segment();
  plan.memory.deallocate(segment, bytes_for(cell_count, plan), segment_alignment(plan));
}

}  // namespace sluice::detail
