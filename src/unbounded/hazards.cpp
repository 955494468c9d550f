#include <new>
#include <utility>

#include <sluice/detail/unbounded/hazards.hpp>

namespace sluice::detail {

Hazards::~Hazards() {
  for (Block* block = first_->next.load(std::memory_order_relaxed); block != nullptr;) {
    free_block(std::exchange(block, block->next.load(std::memory_order_relaxed)));
  }
}

// By default not from the heap, whose lock a suspended thread may hold.
Hazards::Block* Hazards::make_block() const noexcept {
  if (memory_.is_default()) return platform::map_array<Block>(1);
  try {
    return ::new (memory_.allocate(sizeof(Block), kLineBytes)) Block;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void Hazards::free_block(Block* block) const noexcept {
  if (memory_.is_default()) return platform::unmap_array(block, 1);
  block->~Block();
  memory_.deallocate(block, sizeof(Block), kLineBytes);
}

}  // namespace sluice::detail
