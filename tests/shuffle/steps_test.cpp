// The core, watched step by step: what a call costs at the extremes of a million slots, and a
// search at its unluckiest. Every word that a call searches is an atomic, so a scan would show.

#include <algorithm>
#include <cstdint>
#include <set>
#include <thread>

#include <gtest/gtest.h>

#include <sluice/detail/shuffle/shuffle_core.hpp>

#include "support/own_arena.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t kMillion = 1'000'000;

class BareCore : test::OwnArena, public ShuffleCore {
 public:
  BareCore(std::size_t capacity, std::size_t shard_count)
      : BareCore(ShuffleShape::checked(capacity, 0, shard_count, /*seed=*/1, sizeof(int))) {}

  Outcome push() {
    EmptyCells empty;
    const Outcome claimed = claim(empty, 1, Pusher::fresh, FastPath::declined);
    return claimed != Outcome::ok ? claimed
                                  : publish(empty, Pusher::fresh, FastPath::declined).outcome;
  }
  Outcome pop() {
    FilledCell filled{};
    const Outcome claimed = claim(filled);
    if (claimed == Outcome::ok) release(filled);
    return claimed;
  }

 private:
  explicit BareCore(const ShuffleShape& shape)
      : OwnArena(footprint(shape, plan())), ShuffleCore(shape, arena) {}
};

class Bill {
 public:
  void charge(const auto& call) {
    const std::uint64_t before = platform::steps_taken;
    const Outcome outcome = call();
    const std::uint64_t steps = platform::steps_taken - before;
    refusals_ += outcome != Outcome::ok ? 1 : 0;
    total_ += steps;
    worst_ = std::max(worst_, steps);
    ++calls_;
  }

  /// One scan of the bitmap would be 17,823 steps, and of one of 16 shards 1,113.
  void expect_constant(std::uint64_t refusals = 0) const {
    EXPECT_EQ(refusals_, refusals);
    EXPECT_GE(total_, calls_) << "the steps are not being counted";
    EXPECT_LE(total_, 30 * calls_);
    EXPECT_LE(worst_, 600U);
  }

 private:
  std::uint64_t calls_ = 0;
  std::uint64_t refusals_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t worst_ = 0;
};

class Cost : public testing::TestWithParam<std::size_t> {
 protected:
  void push(std::size_t times = 1) {
    for (; times != 0; --times) pushes_.charge([&] { return core_.push(); });
  }
  void pop(std::size_t times = 1) {
    for (; times != 0; --times) pops_.charge([&] { return core_.pop(); });
  }
  void churn(std::size_t rounds) {
    for (; rounds != 0; --rounds) pop(), push();
  }

  BareCore core_{kMillion, GetParam()};
  Bill pushes_;
  Bill pops_;
};

INSTANTIATE_TEST_SUITE_P(Shards, Cost, testing::Values(1U, 16U));

TEST_P(Cost, IsConstantWithThreeElements) {
  push(3);
  churn(20'000);
  pushes_.expect_constant();
  pops_.expect_constant();
}

TEST_P(Cost, IsConstantWhenFullAndWhileDrainingToTheLastElement) {
  push(kMillion + 1);
  churn(300'000);  // The spare slots are swept twice over.
  pushes_.expect_constant(1);

  core_.shut(CloseState::sealed);
  pop(kMillion + 1);
  pops_.expect_constant(1);
}

TEST_P(Cost, IsConstantForANewThreadWhoseFirstShardIsFull) {
  push(kMillion - 200);
  for (int i = 0; i < 200; ++i) std::thread([this] { push(); }).join();
  pushes_.expect_constant();
}

TEST_P(Cost, IsConstantWhileAHugeBatchHoldsAllTheSpareSlots) {
  constexpr std::size_t kDrawsRaced = 1000;
  push(kMillion);
  ShuffleCore::FilledCells filled;
  ASSERT_EQ(core_.claim_exactly(filled, kMillion / 4), Outcome::ok);
  push(kMillion / 8);
  std::size_t draws = 0;
  do {
    if (draws++ < kDrawsRaced) push(kLargestDraw + 1);
  } while (core_.release(filled));
  pushes_.expect_constant(kDrawsRaced);
}

// A third of the slots are free throughout, but never in the word that the push looks at.
TEST(Search, ThatOtherPushesKeepOutrunningNeverSaysFull) {
  BareCore core(128, 1);
  const auto push = [&] { return core.push(); };
  const auto pop = [&] { return core.pop(); };
  for (int i = 0; i < 127; ++i) ASSERT_EQ(push(), Outcome::ok);

  std::set<const void*> bitmap;  // No other word gets a relaxed look.
  for (int unlucky_looks = 1; unlucky_looks <= 30; ++unlucky_looks) {
    int looks = 0;
    platform::before_look = [&](const auto& free_slots, std::memory_order order) {
      if (order == std::memory_order_relaxed) bitmap.insert(&free_slots);
      if (!bitmap.contains(&free_slots) || ++looks > unlucky_looks) return;
      while (free_slots != 0) ASSERT_TRUE(pop() == Outcome::ok && push() == Outcome::ok);
    };
    const Outcome outcome = push();
    platform::before_look = nullptr;
    ASSERT_EQ(outcome, Outcome::ok) << "after " << looks << " looks";
    EXPECT_GT(looks, unlucky_looks);
    ASSERT_EQ(pop(), Outcome::ok);
  }
}

}  // namespace
}  // namespace sluice::detail
