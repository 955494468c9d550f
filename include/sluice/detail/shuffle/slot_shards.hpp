#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/gap.hpp>
#include <sluice/detail/util/random.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The number of a storage cell.
using SlotIndex = std::uint32_t;

[[nodiscard]] constexpr std::uint64_t without_lowest_bit(std::uint64_t bits) noexcept {
  return bits & (bits - 1);
}

/// Slots that share a word of the bitmap: `base + i` for each bit i.
struct SlotGroup {
  SlotIndex base = 0;
  std::uint64_t bits = 0;

  [[nodiscard]] bool empty() const noexcept { return bits == 0; }
  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(std::popcount(bits));
  }
  [[nodiscard]] SlotIndex front() const noexcept {
    return base + static_cast<SlotIndex>(std::countr_zero(bits));
  }
  void pop_front() noexcept { bits = without_lowest_bit(bits); }
  SLUICE_FAST_PATH void for_each_run(auto&& visit) const {
    for (SlotGroup rest = *this; !rest.empty(); rest.pop_front()) visit(SlotRun{rest.front(), 1});
  }
};

/// Hands out the free slots, from a bitmap. Producers are spread over shards, each of which sweeps
/// the bitmap in address order with a cursor of its own, and jumps elsewhere on meeting another. So
/// producers write to different cache lines, yet any of them can use any slot.
///
/// Which slot an element gets has no bearing on when it is drawn. Slots come back scattered, which
/// is why the FIFO's pool would not do: it hands out adjacent ones.
class SlotShards {
 public:
  static constexpr SlotIndex kSlotsPerWord = platform::tuned(64U, 3U);

  [[nodiscard]] static std::size_t footprint(std::size_t slot_count, std::size_t shards,
                                             const StoragePlan& plan) noexcept {
    const std::size_t words = words_for(slot_count);
    return plan.bytes_for<Word>(words) + plan.bytes_for<Shard>(std::min(shards, words));
  }
  /// All slots start free. There are no more shards than words.
  SlotShards(std::size_t slot_count, std::size_t shards, Arena& arena) noexcept;

  /// One attempt, where this thread's shard last found room.
  [[nodiscard]] SLUICE_FAST_PATH SlotGroup claim_nearby(std::size_t most) noexcept {
    const std::uint32_t word = own_shard().cursor.load(std::memory_order_relaxed);
    return try_claim(word, peek(word), most);
  }
  /// Claims 1 to `most` slots, or none if every slot was in use at some time during the call.
  /// `salt` varies the search. Expected O(1) while a fixed share of the slots is free.
  [[nodiscard]] SlotGroup claim(std::size_t most, std::uint32_t salt) noexcept;

  /// A guess at slots that this thread will claim before long. It names each once a sweep.
  [[nodiscard]] SlotGroup upcoming(SlotGroup claimed) const noexcept {
    const std::uint32_t word = claimed.base / kSlotsPerWord;
    if (kLookahead == 0 || peek(word) != 0 || word + kLookahead >= words_.size()) return {};
    return {claimed.base + kLookahead * kSlotsPerWord, peek(word + kLookahead)};
  }

  void release(SlotIndex slot, platform::Caller = {}) noexcept {
    // [slot-reuse] seq_cst: we are done with the cell before its next owner fills it; and a search
    // that misses this write is seen by ExhaustionDetector::note_release().
    words_[slot / kSlotsPerWord].fetch_or(bit_of(slot), std::memory_order_seq_cst);
  }

  void prepare_to_release(SlotIndex slot) const noexcept {
    words_.prefetch_to_write(slot / kSlotsPerWord, 1);
  }

  [[nodiscard]] std::size_t shards() const noexcept { return shards_.size(); }

 private:
  static constexpr std::uint32_t kLookahead = platform::tuned(2U, 0U);  // In words.

  using Word = platform::Atomic<std::uint64_t>;

  struct Shard {
    platform::Atomic<std::uint32_t> cursor;  ///< The index of a word. Only speed depends on it.
    Gap<platform::kCacheLine - sizeof(std::uint32_t)> gap;
  };

  [[nodiscard]] static std::size_t words_for(std::size_t slot_count) noexcept {
    return (slot_count + kSlotsPerWord - 1) / kSlotsPerWord;
  }
  /// Scales the thread's 32-bit hash to a shard's index, without a division.
  [[nodiscard]] Shard& own_shard() const noexcept {
    const std::uint64_t scaled = std::uint64_t{platform::thread_hash()} * shards_.size();
    return shards_[static_cast<std::size_t>(scaled >> 32)];
  }
  [[nodiscard]] static std::uint64_t bit_of(SlotIndex slot) noexcept {
    return std::uint64_t{1} << slot % kSlotsPerWord;
  }
  [[nodiscard]] std::uint64_t peek(std::uint32_t word) const noexcept {
    return words_[word].load(std::memory_order_relaxed);
  }

  /// Asks for the lowest `most` of the bits in `free`, and gets those that are still set.
  [[nodiscard]] SLUICE_FAST_PATH SlotGroup try_claim(std::uint32_t word, std::uint64_t free,
                                                     std::size_t most,
                                                     platform::Caller = {}) noexcept {
    if (free == 0) return {};
    std::uint64_t rest = free;
    for (; most != 0 && rest != 0; --most) rest = without_lowest_bit(rest);
    const std::uint64_t wanted = free ^ rest;
    // [slot-reuse] acquire: pairs with release().
    const std::uint64_t before = words_[word].fetch_and(~wanted, std::memory_order_acquire);
    return {word * kSlotsPerWord, before & wanted};
  }

  [[nodiscard]] SlotGroup sweep_everything(std::size_t most) noexcept;

  ArenaArray<Word> words_;  // A set bit is a free slot.
  ArenaArray<Shard> shards_;
};

inline SlotShards::SlotShards(std::size_t slot_count, std::size_t shards, Arena& arena) noexcept
    : words_(arena, words_for(slot_count)), shards_(arena, std::min(shards, words_.size())) {
  for (std::size_t word = 0; word < words_.size(); ++word) {
    const auto count = std::min<std::size_t>(slot_count - word * kSlotsPerWord, kSlotsPerWord);
    const std::uint64_t all_free = ~std::uint64_t{0} >> (64 - count);
    words_[word].store(all_free, std::memory_order_relaxed);
  }
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    const auto start =
        static_cast<std::uint32_t>(std::uint64_t{i} * words_.size() / shards_.size());
    shards_[i].cursor.store(start, std::memory_order_relaxed);
  }
}

// Free slots lie scattered, as pops leave them, or in one block, as in a queue that is filling for
// the first time. Stepping to the next word suits the first case and jumping at random the second:
// if one slot in nine is free, so is a slot in at least one word in nine.
inline SlotGroup SlotShards::claim(std::size_t most, std::uint32_t salt) noexcept {
  constexpr std::size_t kStepsPerJump = 4;

  Shard& shard = own_shard();
  std::uint32_t word = shard.cursor.load(std::memory_order_relaxed);
  Random random(salt);
  bool crowded = peek(word) != 0;

  for (std::size_t step = 1; step <= words_.size(); ++step) {
    if (crowded || step % kStepsPerJump == 0) {
      word = static_cast<std::uint32_t>(random.below(words_.size()));
    } else if (++word == words_.size()) {
      word = 0;
    }
    const std::uint64_t free = peek(word);
    if (const SlotGroup group = try_claim(word, free, most); !group.empty()) {
      shard.cursor.store(word, std::memory_order_relaxed);
      return group;
    }
    crowded = free != 0;  // Another producer was quicker.
  }
  return sweep_everything(most);
}

inline SlotGroup SlotShards::sweep_everything(std::size_t most) noexcept {
  for (std::uint32_t word = 0; word < words_.size(); ++word) {
    // [slot-reuse] seq_cst: pairs with release().
    while (const std::uint64_t free = words_[word].load(std::memory_order_seq_cst)) {
      if (const SlotGroup group = try_claim(word, free, most); !group.empty()) return group;
    }
  }
  return {};
}

}  // namespace sluice::detail
