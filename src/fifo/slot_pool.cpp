#include <sluice/detail/fifo/slot_pool.hpp>

namespace sluice::detail {

bool SlotPool::is_exhausted() noexcept {
  Block versions = 0;
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const Block block = load(i);
    if (known_free(block) != 0) return false;
    versions += block / kOneVersion;
  }
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    if (has_free_slot_now(i)) return false;
  }
  for (std::size_t i = 0; i < blocks_.size(); ++i)
    versions -= blocks_[i].load(std::memory_order_relaxed) / kOneVersion;
  return versions == 0;
}

// Releases are not seq_cst, so only a read-modify-write is sure to see the latest.
bool SlotPool::has_free_slot_now(std::size_t i) noexcept {
  const Block block = blocks_[i].fetch_or(0, std::memory_order_relaxed);
  for (std::size_t k = 0; k != kPerBlock; ++k) {
    // [flip] acquire: if the byte has flipped twice, the second sum sees the claim in between.
    const Block byte = flips_[i * kPerBlock + k].fetch_or(0, std::memory_order_acquire);
    if (byte != (bytes_last_seen(block) >> k & 1)) return true;
  }
  return known_free(block) != 0;
}

}  // namespace sluice::detail
