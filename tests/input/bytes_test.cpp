// The limit in bytes on what a stage holds.

#include <atomic>
#include <filesystem>
#include <functional>
#include <latch>
#include <map>
#include <memory>

#include "input/fixture.hpp"
#include "support/suspension.hpp"

namespace sluice::test {
namespace {

/// Claims to be as large as it is told.
struct Blob {
  static inline thread_local Suspension* suspend_when_measured = nullptr;

  int number;
  std::size_t bytes;

  friend std::size_t owned_bytes(const Blob& blob) {
    if (suspend_when_measured != nullptr) suspend_when_measured->hold_this_thread();
    return blob.bytes - sizeof(Blob);
  }
};

struct Opaque {
  std::string text;
};
struct Incomplete;

static_assert(!Measurable<Opaque> && !Measurable<std::vector<Opaque>>);
static_assert(!Measurable<std::shared_ptr<void>> && !Measurable<std::shared_ptr<Incomplete>>);
static_assert(!Measurable<std::unique_ptr<int[]>> && !Measurable<std::filesystem::path>);
static_assert(Measurable<std::vector<bool>> && Measurable<std::map<int, std::string>>);

TEST(ItemBytes, CountsWhatAnItemOwnsAtAnyDepth) {
  const auto owned = [](const auto& item) { return item_bytes(item) - sizeof item; };
  const std::string text(100, 'x');
  EXPECT_EQ(owned(std::string_view(text)), 0U);
  EXPECT_EQ(owned(std::tuple(1, text, std::optional(text), std::optional<std::string>())), 200U);
  EXPECT_EQ(owned(Strings(3, text)), 3 * (sizeof text + 100));
  EXPECT_EQ(owned(std::make_unique<Blob>(Blob{0, 1000})), 1000U);
}

class Bytes : public Input {
 protected:
  /// Blobs of 100 bytes, numbered up to `end`, `step` at a time.
  auto blobs(int end, int step = 1) {
    return [this, end, step](std::vector<Blob>& items) {
      const int first = made.fetch_add(step);
      for (int n = first; n < std::min(end, first + step); ++n) items.push_back({n, 100});
      return first + step < end;
    };
  }

  /// How many items are in the stage's queue once its threads wait for room.
  static std::size_t stored_when_full(const auto& stage) {
    std::size_t stored = 0;
    await([&] {  // Both counts stay as they are only if a wait lasts.
      const StageStats before = stage.stats();
      std::this_thread::sleep_for(2ms);
      const StageStats after = stage.stats();
      stored = after.size;
      return after.producer_wait > before.producer_wait && stored == before.size;
    });
    return stored;
  }

  static std::vector<int> rest_of(const Batches<Blob>& batches) {
    std::vector<int> all;
    for (const auto& batch : batches) {
      for (const Blob& blob : batch) all.push_back(blob.number);
    }
    return all;
  }

  std::atomic<int> made = 0;
};

TEST_F(Bytes, AQueueFillsToItsLimitAndLosesNothing) {
  for (const std::size_t threads : {1U, 3U}) {
    made = 0;
    const auto batches = batch(collections, blobs(60, 4),
                               {.batch_size = 2, .num_threads = threads, .capacity_bytes = 750});
    start();
    await([&] { return batches.stats().size >= 7; });
    EXPECT_EQ(stored_when_full(batches), 7U);
    EXPECT_TRUE(batches.pop());
    await([&] { return batches.stats().size >= 7; });
    EXPECT_EQ(stored_when_full(batches), 7U);
    EXPECT_EQ(rest_of(batches).size(), 58U);
  }
}

TEST_F(Bytes, TheFloorAndABatchAlwaysFitAndAStopEndsTheWait) {
  const auto batches = shuffle_batch(
      collections, blobs(1000), {.batch_size = 2, .min_after_dequeue = 3, .capacity_bytes = 1});
  start();
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(batches.pop());
  await([&] { return batches.stats().size >= 5; });
  EXPECT_EQ(stored_when_full(batches), 5U);
  coordinator.request_stop();
  coordinator.join();
}

TEST_F(Bytes, AConsumerThatIsSuspendedBeforeItsRefundStopsNoOther) {
  const auto batches = batch(collections, blobs(20), {.batch_size = 2, .capacity_bytes = 200});
  start();
  await([&] { return batches.stats().size >= 2; });
  EXPECT_EQ(stored_when_full(batches), 2U);

  Suspension suspension;
  const std::jthread consumer([&] {
    Blob::suspend_when_measured = &suspension;
    EXPECT_TRUE(batches.pop());
  });
  await([&] { return suspension.has_begun(); });
  EXPECT_EQ(rest_of(batches), numbers(18, 2));
  suspension.release();
}

TEST_F(Bytes, ASeededShuffleCountsItsPoolAndStillRepeats) {
  const auto order = [&] {
    made = 0;
    const auto batches =
        shuffle_batch(collections, blobs(60),
                      {.batch_size = 2, .capacity = 1000, .seed = 1, .capacity_bytes = 1200});
    start();
    await([&] { return batches.stats().size >= 3; });
    EXPECT_EQ(stored_when_full(batches), 3U);
    EXPECT_EQ(made, 12 + 1);  // One is in the thread's hand.
    return rest_of(batches);
  };
  const std::vector<int> first = order();
  EXPECT_EQ(order(), first);
  EXPECT_NE(first, numbers(60));
  EXPECT_EQ(sorted(first), numbers(60));
}

TEST_F(Bytes, AMapCountsTheResultsBehindASlowItem) {
  std::latch released(1);
  const auto slow_first = [&](Blob blob) {
    if (blob.number == 0) released.wait();
    return blob;
  };
  const auto mapped =
      parallel_map(collections, blobs(40), slow_first, {.num_threads = 2, .capacity_bytes = 1000});
  start();
  await([&] { return made >= 1 + 5; });
  EXPECT_EQ(mapped.pop(10ms).status(), Status::timeout);
  EXPECT_EQ(made, 1 + 5);
  released.count_down();
  await([&] { return mapped.stats().size >= 5; });
  EXPECT_EQ(stored_when_full(mapped), 5U);
  for (const int n : numbers(40)) EXPECT_EQ(mapped.pop().value().number, n);
}

TEST_F(Bytes, ALimitThatCannotBeKeptIsRefused) {
  const auto refusal = [&](std::size_t bytes) {
    return thrown_by<std::invalid_argument>([&] {
      return batch(collections, [] { return std::optional<Opaque>(); },
                   {.batch_size = 1, .capacity_bytes = bytes});
    });
  };
  EXPECT_TRUE(mentions(refusal(0), "capacity_bytes must be positive"));
  EXPECT_TRUE(mentions(refusal(100), "owned_bytes"));
}

}  // namespace
}  // namespace sluice::test
