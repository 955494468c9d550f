#include <algorithm>

#include <sluice/detail/queue/capacity.hpp>
#include <sluice/detail/spsc/spsc_core.hpp>

namespace sluice::detail {

SpscCore::Shape SpscCore::Shape::for_capacity(std::size_t capacity, std::size_t element_size) {
  check_capacity(capacity, most_cells(element_size));
  const std::size_t line = platform::tuned(platform::kCacheLine / element_size, 0);
  return {capacity, std::min(line, affordable_spares(capacity, element_size))};
}

std::size_t SpscCore::footprint(const Shape& shape, const StoragePlan& plan) noexcept {
  return plan.bytes_for_cells(shape.capacity + shape.slack);
}

SpscCore::SpscCore(const Shape& shape, Arena& arena) noexcept
    : cells_(arena, shape.capacity + shape.slack),
      capacity_(shape.capacity),
      tail_(arena.plan().real_time) {}

}  // namespace sluice::detail
