#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/aligned_array.hpp>
#include <sluice/detail/util/random.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The number of a storage cell.
using Slot = std::uint32_t;

/// Slots that share a word of the bitmap: `base + i` for each bit i.
struct SlotGroup {
  Slot base = 0;
  std::uint64_t bits = 0;

  [[nodiscard]] bool empty() const noexcept { return bits == 0; }
  [[nodiscard]] Slot front() const noexcept {
    return base + static_cast<Slot>(std::countr_zero(bits));
  }
  void pop_front() noexcept { bits &= bits - 1; }
};

/// Hands out the free slots. They are split into shards, each a stretch of a bitmap with a cursor
/// of its own. A producer sweeps one shard in address order, and leaves it when it reaches the end
/// or meets another producer there. So producers write to different cache lines, yet any of them
/// can use any slot.
///
/// Which slot an element gets has no bearing on when it is drawn.
class SlotShards {
 public:
  static constexpr Slot kSlotsPerWord = platform::tuned(64U, 3U);

  /// All slots start free. A shard is at least one word, so there may be fewer than `shards`.
  SlotShards(std::size_t slots, std::size_t shards);

  /// One attempt, where this thread last found room.
  [[nodiscard]] SLUICE_FAST_PATH SlotGroup claim_nearby(std::size_t most) noexcept {
    const std::uint32_t word = home().cursor.load(std::memory_order_relaxed);
    return try_claim(word, peek(word), most);
  }
  /// Claims 1 to `most` slots, or none if every slot was in use at some time during the call.
  /// `salt` varies the search. Expected O(1) while a fixed share of the slots is free.
  [[nodiscard]] SlotGroup claim(std::size_t most, std::uint32_t salt) noexcept;

  /// A guess at slots that this thread will claim before long. Each is named once a sweep.
  [[nodiscard]] SlotGroup upcoming(SlotGroup claimed) const noexcept {
    const std::uint32_t word = claimed.base / kSlotsPerWord;
    if (kLookahead == 0 || peek(word) != 0 || word + kLookahead >= words_.size()) return {};
    return {claimed.base + kLookahead * kSlotsPerWord, peek(word + kLookahead)};
  }

  void release(Slot slot, platform::Caller = {}) noexcept {
    // [slot-reuse] release: we are done with the cell before its next owner fills it.
    words_[slot / kSlotsPerWord].fetch_or(bit_of(slot), std::memory_order_release);
  }

  void prepare_to_release(Slot slot) const noexcept {
    words_.prefetch_to_write(slot / kSlotsPerWord, 1);
  }

  [[nodiscard]] bool is_free(Slot slot) const noexcept {
    return (peek(slot / kSlotsPerWord) & bit_of(slot)) != 0;
  }
  [[nodiscard]] std::size_t shards() const noexcept { return shards_.size(); }

 private:
  static constexpr std::uint32_t kLookahead = platform::tuned(2U, 0U);  // In words.

  /// Words `begin` to `end` of the bitmap. Only speed depends on the cursor.
  struct alignas(platform::kCacheLine) Stretch {
    platform::Atomic<std::uint32_t> cursor{0};
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };

  /// The shard in which a thread last found room. One number serves it for all queues.
  struct Home {
    std::size_t shard;
  };

  [[nodiscard]] Stretch& home() const noexcept {
    return shards_[std::min(platform::per_thread<Home>().shard, shards_.size() - 1)];
  }
  [[nodiscard]] static std::uint64_t bit_of(Slot slot) noexcept {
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
    for (; most != 0 && rest != 0; --most) rest &= rest - 1;
    const std::uint64_t wanted = free ^ rest;
    // [slot-reuse] acquire: pairs with release().
    const std::uint64_t before = words_[word].fetch_and(~wanted, std::memory_order_acquire);
    return {word * kSlotsPerWord, before & wanted};
  }

  [[nodiscard]] SlotGroup sweep_everything(std::size_t most) noexcept;

  AlignedArray<platform::Atomic<std::uint64_t>> words_;  // A set bit is a free slot.
  AlignedArray<Stretch> shards_;
};

inline SlotShards::SlotShards(std::size_t slots, std::size_t shards)
    : words_((slots + kSlotsPerWord - 1) / kSlotsPerWord),
      shards_(std::min(shards, words_.size())) {
  for (std::size_t word = 0; word < words_.size(); ++word) {
    const std::size_t count = std::min<std::size_t>(slots - word * kSlotsPerWord, kSlotsPerWord);
    words_[word].store(~std::uint64_t{0} >> (64 - count), std::memory_order_relaxed);
  }
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    Stretch& shard = shards_[i];
    shard.begin = static_cast<std::uint32_t>(i * words_.size() / shards_.size());
    shard.end = static_cast<std::uint32_t>((i + 1) * words_.size() / shards_.size());
    shard.cursor.store(shard.begin, std::memory_order_relaxed);
  }
}

// Free slots lie scattered, as pops leave them, or in one block, as in a queue that is filling for
// the first time. Stepping to the next word suits the first case and jumping at random the second:
// if one slot in nine is free, so is a slot in at least one word in nine.
inline SlotGroup SlotShards::claim(std::size_t most, std::uint32_t salt) noexcept {
  constexpr std::size_t kStepsPerJump = 4;

  std::size_t& shard = platform::per_thread<Home>().shard;
  shard = std::min(shard, shards_.size() - 1);
  std::uint32_t word = shards_[shard].cursor.load(std::memory_order_relaxed);
  Random random(salt);
  bool crowded = peek(word) != 0;

  for (std::size_t step = 1; step <= words_.size(); ++step) {
    if (crowded || step % kStepsPerJump == 0) {
      shard = static_cast<std::size_t>(random.below(shards_.size()));
      const Stretch& target = shards_[shard];
      word = target.begin + static_cast<std::uint32_t>(random.below(target.end - target.begin));
    } else if (++word == shards_[shard].end) {
      shard = shard + 1 == shards_.size() ? 0 : shard + 1;
      word = shards_[shard].begin;
    }
    const std::uint64_t free = peek(word);
    if (const SlotGroup group = try_claim(word, free, most); !group.empty()) {
      shards_[shard].cursor.store(word, std::memory_order_relaxed);
      return group;
    }
    crowded = free != 0;  // Another producer was quicker.
  }
  return sweep_everything(most);
}

inline SlotGroup SlotShards::sweep_everything(std::size_t most) noexcept {
  for (std::uint32_t word = 0; word < words_.size(); ++word) {
    while (const std::uint64_t free = peek(word)) {
      if (const SlotGroup group = try_claim(word, free, most); !group.empty()) return group;
    }
  }
  return {};
}

}  // namespace sluice::detail
