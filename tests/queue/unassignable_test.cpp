// An element that a push could not give back, once it had moved it.

#include <exception>
#include <utility>

#include "queue/kinds.hpp"
#include "support/item.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

using enum Status;

SLUICE_TYPED_SUITE(Unassignables, Kinds);
SLUICE_TYPED_SUITE(BoundedSharedUnassignables, BoundedSharedKinds);

// NOLINTBEGIN(bugprone-use-after-move): what a push leaves behind is the subject here

/// Pushes 1, and runs `action` halfway through the first move.
Status push_around(auto& queue, auto action) {
  bool is_first = true;
  const OnMove midway([&] {
    if (std::exchange(is_first, false)) action();
  });
  return queue.try_push(Unassignable(1));
}

TYPED_TEST(Unassignables, APushThatHasBegunToMoveIsNotRefused) {
  const std::exception_ptr cause = std::make_exception_ptr(7);
  for (const Status end : {closed, cancelled}) {
    auto queue = make_queue<TypeParam, Unassignable>(2);
    const auto end_it = [&] {
      end == closed ? queue.close() : queue.cancel(cause);
      Unassignable late(2);
      EXPECT_EQ(queue.try_push(std::move(late)), end);
      EXPECT_EQ(late.value(), 2);
      EXPECT_EQ(queue.cause(), end == closed ? nullptr : cause);
    };
    EXPECT_EQ(push_around(queue, end_it), ok);
    EXPECT_EQ(queue.try_pop().value().value(), 1);
    EXPECT_EQ(queue.try_pop().status(), end);
  }
  EXPECT_EQ(Item::alive(), 0);
}

TYPED_TEST(BoundedSharedUnassignables, APushThatHasBegunToMoveKeepsItsRoom) {
  auto queue = make_queue<TypeParam, Unassignable>(2);
  for (int lap = 0; lap != 20; ++lap) {
    const auto overtake = [&] {
      EXPECT_EQ(queue.try_push(Unassignable(2)), ok);
      Unassignable third(3);
      EXPECT_EQ(queue.try_push(std::move(third)), full);
      EXPECT_EQ(third.value(), 3);
    };
    ASSERT_EQ(push_around(queue, overtake), ok);
    Sleeper waiting([&] { return queue.push(Unassignable(4)); });
    ASSERT_TRUE(queue.borrow());
    ASSERT_EQ(waiting.result(), ok);
    ASSERT_EQ(queue.clear(), 2U);
  }
}

TYPED_TEST(BoundedSharedUnassignables, AMoveInFlightDoesNotHideACancelFromAReservation) {
  auto queue = make_queue<TypeParam, Unassignable>(2);
  const auto cancel_a_reserver = [&] {
    EXPECT_EQ(queue.try_push(Unassignable(2)), ok);
    auto cell = queue.reserve();
    cell.emplace(3);
    EXPECT_EQ(cell.commit(), ok);
    Sleeper reserver([&] { return queue.reserve().status(); });
    queue.cancel();
    EXPECT_EQ(reserver.result(), cancelled);
  };
  EXPECT_EQ(push_around(queue, cancel_a_reserver), ok);
}

// NOLINTEND(bugprone-use-after-move)

TEST(UnboundedUnassignables, AnElementWhoseSegmentClosesMovesOn) {
  {
    UnboundedQueue<Unassignable> queue;
    const auto fill_segments = [&] { fill(queue, sequence(2, 3000)); };
    EXPECT_EQ(push_around(queue, fill_segments), ok);
    Ints seen;
    while (const auto item = queue.try_borrow()) seen.push_back(item->value());
    Ints expected = sequence(2, 3000);
    expected.push_back(1);
    EXPECT_EQ(seen, expected);
  }
  EXPECT_EQ(Item::alive(), 0);
}

TEST(FifoUnassignables, OverwritesAndCommitsKeepTheCapacityExact) {
  FifoQueue<Unassignable> queue(2);
  for (int lap = 0; lap != 20; ++lap) {
    auto cell = queue.reserve();
    for (int i = 0; i != 5; ++i) ASSERT_EQ(queue.push_overwrite(Unassignable(i)), ok);
    ASSERT_EQ(queue.push_overwrite(Unassignable(5), [](Unassignable&&) {}), ok);
    cell.emplace(6);
    ASSERT_EQ(cell.commit(), ok);
    ASSERT_EQ(queue.clear(), 3U);
    fill(queue, {1, 2});
    ASSERT_EQ(queue.try_emplace(3), full);
    ASSERT_EQ(queue.clear(), 2U);
  }
}

}  // namespace
}  // namespace sluice::test
