#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/arena.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/prefetch.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Hands out the FIFO's storage slots. It sweeps round them in address order, which is the order in
/// which they come back, and skips those still in use. The ring keeps the order of the
/// elements, so skipping a slot costs nothing.
///
/// Claiming takes a CAS for each block of 16 slots. Releasing one slot takes a plain store: it
/// flips the slot's own byte, and a later claim finds that this no longer matches the block's copy.
//
//            63            32 31              16 15         0
//   block   [ version, wraps | bytes as last seen | known free ]
//
// POOL1. A slot is free if it is known free, or if its byte differs from the one last seen.
// POOL2. Only a slot's holder writes its byte, once. The slot is not claimed again until a CAS has
//     recorded that flip, so no flip is missed.
// POOL3. That CAS raises the version, so a claim that read the bytes earlier cannot count them
//     again. So does the release of a whole block: no slot becomes known free under the same
//     version.
class SlotPool {
 public:
  static constexpr std::size_t kPerBlock = platform::tuned(std::size_t{16}, 2);

  [[nodiscard]] static std::size_t footprint(std::size_t slot_count,
                                             const StoragePlan& plan) noexcept {
    const std::size_t blocks = blocks_for(slot_count);
    return plan.bytes_for<platform::Atomic<Block>>(blocks) +
           plan.bytes_for<Flip>(blocks * kPerBlock) + plan.bytes_for<Cursor>();
  }

  SlotPool(std::size_t slot_count, Arena& arena) noexcept
      : blocks_(arena, blocks_for(slot_count)),
        flips_(arena, blocks_.size() * kPerBlock),
        cursor_(arena) {
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      const std::size_t count = std::min(slot_count - i * kPerBlock, kPerBlock);
      blocks_[i].store(mask_of(0, count), std::memory_order_relaxed);
    }
  }

  /// One attempt at one slot that the cursor's block knows to be free.
  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_quickly(std::size_t& slot) noexcept {
    const std::size_t i = cursor_->load(std::memory_order_relaxed);
    platform::Atomic<Block>& word = blocks_[i];
    Block block = word.load(std::memory_order_relaxed);
    if (known_free(block) == 0) [[unlikely]]
      return FastPath::declined;
    slot = first_free(i, block);
    // [slot-reuse] acquire: pairs with release() and replace(); the last holder is done with it.
    if (!word.compare_exchange_strong(block, without_first_free(block), std::memory_order_acquire,
                                      std::memory_order_relaxed)) [[unlikely]] {
      return FastPath::lost_a_race;
    }
    return FastPath::done;
  }
  /// One attempt in the next block, after collecting the slots that have been released there.
  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_in_next_block(std::size_t& slot) noexcept {
    const std::size_t i = block_after(cursor_->load(std::memory_order_relaxed));
    const Flip* const flips = &flips_[i * kPerBlock];
    prefetch_to_read(flips, 4 * kPerBlock, 1);
    const Block found = load(i);
    const Block block = with_returns(found, flips);
    if (known_free(block) == 0) return FastPath::declined;
    slot = first_free(i, block);
    cursor_->store(i, std::memory_order_relaxed);
    return raced(replace(i, found, without_first_free(block)));
  }

  /// Claims 1 to `most` slots, or none if each was in use at some time during the call.
  [[nodiscard]] SlotRun claim(std::size_t most, Backoff& backoff) noexcept {
    std::size_t i = cursor_->load(std::memory_order_relaxed);
    // Slots just released in the cursor's block would make short runs, so that block comes last.
    if (known_free(blocks_[i].load(std::memory_order_relaxed)) == 0) i = block_after(i);
    SlotRun run;
    for (std::size_t passed = 0; passed != blocks_.size(); i = block_after(i)) {
      const Start start = run.empty() ? Start::anywhere : Start::at_the_front;
      const SlotRun found = claim_in(i, most - run.count, start, backoff);
      run = {run.empty() ? found.first : run.first, run.count + found.count};
      if (run.empty()) {
        ++passed;
      } else if (run.count == most || run.end() != (i + 1) * kPerBlock || i + 1 == blocks_.size()) {
        cursor_->store(i, std::memory_order_relaxed);
        return run;
      }
    }
    return {};
  }

  /// True only if, at one instant during the call, no slot was free. One search cannot tell, since
  /// a slot may be released behind it. So this looks at every byte between two sums of the
  /// versions.
  [[nodiscard]] SLUICE_API bool is_exhausted() noexcept;

  /// Prefetches the block in which a run will soon be claimed or released.
  SLUICE_FAST_PATH void prepare(std::size_t slot) const noexcept {
    blocks_.prefetch_to_write(slot / kPerBlock, 1);
  }

  SLUICE_FAST_PATH void release(std::size_t slot) noexcept {
    Flip& flip = flips_[slot];
    // [flip] release: we are done with the slot; pairs with with_returns().
    flip.store(flip.load(std::memory_order_relaxed) ^ 1U, std::memory_order_release);
  }

  /// A whole block is released by one write of its word, and part of a block by flipping bytes.
  /// Pushes may be claiming the other part, and a write of the word would fail their CAS.
  void release(SlotRun run) noexcept {
    for (std::size_t slot = run.first; slot != run.end();) {
      if (slot % kPerBlock != 0 || run.end() - slot < kPerBlock) {
        release(slot++);
        continue;
      }
      // [slot-reuse] release: pairs with each claim's CAS.
      blocks_[slot / kPerBlock].fetch_add(kKnownFree + kOneVersion, std::memory_order_release);
      slot += kPerBlock;
    }
  }

 private:
  using Block = std::uint64_t;
  using Flip = platform::Atomic<std::uint8_t>;
  using Cursor = platform::Atomic<std::size_t>;
  enum class Start { anywhere, at_the_front };

  static constexpr Block kKnownFree = (Block{1} << kPerBlock) - 1;
  static constexpr unsigned kSeenShift = 16;
  static constexpr Block kOneVersion = Block{1} << 32;

  [[nodiscard]] static std::size_t blocks_for(std::size_t slot_count) noexcept {
    return (slot_count + kPerBlock - 1) / kPerBlock;
  }
  [[nodiscard]] static Block mask_of(std::size_t first, std::size_t count) noexcept {
    return ((Block{1} << count) - 1) << first;
  }
  [[nodiscard]] std::size_t block_after(std::size_t i) const noexcept {
    // Zero after the last. With a branch here, g++ spills the addresses of all the block's bytes.
    return (i + 1) * (i + 1 != blocks_.size());
  }
  [[nodiscard]] static std::uint16_t known_free(Block block) noexcept {
    return static_cast<std::uint16_t>(block & kKnownFree);
  }
  /// For a block that has a known free slot.
  [[nodiscard]] static Block without_first_free(Block block) noexcept {
    return block & (block - 1);
  }
  [[nodiscard]] static Block bytes_last_seen(Block block) noexcept {
    return block >> kSeenShift & kKnownFree;
  }
  [[nodiscard]] static std::size_t first_free(std::size_t i, Block block) noexcept {
    return i * kPerBlock + static_cast<std::size_t>(std::countr_zero(known_free(block)));
  }

  [[nodiscard]] Block load(std::size_t i, platform::Caller = {}) const noexcept {
    // [slot-reuse] acquire: pairs with replace(). The bytes are then no older than their copy.
    return blocks_[i].load(std::memory_order_acquire);
  }
  [[nodiscard]] bool replace(std::size_t i, Block found, Block block,
                             platform::Caller = {}) noexcept {
    // [slot-reuse] release: passes the flips on to later claims. `found` was acquired, and by POOL3
    // no slot has been freed since.
    return blocks_[i].compare_exchange_strong(found, block, std::memory_order_release,
                                              std::memory_order_relaxed);
  }

  /// The block, with the slots whose bytes have flipped known to be free.
  [[nodiscard]] SLUICE_FAST_PATH static Block with_returns(Block block,
                                                           const Flip* flips) noexcept {
    Block bytes = 0;
    SLUICE_UNROLL(16)
    for (std::size_t k = kPerBlock; k != 0; --k) {
      bytes = 2 * bytes + flips[k - 1].load(std::memory_order_acquire);  // [flip]
    }
    const Block returned = (bytes ^ bytes_last_seen(block)) & kKnownFree;
    const Block seen = block ^ returned << kSeenShift;
    return (seen | returned) + kOneVersion;  // POOL3
  }

  [[nodiscard]] bool has_free_slot_now(std::size_t i) noexcept;

  /// Claims the block's first stretch of free slots, up to `most` of them.
  [[nodiscard]] SlotRun claim_in(std::size_t i, std::size_t most, Start start,
                                 Backoff& backoff) noexcept {
    for (;; backoff.wait()) {
      const Block found = load(i);
      const Block block =
          (found & kKnownFree) == kKnownFree ? found : with_returns(found, &flips_[i * kPerBlock]);
      const Block free = block & kKnownFree;
      if (free == 0 || (start == Start::at_the_front && (free & 1) == 0)) return {};
      const auto first = static_cast<std::size_t>(std::countr_zero(free));
      const auto count = std::min(static_cast<std::size_t>(std::countr_one(free >> first)), most);
      if (replace(i, found, block & ~mask_of(first, count))) return {i * kPerBlock + first, count};
    }
  }

  ArenaArray<platform::Atomic<Block>> blocks_;
  ArenaArray<Flip> flips_;
  Padded<Cursor> cursor_;  ///< The block last claimed from. Only speed depends on it.
};

}  // namespace sluice::detail
