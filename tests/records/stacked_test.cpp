// Samples that are built in a stage's cells, and stacked from them.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/input/input.hpp>
#include <sluice/records/stacked_batches.hpp>

#include "expectations.hpp"

namespace sluice::testing {
namespace {

struct Picture {
  static inline std::atomic<int> moves = 0;

  Picture() = default;
  Picture(Picture&& other) noexcept
      : label(other.label), pixels(other.pixels), tags(std::move(other.tags)) {
    ++moves;
  }

  friend std::size_t owned_bytes(const Picture& picture) { return picture.tags.size(); }

  int label;
  std::array<int, 100> pixels;
  std::vector<char> tags;
};

class InCells : public ::testing::Test {
 protected:
  static constexpr int kUnreadable = -1;
  static constexpr int kTagged = -2;

  /// A picture for each label in `labels`.
  auto pictures() {
    return transform_source(labels, [](int label, Cells<Picture>& cells) {
      cells.add([&](Picture& picture) {
        picture.label = label;
        picture.pixels.fill(2 * label);
        picture.tags.resize(label == kTagged ? 1 : 0);
        if (label == kUnreadable) throw std::domain_error("unreadable");
      });
    });
  }

  /// The batches' labels, once their pixels have been checked.
  static std::vector<int> labels_of(const Batches<Picture>& batches) {
    std::vector<int> all;
    for (const auto& [numbers, pixels] :
         StackedBatches(batches, &Picture::label, &Picture::pixels)) {
      EXPECT_EQ(numbers.shape, Shape{numbers.values.size()});
      EXPECT_EQ(pixels.shape, (Shape{numbers.rows(), 100}));
      for (std::size_t row = 0; row < numbers.rows(); ++row) {
        EXPECT_EQ(std::ranges::count(pixels.row(row), 2 * numbers.values[row]), 100);
        all.push_back(numbers.values[row]);
      }
    }
    return all;
  }

  /// Gives the pipeline 50 labels, and says whether each comes out once.
  bool gives_each_once(const Batches<Picture>& batches) {
    std::vector<int> given(50);
    std::iota(given.begin(), given.end(), 0);
    Picture::moves = 0;
    start(given);
    labels.close();
    return std::ranges::is_permutation(labels_of(batches), given);
  }

  void start(const std::vector<int>& given) {
    EXPECT_EQ(labels.push_many(given).status, Status::ok);
    start_queue_runners(collections, coordinator);
  }

  FifoQueue<int> labels{50};
  Collections collections;
  Coordinator coordinator;
};

TEST_F(InCells, ABatchIsNeverMoved) {
  EXPECT_TRUE(gives_each_once(
      batch(collections, pictures(), {.batch_size = 4, .num_threads = 3, .capacity = 4})));
  EXPECT_EQ(Picture::moves, 0);
}

TEST_F(InCells, NorIsOneThatIsShuffledAboveAFloor) {
  EXPECT_TRUE(gives_each_once(
      shuffle_batch(collections, pictures(),
                    {.batch_size = 4, .num_threads = 3, .capacity = 14, .min_after_dequeue = 10})));
  EXPECT_EQ(Picture::moves, 0);
}

TEST_F(InCells, ASeededShuffleTakesThemToo) {
  EXPECT_TRUE(gives_each_once(
      shuffle_batch(collections, pictures(), {.batch_size = 4, .num_threads = 3, .seed = 1})));
}

TEST_F(InCells, ALimitInBytesIsChargedAndRefunded) {
  const auto batches =
      batch(collections, pictures(), {.batch_size = 2, .capacity_bytes = 6 * sizeof(Picture)});
  start(std::vector(20, 7));
  for (int round = 0; round < 4; ++round) {
    while (batches.stats().size < 6) std::this_thread::yield();
    EXPECT_EQ(batches.stats().size, 6U);
    EXPECT_TRUE(StackedBatches(batches, &Picture::label).pop());
  }
}

TEST_F(InCells, TheBatchesOfAMapAreStackedToo) {
  const auto alone = [](Picture picture) {
    std::vector<Picture> one;
    one.push_back(std::move(picture));
    return one;
  };
  EXPECT_TRUE(gives_each_once(parallel_map(collections, pictures(), alone)));
}

TEST_F(InCells, AnItemWhoseFillingThrowsIsLeftOutAndTheErrorFollowsTheOthers) {
  for (const std::optional<std::size_t> bytes : {std::optional<std::size_t>(), {10'000}}) {
    const auto batches = batch(collections, pictures(), {.batch_size = 4, .capacity_bytes = bytes});
    start({1, 2, kUnreadable});
    const StackedBatches stacked(batches, &Picture::label);
    EXPECT_EQ(std::get<0>(stacked.pop().value()), (Tensor<int>{{2}, {1, 2}}));
    EXPECT_TRUE(throws<std::domain_error>([&] { return stacked.pop(); }));
    EXPECT_TRUE(throws<std::domain_error>([&] { coordinator.join(); }));
    coordinator.clear_stop();
  }
}

TEST_F(InCells, ATimeoutTakesNothingAndUnequalRowsCostOneBatch) {
  const auto batches = batch(collections, pictures(), {.batch_size = 2});
  const StackedBatches stacked(batches, &Picture::label, &Picture::tags);
  start({1, kTagged, 3});
  EXPECT_TRUE(throws<std::invalid_argument>([&] { return stacked.pop(); }, {"[1]", "[0]"}));
  EXPECT_EQ(stacked.pop(std::chrono::milliseconds(2)).status(), Status::timeout);
  start({4});
  EXPECT_EQ(std::get<0>(stacked.pop().value()).values, (std::vector{3, 4}));
}

TEST_F(InCells, AStopReleasesAThreadThatWaitsForACell) {
  const auto batches = batch(collections, pictures(), {.batch_size = 1, .capacity = 1});
  start({1, 2, 3});
  while (batches.stats().producer_wait.count() == 0) std::this_thread::yield();
  coordinator.request_stop();
  coordinator.join();
  EXPECT_TRUE(throws<StatusError>([&] { return labels_of(batches); }, {"cancelled"}));
}

}  // namespace
}  // namespace sluice::testing
