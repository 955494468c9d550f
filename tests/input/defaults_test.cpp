// With no option but the required ones, each item comes once, and a shuffle mixes.

#include <atomic>
#include <functional>
#include <latch>
#include <memory>
#include <span>
#include <string_view>

#include "input/fixture.hpp"

namespace sluice::test {
namespace {

using Defaults = Input;
using IntSource = std::function<std::optional<int>()>;

TEST_F(Defaults, TheShortLastBatchIsDelivered) {
  EXPECT_EQ(joined(run(batch(collections, count(0, 100), {32}))), numbers(100));
  EXPECT_EQ(sorted(joined(run(shuffle_batch(collections, count(0, 100), {32})))), numbers(100));
}

TEST_F(Defaults, AShuffleWithoutASeedDiffersEachTime) {
  const auto order = [&] { return joined(run(shuffle_batch(collections, count(0, 100), {32}))); };
  EXPECT_NE(order(), order());
}

TEST_F(Defaults, AShuffleMixesThoughItsConsumerIsFaster) {
  struct Case {
    ShuffleBatchOptions options;
    int held;  // No batch comes while it has only so many.
  };
  for (const auto& [options, held] : {
           Case{{.batch_size = 8}, 1000},
           Case{{.batch_size = 8, .num_threads = 3}, 1000},
           Case{{.batch_size = 8, .seed = 1}, 1000},
           Case{{.batch_size = 8, .capacity = 100}, 75},
           Case{{.batch_size = 8, .capacity = 1}, 8},
           Case{{.batch_size = 8, .capacity_bytes = 100 * sizeof(int)}, 75},
       }) {
    FifoQueue<int> feed(2000);
    const auto batches = shuffle_batch(collections, feed, options);
    start();
    ASSERT_EQ(feed.push_many(numbers(held)).status, Status::ok);
    await([&] { return feed.size() == 0; });
    EXPECT_EQ(batches.pop(2ms).status(), Status::timeout);
    ASSERT_EQ(feed.push_many(numbers(1200 - held, held)).status, Status::ok);
    feed.close();

    const IntBatches all = drain(batches);
    const auto is_a_run = [](const auto& one) { return sorted(one) == numbers(8, sorted(one)[0]); };
    EXPECT_LT(std::ranges::count_if(all, is_a_run), 15);
    EXPECT_EQ(sorted(joined(all)), numbers(1200));
  }
}

/// Claims to own a mebibyte.
struct Large {
  friend std::size_t owned_bytes(const Large& /*item*/) { return (1 << 20) - sizeof(Large); }
};

TEST_F(Defaults, AShuffleKeepsWithinItsCapacityInItemsAndInBytes) {
  const auto most_held = [&](const ShuffleBatchOptions& options) {
    std::atomic<int> made = 0;
    const auto batches =
        shuffle_batch(collections, [&] { return ++made, std::optional(Large()); }, options);
    start();
    await([&] { return batches.stats().producer_wait > 0ns; });
    return made - 1;  // One is in the thread's hand.
  };
  EXPECT_EQ(most_held({.batch_size = 8, .capacity = 100}), 100);
  EXPECT_EQ(most_held({.batch_size = 8, .capacity = 12}), 12);
  EXPECT_EQ(most_held({.batch_size = 8, .capacity_bytes = 40 << 20}), 40);
  EXPECT_EQ(most_held({.batch_size = 8}), 512);
}

TEST_F(Defaults, AShuffleWithAFloorOfZeroHoldsNothingBack) {
  FifoQueue<int> feed(2);
  const auto batches = shuffle_batch(collections, feed, {.batch_size = 2, .min_after_dequeue = 0});
  start();
  ASSERT_EQ(feed.push_many(numbers(2)).status, Status::ok);
  EXPECT_EQ(sorted(batches.pop().value()), numbers(2));
}

TEST_F(Defaults, AShuffleDeliversWhatItHoldsBeforeAnError) {
  const auto batches =
      shuffle_batch(collections, transform_source(count(0, 9), failing_at(5)), {9});
  start();
  EXPECT_EQ(sorted(batches.pop().value()), numbers(5));
  EXPECT_EQ(thrown_by([&] { return batches.pop(); }), "bad item");
}

TEST_F(Defaults, ASourceThatChangesItselfGivesEachItemOnceOnAnyThreads) {
  struct Countdown {  // A queue, of sorts, that can be copied.
    using value_type = int;
    Result<int> pop(const Wait& /*wait*/) {
      return left == 0 ? Result<int>(Status::closed) : Result<int>(std::in_place, --left);
    }
    int left = 100;
  };
  const auto in_pairs = [n = 0](std::vector<int>& items) mutable {
    if (n == 100) ADD_FAILURE() << "called after its end";
    items = {n, n + 1};
    return (n += 2) < 100;
  };
  const auto items = [&](auto source, bool repeatable = false) {
    return joined(run(batch(collections, std::move(source),
                            {.batch_size = 7, .num_threads = 4, .repeatable = repeatable})));
  };
  EXPECT_EQ(sorted(items(count(0, 100))), numbers(100));
  EXPECT_EQ(items(count(0, 100), true), numbers(100));
  EXPECT_EQ(sorted(items(IntSource(count(0, 100)))), numbers(100));
  EXPECT_EQ(sorted(items(in_pairs)), numbers(100));
  EXPECT_EQ(sorted(items(Countdown())), numbers(100));
  EXPECT_EQ(sorted(joined(run(shuffle_batch(collections, count(0, 100), {7, 4})))), numbers(100));
}

TEST_F(Defaults, TheErrorOfASharedSourceIsNotTakenForItsEnd) {
  const IntSource failing = [n = 0]() mutable { return std::optional(failing_at(50)(n++)); };
  const auto batches = shuffle_batch(collections, failing, {.batch_size = 7, .num_threads = 4});
  start();
  EXPECT_EQ(thrown_by([&] { return drain(batches); }), "bad item");
}

TEST_F(Defaults, ConstantSourcesAndTransformsStillRunSideBySide) {
  std::latch in_source(3);
  const auto constant = [&](std::vector<int>& items) {
    in_source.arrive_and_wait();
    items = {0};
    return false;
  };
  EXPECT_EQ(run(batch(collections, constant, {3, 3})), (IntBatches{{0, 0, 0}}));

  std::latch in_transform(3);
  const auto meet = [&](int n) { return in_transform.arrive_and_wait(), n; };
  EXPECT_EQ(sorted(joined(run(batch(collections, transform_source(count(0, 3), meet), {3, 3})))),
            numbers(3));
}

static_assert(detail::is_self_contained<std::tuple<int, std::vector<std::string>>>());
static_assert(!detail::is_self_contained<std::pair<int, std::string_view>>());
static_assert(!detail::is_self_contained<std::vector<std::span<int>>>());

TEST_F(Defaults, AViewIntoASharedSourceIsTransformedBeforeItsNextStep) {
  auto view = [buffer = std::make_unique<int>(-1)] {
    return ++*buffer < 30 ? std::optional(buffer.get()) : std::nullopt;
  };
  const auto slowly = [](const int* viewed) { return std::this_thread::sleep_for(100us), *viewed; };
  EXPECT_EQ(
      sorted(joined(run(batch(collections, transform_source(std::move(view), slowly), {5, 4})))),
      numbers(30));
}

}  // namespace
}  // namespace sluice::test
