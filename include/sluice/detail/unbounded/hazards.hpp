#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Hazard pointers (Michael, 2004) that belong to a call, not to a thread. So threads need not
/// register, and one that is between calls keeps nothing alive.
//
// [hazard] seq_cst: a call names an object and then checks that it is still in use; whoever frees
// it takes it out of use and then looks here. One of the two sees the other.
class Hazards {
  using Slot = platform::Atomic<const void*>;

 public:
  /// Keeps one object at a time from being freed, provided that it was in use after name().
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
      named_ = nullptr;
      // [hazard] release: we are done with the object before contains() says so.
      if (slot_ != nullptr)
        std::exchange(slot_, nullptr)->store(nullptr, std::memory_order_release);
    }

   private:
    Hazards& hazards_;
    Slot* slot_ = nullptr;
    const void* named_ = nullptr;
  };

  Hazards() noexcept = default;
  ~Hazards() {
    for (Block* block = first_.next.load(std::memory_order_relaxed); block != nullptr;) {
      platform::unmap_array(std::exchange(block, block->next.load(std::memory_order_relaxed)), 1);
    }
  }
  Hazards(const Hazards&) = delete;
  Hazards& operator=(const Hazards&) = delete;

  [[nodiscard]] bool contains(const void* object) const noexcept {
    const auto names_it = [&](const PaddedSlot& padded) {
      return padded.slot.load(std::memory_order_seq_cst) == object;  // [hazard]
    };
    for (const Block* block = &first_; block != nullptr; block = block->following()) {
      if (std::ranges::any_of(block->slots, names_it)) return true;
    }
    return false;
  }

 private:
  static constexpr std::size_t kPerBlock = platform::tuned(15U, 2U);

  struct alignas(platform::tuned(std::size_t{64}, alignof(Slot))) PaddedSlot {
    Slot slot{nullptr};
  };
  struct Block {
    [[nodiscard]] Block* following(platform::Caller = {}) const noexcept {
      return next.load(std::memory_order_seq_cst);  // [hazard]
    }

    std::array<PaddedSlot, kPerBlock> slots;
    platform::Atomic<Block*> next{nullptr};
  };
  /// The slot that a thread tries first. One number serves it for all queues.
  struct Habit {
    std::size_t slot;
  };

  [[nodiscard]] SLUICE_FAST_PATH static bool try_occupy(Slot& slot, const void* object,
                                                        platform::Caller = {}) noexcept {
    const void* none = nullptr;
    return slot.compare_exchange_strong(none, object, std::memory_order_seq_cst,  // [hazard]
                                        std::memory_order_relaxed);
  }

  [[nodiscard]] SLUICE_FAST_PATH Slot& occupy(const void* object) noexcept {
    Slot& usual = first_.slots[platform::per_thread<Habit>().slot].slot;
    return try_occupy(usual, object) ? usual : occupy_another(object);
  }

  [[nodiscard]] SLUICE_SLOW_PATH Slot& occupy_another(const void* object) noexcept {
    std::size_t& habit = platform::per_thread<Habit>().slot;
    for (Block* block = &first_;; block = &after(*block)) {
      for (std::size_t tries = 0; tries < kPerBlock; ++tries) {
        habit = (habit + 1) % kPerBlock;
        Slot& slot = block->slots[habit].slot;
        if (slot.load(std::memory_order_relaxed) == nullptr && try_occupy(slot, object))
          return slot;
      }
    }
  }

  /// The next block, which is made if need be. Without memory for it, the search starts again.
  [[nodiscard]] Block& after(Block& block) noexcept {
    Block* next = block.following();
    if (next != nullptr) return *next;
    Block* const fresh = platform::map_array<Block>(1);
    if (fresh == nullptr) return platform::pause(), first_;
    if (block.next.compare_exchange_strong(next, fresh, std::memory_order_seq_cst)) {  // [hazard]
      return *fresh;
    }
    platform::unmap_array(fresh, 1);
    return *next;
  }

  Block first_;
};

}  // namespace sluice::detail
