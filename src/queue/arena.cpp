#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <utility>

#include <sluice/detail/queue/arena.hpp>
#include <sluice/detail/queue/misuse.hpp>

namespace sluice::detail {
namespace {

constexpr std::size_t kLeastSpacing = 16;
constexpr std::size_t kMostSpacing = platform::tuned(platform::kCacheLine, kLeastSpacing);

/// The aligned forms of new and delete take several times as long.
bool is_over_aligned(std::size_t alignment) { return alignment > __STDCPP_DEFAULT_NEW_ALIGNMENT__; }

}  // namespace

void* Memory::allocate(std::size_t bytes, std::size_t alignment) const {
  if (resource_ != nullptr) return resource_->allocate(bytes, alignment);
  return is_over_aligned(alignment) ? ::operator new(bytes, std::align_val_t{alignment})
                                    : ::operator new(bytes);
}

void Memory::deallocate(void* block, std::size_t bytes, std::size_t alignment) const noexcept {
  if (resource_ != nullptr) return resource_->deallocate(block, bytes, alignment);
  // Not a conditional expression, of which clang 19 runs both arms.
  if (is_over_aligned(alignment)) return ::operator delete(block, std::align_val_t{alignment});
  ::operator delete(block);
}

StoragePlan::StoragePlan(std::size_t capacity, platform::CellType cell_type,
                         const QueueOptions& options) noexcept
    : cell(cell_type),
      memory(options.memory),
      spacing(kLeastSpacing *
              std::bit_floor(std::clamp<std::size_t>(capacity, 1, kMostSpacing / kLeastSpacing))),
      real_time(options.real_time) {}

Arena::Arena(const StoragePlan& plan, std::size_t bytes)
    : plan_(plan),
      size_(bytes),
      block_(static_cast<std::byte*>(plan.memory.allocate(bytes, alignment()))) {
  if (plan.real_time) std::memset(block_, 0, size_);
}

Arena::~Arena() { plan_.memory.deallocate(block_, size_, alignment()); }

void* Arena::take(std::size_t bytes) noexcept {
  std::byte* const part = block_ + std::exchange(used_, used_ + plan_.padded(bytes));
  if (used_ > size_) abort_for("a queue's parts take more than its footprint");
  return part;
}

std::size_t Arena::alignment() const noexcept {
  return std::max(plan_.spacing, plan_.cell.alignment);
}

}  // namespace sluice::detail
