// What a call costs at the extremes of a million slots, in atomic steps. Every word that a call
// searches is an atomic, so a scan would show.

#include <algorithm>
#include <cstdint>
#include <thread>

#include <gtest/gtest.h>

#include <sluice/detail/shuffle_core.hpp>

namespace sluice::detail {
namespace {

constexpr std::size_t kMillion = 1'000'000;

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

  /// One scan of the bitmap would be 17,579 steps, and of one shard 1,098.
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
    for (const int value = 0; times != 0; --times) {
      pushes_.charge([&] { return core_.put_one(CopySource<int>{&value}, Pusher::fresh); });
    }
  }
  void pop(std::size_t times = 1) {
    for (; times != 0; --times) {
      pops_.charge([&] {
        return core_.take_one([](int&& /*element*/) noexcept {}, detail::Popper::polling);
      });
    }
  }
  void churn(std::size_t rounds) {
    for (; rounds != 0; --rounds) pop(), push();
  }

  ShuffleCore<int> core_{ShuffleShape::checked(kMillion, 0, GetParam(), sizeof(int)), 1};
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

  core_.shut(Stage::sealed);
  pop(kMillion + 1);
  pops_.expect_constant(1);
}

TEST_P(Cost, IsConstantForANewThreadWhoseFirstShardIsFull) {
  push(kMillion - 200);
  for (int i = 0; i < 200; ++i) std::thread([this] { push(); }).join();
  pushes_.expect_constant();
}

}  // namespace
}  // namespace sluice::detail
