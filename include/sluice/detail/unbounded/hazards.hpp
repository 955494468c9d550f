#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/detail/queue/arena.hpp>
#include <sluice/detail/util/gap.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Hazard pointers (Michael, 2004) that belong to a call, not to a thread. So threads need not
/// register, and one that is between calls keeps nothing alive.
//
// [hazard] seq_cst: a call names an object and then checks that it is still in use; whoever frees
// it takes it out of use and then looks here. One of the two sees the other.
class Hazards {
 public:
  using Slot = platform::Atomic<const void*>;

  /// Keeps one object at a time from being freed, if the caller checks after name() that it is
  /// still reachable.
  class Guard {
   public:
    explicit Guard(Hazards& hazards) noexcept : hazards_(hazards) {}
    SLUICE_FAST_PATH ~Guard() { clear(); }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

    [[nodiscard]] bool names(const void* object) const noexcept { return named_ == object; }

    SLUICE_FAST_PATH void name(const void* object) noexcept {
      named_ = object;
      if (slot_ == nullptr) {
        slot_ = &hazards_.occupy(object);
      } else {
        slot_->store(object, std::memory_order_seq_cst);  // [hazard]
      }
    }

    SLUICE_FAST_PATH void clear() noexcept {
      if (slot_ != nullptr) vacate(*detach());
    }
    /// The object stays guarded until the caller vacates the slot.
    [[nodiscard]] Slot* detach() noexcept {
      named_ = nullptr;
      return std::exchange(slot_, nullptr);
    }

   private:
    Hazards& hazards_;
    Slot* slot_ = nullptr;
    const void* named_ = nullptr;
  };

  [[nodiscard]] static std::size_t footprint(const StoragePlan& plan) noexcept {
    return plan.bytes_for<Block>();
  }
  explicit Hazards(Arena& arena) noexcept : first_(arena), memory_(arena.plan().memory) {}
  SLUICE_API ~Hazards();
  Hazards(const Hazards&) = delete;
  Hazards& operator=(const Hazards&) = delete;

  SLUICE_FAST_PATH static void vacate(Slot& slot) noexcept {
    // [hazard] release: we are done with the object before contains() says so.
    slot.store(nullptr, std::memory_order_release);
  }

  [[nodiscard]] bool contains(const void* object) const noexcept {
    for (const Block* block = &*first_; block != nullptr; block = block->following()) {
      for (const PaddedSlot& padded : block->entries) {
        if (padded.slot.load(std::memory_order_seq_cst) == object) return true;  // [hazard]
      }
    }
    return false;
  }

 private:
  static constexpr std::size_t kPerBlock = platform::tuned(13U, 2U);

  struct PaddedSlot {
    Slot slot{nullptr};
    Gap<kLineBytes - sizeof(void*)> gap;
  };
  struct Block {
    Block() noexcept = default;

    [[nodiscard]] Block* following(platform::Caller = {}) const noexcept {
      return next.load(std::memory_order_seq_cst);  // [hazard]
    }

    std::array<PaddedSlot, kPerBlock> entries;
    platform::Atomic<Block*> next{nullptr};
  };

  /// Where a thread tries first, so that each tends to keep to a cache line of its own. The product
  /// scales the 32-bit hash to the block without a division.
  [[nodiscard]] static std::size_t usual_index() noexcept {
    return static_cast<std::size_t>(std::uint64_t{platform::thread_hash()} * kPerBlock >> 32);
  }

  [[nodiscard]] SLUICE_FAST_PATH static bool try_occupy(Slot& slot, const void* object,
                                                        platform::Caller = {}) noexcept {
    const void* none = nullptr;
    return slot.compare_exchange_strong(none, object, std::memory_order_seq_cst,  // [hazard]
                                        std::memory_order_relaxed);
  }

  [[nodiscard]] SLUICE_FAST_PATH Slot& occupy(const void* object) noexcept {
    Slot& usual = first_->entries[usual_index()].slot;
    return try_occupy(usual, object) ? usual : occupy_another(object);
  }

  [[nodiscard]] SLUICE_SLOW_PATH Slot& occupy_another(const void* object) noexcept {
    for (Block* block = &*first_;; block = &after(*block)) {
      for (std::size_t step = 1; step <= kPerBlock; ++step) {
        Slot& slot = block->entries[(usual_index() + step) % kPerBlock].slot;
        if (slot.load(std::memory_order_relaxed) == nullptr && try_occupy(slot, object))
          return slot;
      }
    }
  }

  /// The next block, which is made if need be. Without memory for it, the search starts again.
  [[nodiscard]] Block& after(Block& block) noexcept {
    Block* next = block.following();
    if (next != nullptr) return *next;
    Block* const fresh = make_block();
    if (fresh == nullptr) return platform::pause(), *first_;
    if (block.next.compare_exchange_strong(next, fresh, std::memory_order_seq_cst)) {  // [hazard]
      return *fresh;
    }
    free_block(fresh);
    return *next;
  }

  [[nodiscard]] SLUICE_API Block* make_block() const noexcept;
  SLUICE_API void free_block(Block* block) const noexcept;

  Padded<Block> first_;
  Memory memory_;
};

}  // namespace sluice::detail
