// Does ShuffleQueue mix as one pool does? Each measurement is also made of a plain pool, which must
// pass, and of faulty ones, which must fail.

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>
#include <span>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/detail/util/random.hpp>
#include <sluice/shuffle_queue.hpp>

#include "support/below.hpp"

namespace sluice {
namespace {

using Ints = std::vector<int>;
using Counts = std::vector<double>;

constexpr std::array<std::size_t, 3> kShardCounts{1, 4, 16};
constexpr std::array<int, 4> kShares{70, 20, 7, 3};  // Of four producers, in per cent.

// In standard deviations.
constexpr double kPlausible = 4;
constexpr double kAbsurd = 10;

/// Pearson's chi-square against equally likely classes, as a normal deviate (Wilson and Hilferty).
double deviation(const Counts& counts) {
  const auto classes = static_cast<double>(counts.size());
  const double expected = std::accumulate(counts.begin(), counts.end(), 0.0) / classes;
  double chi_square = 0;
  for (const double count : counts)
    chi_square += (count - expected) * (count - expected) / expected;
  const double variance = 2 / (9 * (classes - 1));
  return (std::cbrt(chi_square / (classes - 1)) - 1 + variance) / std::sqrt(variance);
}

// The subjects.

class Sluice {
 public:
  explicit Sluice(const ShuffleOptions& options) : queue_(options) {}

  void push(int value, std::size_t /*producer*/) { ASSERT_EQ(queue_.try_push(value), Status::ok); }
  void pop(std::size_t count, Ints& into) {
    if (count == 1) return into.push_back(queue_.try_pop().value());
    ASSERT_EQ(queue_.pop_exactly(std::back_inserter(into), count).count, count);
  }

 private:
  ShuffleQueue<int> queue_;
};

enum class Fault {
  none,
  picks_a_shard_first,  ///< Keeps a shard for each producer, and weighs them all alike.
  spares_the_newest,    ///< The off-by-one that makes Fisher and Yates's shuffle Sattolo's.
};

class VectorPool {
 public:
  explicit VectorPool(Fault fault) : fault_(fault) {}

  void push(int value, std::size_t producer) {
    shards_[fault_ == Fault::picks_a_shard_first ? producer : 0].push_back(value);
  }
  void pop(std::size_t count, Ints& into) {
    while (count != 0) {
      Ints& shard = shards_[test::below(random_, shards_.size())];
      if (shard.empty()) continue;
      const bool spare = fault_ == Fault::spares_the_newest && shard.size() > 1;
      std::swap(shard[test::below(random_, shard.size() - (spare ? 1 : 0))], shard.back());
      into.push_back(shard.back());
      shard.pop_back();
      --count;
    }
  }

 private:
  Fault fault_;
  detail::Random random_{1};
  std::array<Ints, kShares.size()> shards_;
};

// All orders of five items.

Ints one_order(auto&& pool, std::size_t batch) {
  for (int value = 0; value < 5; ++value) pool.push(value, value < 4 ? 0 : 1);
  Ints order;
  while (order.size() < 5) pool.pop(std::min(batch, 5 - order.size()), order);
  return order;
}

double deviation_of_orders(const auto& next_order) {
  std::map<Ints, double> seen;
  for (std::uint64_t trial = 0; trial < 4800; ++trial) ++seen[next_order(trial)];
  Counts counts;
  Ints order{0, 1, 2, 3, 4};
  do {
    counts.push_back(seen[order]);
  } while (std::ranges::next_permutation(order).found);
  EXPECT_EQ(seen.size(), 120U);
  return deviation(counts);
}

double deviation_of_orders(auto&& pool, std::size_t batch) {
  return deviation_of_orders([&](std::uint64_t /*trial*/) { return one_order(pool, batch); });
}

TEST(AllOrdersOfFive, AreEquallyLikely) {
  for (const std::size_t shards : kShardCounts) {
    for (const std::size_t batch : {1U, 2U, 5U}) {
      Sluice pool({.capacity = 1000, .seed = shards, .shards = shards});
      EXPECT_LT(std::abs(deviation_of_orders(pool, batch)), kPlausible) << shards << ' ' << batch;
    }
  }
}

// In so small a queue the first draw often stands, and consecutive seeds must not be alike.
TEST(AllOrdersOfFive, AreEquallyLikelyOverConsecutiveSeeds) {
  const auto next_order = [](std::uint64_t seed) {
    return one_order(Sluice({.capacity = 6, .seed = seed}), 1);
  };
  EXPECT_LT(std::abs(deviation_of_orders(next_order)), kPlausible);
}

TEST(AllOrdersOfFive, TellAFairPoolFromBiasedOnes) {
  EXPECT_LT(std::abs(deviation_of_orders(VectorPool(Fault::none), 1)), kPlausible);
  EXPECT_GT(deviation_of_orders(VectorPool(Fault::picks_a_shard_first), 1), kAbsurd);
  EXPECT_GT(deviation_of_orders(VectorPool(Fault::spares_the_newest), 1), kAbsurd);
}

// Residence times.

/// Runs items through a pool that holds kHeld at each pop. Producers, each a thread, take turns in
/// proportion to their shares, so the run is repeatable.
class Residence {
 public:
  static constexpr std::size_t kHeld = 1000;

  Residence(auto&& pool, std::size_t batch, std::span<const int> shares)
      : batch_(batch), producers_(shares.size()) {
    const auto push = [&](std::size_t producer) {
      pool.push(static_cast<int>(items_.size()), producer);
      items_.push_back({.producer = producer, .entered = rounds_});
    };
    while (items_.size() < kHeld - batch) push(0);

    Ints taken;
    while (items_.size() < kItems) {
      for (std::size_t producer = 0; producer < shares.size(); ++producer) {
        std::thread([&] {
          for (int i = 0; i < 5 * shares[producer]; ++i) {
            push(producer);
            if (items_.size() % batch != kHeld % batch) continue;
            taken.clear();
            pool.pop(batch, taken);
            ++rounds_;
            for (const int value : taken) items_[static_cast<std::size_t>(value)].left = rounds_;
          }
        }).join();
      }
    }
  }

  /// From the geometric distribution, for the producer who is furthest from it.
  [[nodiscard]] double worst_deviation() const {
    std::vector<Counts> deciles(producers_, Counts(10));
    const double survival = 1 - static_cast<double>(batch_) / kHeld;
    detail::Random jitter(1);
    for (const Item& item : counted()) {
      // A point in the stretch of the distribution that this whole number of rounds stands for.
      const double within = static_cast<double>(jitter.below(1000)) / 1000;
      const double outlasted =
          std::pow(survival, stay_of(item) - 1) * (survival + (1 - survival) * within);
      ++deciles[item.producer][static_cast<std::size_t>(outlasted * 10)];
    }
    double worst = -kAbsurd;
    for (const Counts& counts : deciles) worst = std::max(worst, deviation(counts));
    return worst;
  }

  /// In pops.
  [[nodiscard]] double mean() const {
    double rounds = 0;
    for (const Item& item : counted()) rounds += stay_of(item);
    return rounds * static_cast<double>(batch_) / static_cast<double>(counted().size());
  }

 private:
  static constexpr std::size_t kItems = 30 * kHeld;

  struct Item {
    std::size_t producer = 0;
    int entered = 0;
    int left = 0;  // Still 0 if it never did.
  };

  /// All but the latest, whose stays the end of the run would cut short.
  [[nodiscard]] std::span<const Item> counted() const {
    return std::span(items_).first(kItems - 8 * kHeld);
  }
  [[nodiscard]] double stay_of(const Item& item) const {
    return (item.left == 0 ? rounds_ : item.left) - item.entered;
  }

  std::size_t batch_;
  std::size_t producers_;
  std::vector<Item> items_;
  int rounds_ = 0;
};

void expect_geometric(auto&& pool, std::size_t batch, std::span<const int> shares) {
  const Residence residence(pool, batch, shares);
  EXPECT_LT(residence.worst_deviation(), kPlausible);
  EXPECT_NEAR(residence.mean(), Residence::kHeld, 0.02 * Residence::kHeld);
}

Sluice holding_back(std::size_t batch, std::size_t shards) {
  return Sluice({.capacity = Residence::kHeld + 100,
                 .min_after_dequeue = Residence::kHeld - batch,
                 .seed = shards,
                 .shards = shards});
}

TEST(ResidenceTimes, AreGeometricWithOneProducerOrSkewedOnes) {
  for (const std::size_t shards : kShardCounts) {
    SCOPED_TRACE(shards);
    expect_geometric(holding_back(1, shards), 1, std::array{100});
    expect_geometric(holding_back(1, shards), 1, kShares);
  }
}

TEST(ResidenceTimes, AreGeometricInBatchesOfOneDrawOrSeveral) {
  for (const std::size_t batch : {20U, 100U}) {
    SCOPED_TRACE(batch);
    expect_geometric(holding_back(batch, 4), batch, kShares);
  }
}

TEST(ResidenceTimes, TellAFairPoolFromABiasedOne) {
  expect_geometric(VectorPool(Fault::none), 1, kShares);
  EXPECT_GT(Residence(VectorPool(Fault::picks_a_shard_first), 1, kShares).worst_deviation(),
            kAbsurd);
}

// The only test here whose run is not repeatable. It fails by chance less than once in 10^9.
TEST(RacingThreads, TakeAFairSampleOfSkewedProducers) {
  constexpr int kPerCent = 200;
  constexpr std::size_t kStored = std::size_t{100} * kPerCent;
  ShuffleQueue<int> queue({.capacity = kStored, .min_after_dequeue = kStored / 2, .seed = 1});
  std::vector<std::jthread> threads;
  for (int begin = 0; const int share : kShares) {
    threads.emplace_back([&queue, begin, end = begin + share * kPerCent] {
      for (int value = begin; value < end; ++value) EXPECT_EQ(queue.push(value), Status::ok);
    });
    begin += share * kPerCent;
  }
  threads.clear();

  std::array<Ints, 3> taken;
  for (Ints& mine : taken) {
    threads.emplace_back([&queue, &mine] {
      while (const Result<int> single = queue.try_pop()) {
        mine.push_back(*single);
        static_cast<void>(queue.try_pop_many(std::back_inserter(mine), 3));
      }
    });
  }
  threads.clear();

  Counts per_cent(100);
  for (const Ints& mine : taken) {
    for (const int value : mine) ++per_cent[static_cast<std::size_t>(value / kPerCent)];
  }
  EXPECT_EQ(queue.size(), kStored / 2);
  EXPECT_LT(deviation(per_cent), kPlausible);  // Half of all is taken, which halves the variance.
}

}  // namespace
}  // namespace sluice
