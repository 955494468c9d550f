// What UnboundedQueue promises beyond the shared suites, at its real sizes. Enough goes through
// that segments are freed and not only reused, so AddressSanitizer sees a late access.

#include <chrono>
#include <cstddef>
#include <deque>
#include <iterator>

#include "queue/kinds.hpp"
#include "support/any_queue.hpp"
#include "support/frozen.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

constexpr std::size_t kSegment = detail::kMostCellsPerSegment;
constexpr std::size_t kMoreThanItKeeps = 60 * kSegment;

TEST(UnboundedQueue, BatchesSpanSegments) {
  constexpr int kLast = 9000;
  UnboundedQueue<int> queue;
  ASSERT_EQ(queue.try_push_many(sequence(1, kLast)), (Transferred{kLast, ok}));
  Ints out;
  EXPECT_EQ(queue.pop_exactly(std::back_inserter(out), kLast + 1, 0s), (Transferred{0, timeout}));
  for (const std::size_t count : {kSegment, std::size_t{1}, 3 * kSegment + 7, kSegment - 8}) {
    ASSERT_EQ(queue.pop_exactly(std::back_inserter(out), count), (Transferred{count, ok}));
    ASSERT_EQ(queue.size(), kLast - out.size());
  }
  EXPECT_EQ(queue.pop_some(std::back_inserter(out), kLast).status, ok);
  EXPECT_EQ(out, sequence(1, kLast));
}

TEST(UnboundedQueue, SuspendedCallsKeepTheirSegments) {
  const auto queue = AnyQueue::make(kUnboundedQueue);
  constexpr int kConsumers = 20;  // More than one block of hazards.
  queue->perform({Op::push_many, kConsumers + 3 * kSegment, 1});
  std::deque<Frozen> consumers;
  while (consumers.size() != kConsumers) consumers.emplace_back(*queue, Request{Op::pop});
  consumers.emplace_back(*queue, Request{Op::pop_exactly, 3 * kSegment});
  Frozen producer(*queue, {Op::push, 1, 7});

  queue->perform({Op::push_many, kMoreThanItKeeps});
  ASSERT_EQ(queue->perform({Op::try_pop_many, kMoreThanItKeeps}).values.size(), kMoreThanItKeeps);

  Ints late;
  for (Frozen& consumer : consumers) std::ranges::copy(consumer.thaw().values, back_inserter(late));
  EXPECT_EQ(late, sequence(1, kConsumers + 3 * kSegment));
  EXPECT_EQ(producer.thaw().status, ok);
  EXPECT_EQ(queue->perform({Op::try_pop_many, 2}).values, Ints{7});
}

TEST(UnboundedQueue, LeftoversInEverySegmentAreDestroyedOnce) {
  auto queue = AnyQueue::make(kUnboundedQueue);
  queue->perform({Op::push_many, 3 * kSegment});
  queue->perform({Op::try_pop_many, 70});
  queue.reset();
  EXPECT_EQ(Item::alive(), 0);
}

}  // namespace
}  // namespace sluice::test
