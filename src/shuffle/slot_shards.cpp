#include <algorithm>

#include <sluice/detail/shuffle/slot_shards.hpp>
#include <sluice/detail/util/random.hpp>

namespace sluice::detail {

SlotShards::SlotShards(std::size_t slots, std::size_t shards)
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
SlotGroup SlotShards::claim(std::size_t most, std::uint32_t salt) noexcept {
  constexpr std::size_t kStepsPerJump = 4;

  std::size_t& shard = platform::per_thread<Home>().shard;
  shard = std::min(shard, shards_.size() - 1);
  std::uint32_t word = shards_[shard].cursor.load(std::memory_order_relaxed);
  Random random(salt);
  bool crowded = peek(word) != 0;

  for (std::size_t step = 1; step <= words_.size(); ++step) {
    if (crowded || step % kStepsPerJump == 0) {
      shard = random.below(shards_.size());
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

SlotGroup SlotShards::sweep_everything(std::size_t most) noexcept {
  for (std::uint32_t word = 0; word < words_.size(); ++word) {
    while (const std::uint64_t free = peek(word)) {
      if (const SlotGroup group = try_claim(word, free, most); !group.empty()) return group;
    }
  }
  return {};
}

}  // namespace sluice::detail
