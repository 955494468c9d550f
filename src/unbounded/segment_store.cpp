#include <algorithm>
#include <utility>

#include <sluice/detail/unbounded/segment_store.hpp>

namespace sluice::detail {
namespace {

constexpr std::size_t kFirstSegmentBytes = 256;
constexpr std::size_t kFullSegmentBytes = 16 << 10;
/// The spares, and the one segment that a drained queue is using.
constexpr std::size_t kMostBytesAtRest = 56 << 10;

std::size_t cells_in(std::size_t bytes, std::size_t least, const StoragePlan& plan) {
  return std::clamp(bytes / plan.cell.size, least, kMostCellsPerSegment);
}

}  // namespace

SegmentStore::SegmentStore(Arena& arena) noexcept
    : plan_(arena.plan()),
      hazards_(arena),
      full_size_(cells_in(kFullSegmentBytes, 3, plan_)),
      next_size_(platform::tuned(cells_in(kFirstSegmentBytes, 1, plan_), 2)),
      most_spares_(std::clamp<std::size_t>(kMostBytesAtRest / Segment::bytes_for(full_size_, plan_),
                                           2, kMostSpares + 1) -
                   1) {}

SegmentStore::~SegmentStore() {
  for (Segment* segment = retired_.load(std::memory_order_relaxed); segment != nullptr;) {
    Segment::destroy(std::exchange(segment, segment->next_retired.read()), plan_);
  }
  for (const auto& spare : spares_) {
    if (Segment* const segment = spare.load(std::memory_order_relaxed))
      Segment::destroy(segment, plan_);
  }
}

}  // namespace sluice::detail
