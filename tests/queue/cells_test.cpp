// Elements in their cells: reserve(), borrow() and clear().

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <iterator>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "queue/kinds.hpp"
#include "support/item.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

SLUICE_TYPED_SUITE(Cells, Kinds);
SLUICE_TYPED_SUITE(BoundedCells, BoundedKinds);
SLUICE_TYPED_SUITE(BoundedSharedCells, BoundedSharedKinds);

Status commit(auto cell, int value) {
  if (cell) cell.emplace(value);
  return cell.commit();
}

struct Immovable : Item {
  Immovable() : Item(7) {}
  using Item::Item;
  Immovable(Immovable&&) = delete;
};

TYPED_TEST(BoundedCells, AnElementIsBuiltAndUsedInOnePlace) {
  auto queue = make_queue<TypeParam, Immovable>(2);
  static_assert(sizeof(queue.reserve()) <= 32 && sizeof(queue.borrow()) <= 32);
  for (int lap = 0; lap != 50; ++lap) {
    auto cell = queue.reserve();
    cell.emplace(1);
    const Immovable* const built = &cell.emplace_for_overwrite();
    ASSERT_TRUE(queue.empty());
    ASSERT_EQ(cell.commit(), ok);
    ASSERT_EQ(cell.commit(), empty);

    auto item = queue.borrow();
    ASSERT_TRUE(&*item == built && item->value() == 7 && queue.empty());
    const auto moved = std::move(item);
    ASSERT_TRUE(moved && !item);  // NOLINT(bugprone-use-after-move): that is the subject here
    ASSERT_EQ(Item::alive(), 1);
  }
  EXPECT_EQ(Item::alive(), 0);
}

TYPED_TEST(BoundedCells, AHandleWithoutACellSaysWhy) {
  auto queue = make_queue<TypeParam>(1);
  EXPECT_EQ(queue.try_borrow().status(), empty);
  EXPECT_EQ(queue.borrow(1ms).status(), timeout);
  fill(queue, {1});
  EXPECT_EQ(queue.try_reserve().commit(), full);
  EXPECT_EQ(queue.reserve(1ms).status(), timeout);
  EXPECT_THROW(queue.try_reserve().emplace(2), StatusError);
  queue.close();
  EXPECT_EQ(queue.reserve().status(), closed);
  EXPECT_EQ(*queue.borrow(), 1);
  EXPECT_EQ(queue.borrow().status(), closed);
}

TYPED_TEST(BoundedCells, ADroppedReservationGivesEverythingBack) {
  auto queue = make_queue<TypeParam, Item>(2);
  for (int i = 0; i != 200; ++i) queue.reserve(0s).emplace(i);
  EXPECT_EQ(Item::alive(), 0);
  fill(queue, {1, 2});
  queue.close();
  EXPECT_EQ(queue.clear(), 2U);
  EXPECT_EQ(queue.try_pop().status(), closed);
}

TYPED_TEST(BoundedCells, AReservationOutlastsACloseButNotACancel) {
  for (const bool cancels : {false, true}) {
    auto queue = make_queue<TypeParam>(2);
    auto cell = queue.reserve();
    cell.emplace(5);
    queue.close();
    Sleeper consumer([&] { return queue.pop().status(); });
    if (cancels) queue.cancel();
    EXPECT_EQ(cell.commit(), cancels ? cancelled : ok);
    EXPECT_EQ(consumer.result(), cancels ? cancelled : ok);
    EXPECT_TRUE(cancels ? cell && *cell == 5 : queue.pop().status() == closed);
  }
}

TYPED_TEST(BoundedSharedCells, AReservationDelaysNobodyAndMayPassTheCapacity) {
  auto queue = make_queue<TypeParam>(2);
  auto first = queue.reserve();
  auto second = queue.reserve();
  for (int i = 0; i != 100; ++i) ASSERT_TRUE(queue.try_push(i) == ok && *queue.try_pop() == i);
  fill(queue, {1, 2});
  EXPECT_EQ(commit(std::move(second), 3), ok);
  EXPECT_EQ(commit(std::move(first), 4), ok);
  EXPECT_EQ(queue.size(), 4U);
  EXPECT_EQ(queue.try_push(5), full);
  EXPECT_EQ(queue.try_reserve().status(), full);
  EXPECT_EQ(TypeParam::in_order(drain(queue)), sequence(1, 4));
}

TYPED_TEST(BoundedSharedCells, AReservationThatWasWokenLeavesTheRoomToOthers) {
  auto queue = make_queue<TypeParam>(1);
  fill(queue, {1});
  typename decltype(queue)::Reservation kept;
  Sleeper reserver([&] { return (kept = queue.reserve()).status(); });
  Sleeper pusher([&] { return queue.push(2); });
  EXPECT_TRUE(queue.pop());
  EXPECT_EQ(pusher.result(), ok);
  EXPECT_TRUE(queue.pop());
  EXPECT_EQ(reserver.result(), ok);
}

TYPED_TEST(BoundedCells, APushThatWaitsForABorrowedCellIsWokenByItsReturn) {
  auto queue = make_queue<TypeParam>(1);
  std::vector<typename decltype(queue)::Borrowed> held;
  while (queue.try_push(0) == ok) held.push_back(queue.borrow());
  Sleeper producer([&] { return queue.push(1); });
  held.pop_back();
  EXPECT_EQ(producer.result(), ok);
}

TEST(ShuffleCells, ElementsBeyondTheCapacityAreDrawnAsOftenAsOthers) {
  std::array<int, 3> drawn_first{};
  ShuffleQueue<int> queue({.capacity = 2, .seed = 1});
  for (int round = 0; round != 3000; ++round) {
    auto cell = queue.reserve();
    fill(queue, {0, 1});
    ASSERT_EQ(commit(std::move(cell), 2), ok);
    ++drawn_first.at(static_cast<std::size_t>(drain(queue).front()));
  }
  EXPECT_GT(std::ranges::min(drawn_first), 900);
}

struct CallsBack {
  explicit CallsBack(std::function<void()> on_destruction) : action(std::move(on_destruction)) {}
  CallsBack(CallsBack&& other) noexcept : action(std::exchange(other.action, nullptr)) {}
  CallsBack& operator=(CallsBack&&) = default;
  ~CallsBack() {
    if (action) action();
  }
  std::function<void()> action;
};

TYPED_TEST(Cells, ClearDestroysWhatWasStoredAndNotWhatFollows) {
  int destroyed = 0;
  int followers = 0;
  auto queue = make_queue<TypeParam, CallsBack>(100);
  const auto push_a_follower = [&] {
    ++destroyed;
    followers += queue.try_push(CallsBack(nullptr)) == ok ? 1 : 0;
  };
  for (int i = 0; i != 70; ++i) ASSERT_EQ(queue.push(CallsBack(push_a_follower)), ok);
  EXPECT_EQ(queue.clear(), 70U);
  EXPECT_TRUE(destroyed == 70 && followers == 70 && queue.size() == 70);
}

TEST(ShuffleCells, ClearGoesBelowTheFloor) {
  ShuffleQueue<int> queue({.capacity = 10, .min_after_dequeue = 8});
  fill(queue, sequence(1, 9));
  EXPECT_EQ(queue.clear(), 9U);
  fill(queue, sequence(1, 8));
  EXPECT_EQ(queue.try_pop().status(), empty);
}

TYPED_TEST(BoundedCells, TryEmplaceBuildsNothingInAFullQueue) {
  auto queue = make_queue<TypeParam, std::string>(1);
  std::string text(100, 'x');
  EXPECT_EQ(queue.try_emplace(3U, 'y'), ok);
  EXPECT_EQ(queue.try_emplace(std::move(text)), full);
  EXPECT_EQ(text.size(), 100U);  // NOLINT(bugprone-use-after-move): that is the subject here
  EXPECT_EQ(queue.try_pop().value_or("none"), "yyy");
  EXPECT_EQ(queue.try_pop().value_or("none"), "none");
}

TYPED_TEST(Cells, AnElementMovesOnceEachWayEvenIfThePopWaits) {
  auto queue = make_queue<TypeParam, Item>(1);
  int pop_moves = 0;
  Sleeper consumer([&] {
    const OnMove count([&] { ++pop_moves; });
    return queue.pop().status();
  });
  int push_moves = 0;
  const OnMove count([&] { ++push_moves; });
  EXPECT_EQ(queue.push(Item(1)), ok);
  EXPECT_EQ(consumer.result(), ok);
  EXPECT_TRUE(push_moves == 1 && pop_moves == 1);
}

TEST(Loops, BindToPlainDataAndText) {
  FifoQueue<int> numbers(2);
  fill(numbers, {1, 2});
  numbers.close();
  int sum = 0;
  for (auto& number : numbers) sum += ++number;
  EXPECT_EQ(sum, 5);
  static_assert(std::same_as<std::ranges::range_reference_t<FifoQueue<std::string>>, std::string&>);
  static_assert(std::same_as<std::ranges::range_reference_t<FifoQueue<Ints>>, Ints&&>);
}

/// Each way of treating the lines that a pop has read, whatever this processor is.
TYPED_TEST(Cells, TakingCacheLinesDamagesNoElement) {
  const bool usual = platform::shared_lines_stall_writes();
  for (const bool dirties_lines : {false, true}) {
    platform::assume_shared_lines_stall_writes(dirties_lines);
    auto queue = make_queue<TypeParam>(100);
    const Ints values = sequence(0x1010101, 0x1010101 + 5000);
    const std::jthread producer([&] { EXPECT_EQ(queue.push_many(values).status, ok); });
    Ints seen;
    while (seen.size() != values.size()) {
      seen.push_back(seen.size() % 2 == 0 ? *queue.pop() : *queue.borrow());
      const std::size_t batch = std::min(seen.size() % 37, values.size() - seen.size());
      ASSERT_EQ(queue.pop_exactly(std::back_inserter(seen), batch).status, ok);
    }
    EXPECT_EQ(TypeParam::in_order(seen), values);
  }
  platform::assume_shared_lines_stall_writes(usual);
}

}  // namespace
}  // namespace sluice::test
