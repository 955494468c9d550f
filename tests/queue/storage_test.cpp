// Slots and cells at their real block and cache-line sizes, which the model checker does not have.

#include <array>
#include <cstddef>
#include <set>

#include <gtest/gtest.h>

#include <sluice/detail/fifo/slot_pool.hpp>
#include <sluice/detail/util/prefetch.hpp>

#include "support/own_arena.hpp"

namespace sluice::test {
namespace {

std::set<std::size_t> claim_every_slot(detail::SlotPool& pool) {
  std::set<std::size_t> slots;
  detail::Backoff backoff;
  for (detail::SlotRun run; !(run = pool.claim(64, backoff)).empty();) {
    for (std::size_t slot = run.first; slot != run.end(); ++slot) slots.insert(slot);
  }
  return slots;
}

TEST(SlotPool, AnyRunComesBackAndNothingElse) {
  constexpr std::size_t kSlots = 3 * detail::SlotPool::kPerBlock + 5;
  OwnArena storage(detail::SlotPool::footprint(kSlots, OwnArena::plan()));
  detail::SlotPool pool(kSlots, storage.arena);
  ASSERT_EQ(claim_every_slot(pool).size(), kSlots);
  for (std::size_t first = 0; first != kSlots; ++first) {
    std::set<std::size_t> released;
    for (std::size_t last = first; last != kSlots; ++last) {
      released.insert(last);
      ASSERT_TRUE(pool.is_exhausted());
      pool.release({first, released.size()});
      ASSERT_FALSE(pool.is_exhausted());
      ASSERT_EQ(claim_every_slot(pool), released);
    }
  }
}

TEST(SlotPool, AShortBatchPopLeavesSinglePushesTheirTurn) {
  OwnArena storage(detail::SlotPool::footprint(64, OwnArena::plan()));
  detail::SlotPool pool(64, storage.arena);
  for (std::size_t expected = 0; expected != detail::SlotPool::kPerBlock; ++expected) {
    std::size_t slot = 0;
    ASSERT_EQ(pool.claim_quickly(slot), detail::FastPath::done);
    ASSERT_EQ(slot, expected);
    if (slot % 3 == 2) pool.release({slot - 2, 3});
  }
}

TEST(TakeLines, WritesToNoCellButItsOwn) {
  using Bytes = std::array<unsigned char, 3>;
  constexpr Bytes kStored{1, 2, 3};
  constexpr std::size_t kCells = 70;
  alignas(64) std::array<platform::Cell<Bytes>, kCells> cells;
  for (std::size_t first = 0; first != kCells; ++first) {
    for (std::size_t end = first + 1; end <= kCells; ++end) {
      for (std::size_t i = 0; i != kCells; ++i) cells[i].emplace(kStored);
      detail::dirty_lines(&cells[first], end - first);
      std::size_t written = 0;
      for (std::size_t i = 0; i != kCells; ++i) {
        if (cells[i].get() == kStored) continue;
        ASSERT_TRUE(first <= i && i < end) << i << " is outside " << first << " to " << end;
        ++written;
      }
      ASSERT_EQ(written, end * sizeof(Bytes) / 64 - first * sizeof(Bytes) / 64);
    }
  }
}

}  // namespace
}  // namespace sluice::test
