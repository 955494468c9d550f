// The FIFO's slots at their real block size, which the model checker shrinks.

#include <cstddef>
#include <set>

#include <gtest/gtest.h>

#include <sluice/detail/fifo/slot_pool.hpp>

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
  detail::SlotPool pool(kSlots);
  ASSERT_EQ(claim_every_slot(pool).size(), kSlots);
  for (std::size_t first = 0; first != kSlots; ++first) {
    std::set<std::size_t> released;
    for (std::size_t last = first; last != kSlots; ++last) {
      released.insert(last);
      pool.release({first, released.size()});
      ASSERT_EQ(claim_every_slot(pool), released);
    }
  }
}

TEST(SlotPool, AShortBatchPopLeavesSinglePushesTheirTurn) {
  detail::SlotPool pool(64);
  for (std::size_t expected = 0; expected != detail::SlotPool::kPerBlock; ++expected) {
    std::size_t slot = 0;
    ASSERT_EQ(pool.claim_quickly(slot), detail::Quick::done);
    ASSERT_EQ(slot, expected);
    if (slot % 3 == 2) pool.release({slot - 2, 3});
  }
}

}  // namespace
}  // namespace sluice::test
