// What keeps an order on several threads: parallel_map, and stages with a seed.

#include <atomic>
#include <cstdint>
#include <functional>
#include <latch>
#include <memory>

#include "input/fixture.hpp"

namespace sluice::test {
namespace {

using Function = std::function<int(int)>;  // One type for most tests, which so compile quickly.

class Map : public Input {
 protected:
  InputStage<int> map(int items, Function function, const MapOptions& options) {
    return parallel_map(collections, count(0, items), std::move(function), options);
  }
};

TEST_F(Map, ResultsLeaveInOrderThoughTheyAreMadeInReverse) {
  std::atomic<int> turn = 3;
  const auto in_reverse = [&](int n) {
    await([&] { return turn == n; });
    --turn;
    return n + 10;
  };
  EXPECT_EQ(run(map(4, in_reverse, {.num_threads = 4})), numbers(4, 10));
}

TEST_F(Map, EveryShapeKeepsTheOrder) {
  const auto uneven = [](int n) {
    if (n % 31 == 0) std::this_thread::sleep_for(50us);
    return n;
  };
  for (const std::size_t threads : {1U, 2U, 5U}) {
    for (const std::size_t capacity : {1U, 3U, 64U}) {
      EXPECT_EQ(run(map(80, uneven, {threads, capacity})), numbers(80));
    }
  }
  EXPECT_EQ(run(map(0, uneven, {.num_threads = 3})), numbers(0));
}

TEST_F(Map, OthersGoOnPastASlowItemButOnlyByTheCapacity) {
  constexpr int kSlow = 200;  // After so many cheap items, one thread works alone.
  std::atomic<int> begun = 0;
  std::latch released(1);
  const auto slow_once = [&](int n) {
    ++begun;
    if (n == kSlow) released.wait();
    return n;
  };
  const auto mapped = map(kSlow + 100, slow_once, {.num_threads = 3, .capacity = 8});
  start();
  for (const int n : numbers(kSlow)) EXPECT_EQ(mapped.pop().value(), n);
  await([&] { return begun >= kSlow + 8; });
  EXPECT_EQ(mapped.pop(10ms).status(), Status::timeout);
  EXPECT_EQ(begun, kSlow + 8);
  released.count_down();
  EXPECT_EQ(drain(mapped), numbers(100, kSlow));
}

TEST_F(Map, TheErrorIsTheFirstInOrderAndNotInTime) {
  std::latch later_has_failed(1);
  const auto two_fail = [&](int n) {
    if (n == 5) later_has_failed.wait();
    if (n == 7) later_has_failed.count_down();
    return n == 5 || n == 7 ? throw Broken(std::to_string(n)) : n;
  };
  const auto mapped = map(100, two_fail, {.num_threads = 3});
  start();
  for (const int n : numbers(5)) EXPECT_EQ(mapped.pop().value(), n);
  EXPECT_EQ(thrown_by([&] { return mapped.pop(); }), "5");
  EXPECT_EQ(thrown_by([&] { coordinator.join(); }), "5");
}

TEST_F(Map, OneLongStepIsSpreadOverTheThreadsAndItsErrorComesLast) {
  const auto three_then_error = [](std::vector<int>& items) {
    items = numbers(3);
    throw Broken("source");
  };
  std::latch all_inside(3);
  const Function meet = [&](int n) { return all_inside.arrive_and_wait(), n; };
  const auto mapped = parallel_map(collections, three_then_error, meet, {.num_threads = 3});
  start();
  for (const int n : numbers(3)) EXPECT_EQ(mapped.pop().value(), n);
  EXPECT_EQ(thrown_by([&] { return mapped.pop(); }), "source");
}

TEST_F(Map, AResultDoesNotWaitForTheSourceAndTheFunctionMayEndIt) {
  FifoQueue<int> requests(1);
  const Function below_three = [&](int n) {
    if (n < 3) return n;
    await([&] { return requests.has_waiting_consumers(); });  // The end must release that read.
    throw EndOfInput();
  };
  const auto mapped = parallel_map(collections, requests, below_three, {.num_threads = 2});
  start();
  for (const int n : numbers(3)) {
    EXPECT_EQ(requests.push(n), Status::ok);
    EXPECT_EQ(mapped.pop().value(), n);
  }
  EXPECT_EQ(requests.push(3), Status::ok);
  EXPECT_EQ(mapped.pop().status(), Status::closed);
  coordinator.join();
}

TEST_F(Map, ASourceNeedNotBeCopyableAndItsViewsAreTransformedInTime) {
  auto view = [buffer = std::make_unique<int>(-1)] {
    return ++*buffer < 200 ? std::optional(buffer.get()) : std::nullopt;
  };
  const auto evens_twice = [](int n, std::vector<int>& items) {
    if (n % 2 == 0) items = {n, n + 1};
  };
  EXPECT_EQ(run(parallel_map(collections,
                             transform_source(std::move(view), [](const int* at) { return *at; }),
                             evens_twice, {.num_threads = 3})),
            numbers(200));
}

TEST_F(Map, BadOptionsAreRefusedWithTheCause) {
  const auto refusal = [&](const MapOptions& options) {
    return thrown_by<std::invalid_argument>([&] { return map(1, {}, options); });
  };
  EXPECT_TRUE(mentions(refusal({.num_threads = 0}), "parallel_map: num_threads"));
  EXPECT_TRUE(mentions(refusal({.capacity = 0, .name = "decode"}), "decode: capacity"));
  EXPECT_TRUE(mentions(refusal({.capacity = SIZE_MAX}), "capacity"));
  EXPECT_TRUE(mentions(refusal({.capacity_bytes = 0}), "capacity_bytes"));
}

using Seeded = Input;

TEST_F(Seeded, OrdersAreThoseOfTheFirstRelease) {
  const auto digest = [&](const ShuffleBatchOptions& options) {
    std::uint64_t sum = 0;
    const auto batches = run(shuffle_batch_join(
        collections, Sources(count(0, 150), count(200, 201), count(300, 390)), options));
    for (const int n : joined(batches)) sum = sum * 1'000'003 + static_cast<std::uint64_t>(n);
    return sum;
  };
  ShuffleBatchOptions options{
      .batch_size = 7, .min_after_dequeue = 40, .allow_smaller_final_batch = false, .seed = 5};
  EXPECT_EQ(digest(options), 996630999105009929U);
  options = {.batch_size = 3,
             .capacity = 100,
             .min_after_dequeue = 0,
             .allow_smaller_final_batch = false,
             .seed = 6};
  EXPECT_EQ(digest(options), 14266222941759215674U);
}

TEST_F(Seeded, StateStaysOnItsThread) {
  struct Reader {
    std::thread::id owner = std::this_thread::get_id();
    int next = 0;
  };
  const auto step = [](Reader& reader) {
    EXPECT_EQ(reader.owner, std::this_thread::get_id());
    return reader.next < 50 ? std::optional(reader.next++) : std::nullopt;
  };
  const auto source =
      transform_source(per_thread_source([] { return Reader(); }, step), [](int n) { return n; });
  const IntBatches batches =
      run(batch(collections, source, {.batch_size = 3, .num_threads = 3, .repeatable = true}));
  ASSERT_EQ(batches.size(), 50U);
  for (int n = 0; const auto& batch : batches) EXPECT_EQ(batch, std::vector(3, n++));
}

TEST_F(Seeded, NoSourceIsReadWhileItsLastViewIsInUse) {
  std::atomic<int> reads = 0;
  const auto source = [&](int first) {
    const auto view = [&reads, buffer = first - 2]() mutable {
      ++reads;
      return (buffer += 2) < 6 ? std::optional(&buffer) : std::nullopt;
    };
    return transform_source(view, [&reads](const int* viewed) {
      if (*viewed != 1) return *viewed;
      await([&] { return reads >= 3; });  // The other source has had its next turn.
      std::this_thread::sleep_for(5ms);
      EXPECT_EQ(reads, 3);
      return *viewed;
    });
  };
  EXPECT_EQ(run(batch_join(collections, Sources(source(0), source(1)),
                           {.batch_size = 6, .repeatable = true})),
            IntBatches{numbers(6)});
}

}  // namespace
}  // namespace sluice::test
