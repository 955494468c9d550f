// What is particular to ShuffleQueue. The calls it shares with FifoQueue are tested in ../queue.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <latch>
#include <limits>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/shuffle_queue.hpp>

#include "support/sleeper.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;
using enum Status;
using Ints = std::vector<int>;

Ints first(int count) {
  Ints values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

void fill(ShuffleQueue<int>& queue, int count) {
  ASSERT_EQ(queue.push_many(first(count), 0s).status, ok);
}

/// The order in which 0 to `count - 1` leave a queue that is kept full.
Ints order_of(ShuffleQueue<int>&& queue, int count) {
  Ints order;
  for (const int value : first(count)) {
    while (queue.try_push(value) == full) order.push_back(queue.try_pop().value());
  }
  queue.close();
  for (const int value : queue) order.push_back(value);
  return order;
}

Ints order_for(std::uint64_t seed, int count = 100) {
  return order_of(ShuffleQueue<int>({.capacity = 8, .min_after_dequeue = 4, .seed = seed}), count);
}

std::string refusal_of(const ShuffleOptions& options) {
  try {
    const ShuffleQueue<int> queue(options);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

TEST(ShuffleOptions, AreRefusedWithTheCause) {
  constexpr std::size_t kHuge = std::numeric_limits<std::size_t>::max();
  const std::string prefix = "sluice: a shuffle queue's ";
  const std::string range = "sluice: this queue's capacity must be from 1 to 25000000, not ";
  EXPECT_EQ(refusal_of({}), range + "0");
  EXPECT_EQ(refusal_of({.capacity = 25'000'001}), range + "25000001");
  EXPECT_EQ(refusal_of({.capacity = kHuge}), range + std::to_string(kHuge));
  EXPECT_EQ(refusal_of({.capacity = 5, .min_after_dequeue = 5}),
            prefix + "min_after_dequeue (5) must be below its capacity (5)");
  EXPECT_EQ(refusal_of({.capacity = 5, .shards = 0}), prefix + "shards must be at least 1");
  EXPECT_EQ(refusal_of({.capacity = 5, .min_after_dequeue = 4, .shards = kHuge}), "accepted");
}

TEST(ShuffleOptions, CanBeReadBack) {
  const ShuffleQueue<int> queue(
      {.capacity = 1000, .min_after_dequeue = 900, .seed = 7, .shards = 4});
  EXPECT_EQ(queue.capacity(), 1000U);
  EXPECT_EQ(queue.min_after_dequeue(), 900U);
  EXPECT_EQ(queue.seed(), 7U);
  EXPECT_EQ(queue.shards(), 4U);
  EXPECT_EQ(ShuffleQueue<int>({.capacity = 1000}).shards(), 16U);
  EXPECT_EQ(ShuffleQueue<int>({.capacity = 10}).shards(), 2U);
}

TEST(ShuffleFloor, HoldsBackEveryKindOfPop) {
  ShuffleQueue<int> queue({.capacity = 10, .min_after_dequeue = 4});
  fill(queue, 4);
  Ints taken;
  const auto into = std::back_inserter(taken);
  EXPECT_EQ(queue.try_pop().status(), empty);
  EXPECT_EQ(queue.pop(1ms).status(), timeout);
  EXPECT_EQ(queue.try_pop_many(into, 3), (Transferred{0, empty}));

  fill(queue, 6);
  EXPECT_EQ(queue.try_pop_many(into, 2), (Transferred{2, ok}));
  EXPECT_EQ(queue.pop_exactly(into, 5, 0s), (Transferred{0, timeout}));
  EXPECT_EQ(queue.pop_up_to(into, 5, 0s), (Transferred{4, timeout}));
  EXPECT_EQ(queue.size(), 4U);
}

TEST(ShuffleFloor, LiftsAtEitherEnd) {
  for (const Status end : {closed, cancelled}) {
    ShuffleQueue<int> queue({.capacity = 10, .min_after_dequeue = 9});
    fill(queue, 3);
    Ints taken;
    Transferred moved;
    test::Sleeper consumer(
        [&] { return (moved = queue.pop_up_to(std::back_inserter(taken), 5)).status; });
    end == closed ? queue.close() : queue.cancel();
    EXPECT_EQ(consumer.result(), ok);
    EXPECT_EQ(moved, (Transferred{3, ok}));
    EXPECT_TRUE(std::ranges::is_permutation(taken, first(3)));
    EXPECT_EQ(queue.try_pop().status(), end);
  }
}

TEST(ShuffleFloor, ABatchLargerThanTheRoomAboveItCompletesAsProducersRefill) {
  ShuffleQueue<int> queue({.capacity = 10, .min_after_dequeue = 8});
  std::jthread producer([&] { EXPECT_EQ(queue.push_many(first(28)).status, ok); });
  Ints taken;
  EXPECT_EQ(queue.pop_exactly(std::back_inserter(taken), 20), (Transferred{20, ok}));
  producer.join();
  EXPECT_EQ(queue.size(), 8U);
}

TEST(ShuffleBatches, OfSeveralDrawsAreAllOrNothing) {
  ShuffleQueue<int> queue({.capacity = 300, .min_after_dequeue = 100});
  fill(queue, 250);
  Ints taken;
  const auto into = std::back_inserter(taken);
  EXPECT_EQ(queue.pop_exactly(into, 151, 0s), (Transferred{0, timeout}));
  EXPECT_EQ(queue.pop_exactly(into, 150, 0s), (Transferred{150, ok}));
  queue.close();
  EXPECT_EQ(queue.pop_exactly(into, 101), (Transferred{0, closed}));
  EXPECT_EQ(queue.pop_exactly(into, 100), (Transferred{100, ok}));
  EXPECT_TRUE(std::ranges::is_permutation(taken, first(250)));
}

TEST(ShuffleBatches, OfEverySizeRaceWithoutLosingAnElement) {
  constexpr int kCount = 20'000;
  ShuffleQueue<int> queue({.capacity = 400, .min_after_dequeue = 100, .shards = 4});
  const Ints values = first(kCount);
  const std::vector<std::size_t> sizes{1, 7, 33, 100, 300};
  std::vector<Ints> taken(sizes.size());
  {
    std::vector<std::jthread> consumers;
    consumers.reserve(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      consumers.emplace_back([&, i] {
        while (queue.pop_exactly(std::back_inserter(taken[i]), sizes[i]).status == ok) {
        }
        EXPECT_EQ(taken[i].size() % sizes[i], 0U);
      });
    }
    const std::span<const int> all(values);
    std::jthread other([&] { EXPECT_EQ(queue.push_many(all.first(kCount / 2)).status, ok); });
    EXPECT_EQ(queue.push_many(all.last(kCount / 2)).status, ok);
    other.join();
    EXPECT_GE(queue.size(), 100U);
    queue.close();
  }
  Ints all;
  for (const Ints& part : taken) all.insert(all.end(), part.begin(), part.end());
  std::ranges::sort(all);
  EXPECT_EQ(all, values);
}

/// An output iterator that stops at its first element until it is told to go on.
struct Stalling {
  using difference_type = std::ptrdiff_t;

  Stalling& operator*() { return *this; }
  Stalling& operator++() { return *this; }
  Stalling operator++(int) { return *this; }
  Stalling& operator=(int /*element*/) {
    if (!stalled->try_wait()) stalled->count_down();
    go_on->wait();
    return *this;
  }

  std::latch* stalled;
  std::latch* go_on;
};

TEST(ShuffleBatches, ThatStallCostCapacityOnlyBeyondTheSpareSlots) {
  constexpr unsigned kSpare = 125;
  for (const unsigned batch : {kSpare, 900U}) {
    ShuffleQueue<int> queue({.capacity = 1000, .min_after_dequeue = 100});
    fill(queue, 1000);
    std::latch stalled(1);
    std::latch go_on(1);
    std::jthread consumer(
        [&] { EXPECT_EQ(queue.pop_exactly(Stalling{&stalled, &go_on}, batch).count, batch); });
    stalled.wait();
    EXPECT_EQ(queue.size(), 1000 - batch);
    EXPECT_EQ(queue.push_many(first(1000), 0s).count, kSpare);
    for (int round = 0; round < 3000; ++round) {
      EXPECT_TRUE(queue.try_pop() && queue.try_push(round) == ok);
    }
    go_on.count_down();
  }
}

TEST(ShuffleSeed, DecidesTheOrder) {
  EXPECT_EQ(order_for(0), order_for(0));
  EXPECT_NE(order_for(0), order_for(1));
  EXPECT_NE(order_for(0), first(100));
}

TEST(ShuffleSeed, IsFreshUnlessGivenAndRepeatsTheRun) {
  ShuffleQueue<int> queue({.capacity = 8, .min_after_dequeue = 4});
  EXPECT_NE(queue.seed(), ShuffleQueue<int>({.capacity = 8}).seed());
  const Ints expected = order_for(queue.seed());
  EXPECT_EQ(order_of(std::move(queue), 100), expected);
}

TEST(ShuffleSeed, RepeatsAcrossRacingThreadsWhenTheCapacityIsOneAboveTheFloor) {
  const ShuffleOptions options{.capacity = 50, .min_after_dequeue = 49, .seed = 3};
  ShuffleQueue<int> queue(options);
  const std::jthread producer([&] {
    EXPECT_EQ(queue.push_many(first(500)).status, ok);
    queue.close();
  });
  Ints order;
  for (const int value : queue) order.push_back(value);
  EXPECT_EQ(order, order_of(ShuffleQueue<int>(options), 500));
}

// Users' recorded experiments rest on these. They must be the same on every machine and release.
TEST(ShuffleSeed, GivesTheGoldenOrder) {
  EXPECT_EQ(order_for(0, 20),
            (Ints{3, 4, 7, 5, 11, 1, 6, 10, 14, 9, 0, 17, 2, 12, 15, 18, 8, 19, 13, 16}));

  ShuffleQueue<int> queue({.capacity = 1000, .seed = 7});
  fill(queue, 1000);
  Ints batch;
  EXPECT_EQ(queue.pop_exactly(std::back_inserter(batch), 40).status, ok);
  EXPECT_EQ(Ints(batch.begin() + 28, batch.begin() + 36),
            (Ints{880, 454, 113, 528, 982, 474, 197, 665}));
}

TEST(Random, IsSplitMix64) {
  detail::Random random(0);
  EXPECT_EQ(random.next(), 0xe220a8397b1dcdafU);
  EXPECT_EQ(random.next(), 0x6e789e6aa1b965f4U);
  detail::Random skipper(0);
  skipper.skip(2);
  EXPECT_EQ(skipper.next(), random.next());
}

// Scaling 2^64 numbers to three quarters as many, without rejection, makes this a half.
TEST(Random, FavoursNoValueBelowAHugeBound) {
  detail::Random random(0);
  int multiples_of_three = 0;
  for (int i = 0; i < 3000; ++i) {
    multiples_of_three += random.below(std::uint64_t{3} << 62) % 3 == 0 ? 1 : 0;
  }
  EXPECT_NEAR(multiples_of_three, 1000, 100);
}

}  // namespace
}  // namespace sluice
