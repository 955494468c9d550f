#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <memory>
#include <set>
#include <span>
#include <sstream>

#include "input/fixture.hpp"

namespace sluice::test {
namespace {

// Producers.

TEST_F(Input, UnshuffledEpochsRepeatTheList) {
  EXPECT_EQ(produce({"a", "b", "c"}, {.num_epochs = 2, .shuffle = false, .capacity = 2}),
            (Strings{"a", "b", "c", "a", "b", "c"}));
}

TEST_F(Input, SeedsDifferOneSeedRepeatsAndEpochsDiffer) {
  const auto with_seed = [&](std::optional<std::uint64_t> seed) {
    return produce(names(50), {.num_epochs = 2, .seed = seed});
  };
  const Strings both = with_seed(0);
  EXPECT_EQ(both, with_seed(0));
  EXPECT_NE(both, with_seed(1));
  EXPECT_NE(with_seed({}), with_seed({}));

  const Strings first(both.begin(), both.begin() + 50);
  const Strings second(both.begin() + 50, both.end());
  EXPECT_NE(first, second);
  EXPECT_EQ(sorted(first), names(50));
  EXPECT_EQ(sorted(second), names(50));
}

TEST_F(Input, AnEndlessProducerRunsUntilStopped) {
  auto producer = string_input_producer(collections, {"a"}, {.capacity = 1});
  start();
  for (int i = 0; i < 100; ++i) ASSERT_EQ(producer.queue().pop().value(), "a");
  coordinator.request_stop();
  coordinator.join();
  static_cast<void>(producer.pop());
  EXPECT_EQ(producer.pop().status(), Status::cancelled);
}

TEST_F(Input, AShardTakesEveryNthRowAndMayBeEmpty) {
  EXPECT_EQ(sorted(produce(names(8), {.num_epochs = 1, .shard = {1, 3}})),
            (Strings{"101", "104", "107"}));
  EXPECT_EQ(produce(names(2), {.num_epochs = 3, .shard = {2, 3}}), Strings{});
}

TEST_F(Input, ARemainderIsDroppedOrWrappedRound) {
  const auto shards = [&](int rows, Remainder remainder) {
    std::vector<Strings> all;
    for (const std::size_t index : {0U, 1U, 2U}) {
      all.push_back(produce(
          names(rows),
          {.num_epochs = 1, .shuffle = false, .shard = {index, 3}, .remainder = remainder}));
    }
    return all;
  };
  using Parts = std::vector<Strings>;
  EXPECT_EQ(shards(4, Remainder::drop), (Parts{{"100"}, {"101"}, {"102"}}));
  EXPECT_EQ(shards(4, Remainder::wrap), (Parts{{"100", "103"}, {"101", "100"}, {"102", "101"}}));
  EXPECT_EQ(shards(3, Remainder::drop), shards(3, Remainder::keep));
  EXPECT_EQ(shards(3, Remainder::wrap), shards(3, Remainder::keep));
  EXPECT_EQ(shards(2, Remainder::drop), Parts(3));
  EXPECT_EQ(shards(1, Remainder::wrap), Parts(3, {"100"}));
}

TEST_F(Input, AShuffledShardDropsAnotherRowEachEpoch) {
  const Strings rows = produce(
      names(5), {.num_epochs = 20, .seed = 1, .shard = {0, 2}, .remainder = Remainder::drop});
  EXPECT_EQ(rows.size(), 40U);
  EXPECT_EQ(std::set(rows.begin(), rows.end()), (std::set<std::string>{"100", "102", "104"}));
}

TEST_F(Input, BadProducerOptionsAreRefusedWithTheCause) {
  const auto refusal = [&](Strings strings, const ProducerOptions& options) {
    return thrown_by<std::invalid_argument>([&] { return produce(std::move(strings), options); });
  };
  EXPECT_TRUE(mentions(refusal({}, {.num_epochs = 1}), "at least one string"));
  EXPECT_TRUE(mentions(refusal({"a"}, {.num_epochs = 0}), "num_epochs"));
  EXPECT_TRUE(mentions(refusal({"a"}, {.capacity = 0}), "capacity"));
  EXPECT_TRUE(mentions(refusal({"a"}, {.shard = {2, 2}}), "no shard 2 of 2"));
  EXPECT_TRUE(mentions(refusal({"a"}, {.shard = {0, 0}}), "no shard 0 of 0"));
  EXPECT_TRUE(mentions(refusal({"a"}, {.shard = {1, 2}}), "cannot be endless"));
  EXPECT_TRUE(mentions(refusal({"a"}, {.shard = {0, 2}, .remainder = Remainder::drop}), "endless"));
  EXPECT_TRUE(describe_queue_runners(collections).empty());
}

TEST_F(Input, SlicesKeepTheirRowsTogether) {
  const std::vector<int> labels = numbers(20, 100);
  const auto rows = run(slice_input_producer(collections, std::tuple(names(20), std::span(labels)),
                                             {.num_epochs = 1}));
  EXPECT_FALSE(std::ranges::is_sorted(rows));
  EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), 20U);
  for (const auto& [name, label] : rows) EXPECT_EQ(name, std::to_string(label));
}

TEST_F(Input, UnequalColumnsAreRefusedUpFrontAndNoRowsIsAnEnd) {
  Strings strings = names(3);
  std::vector<int> labels = numbers(4);
  const auto slices = [&](const ProducerOptions& options) {
    return slice_input_producer(collections, std::tie(strings, labels), options);
  };
  EXPECT_TRUE(mentions(thrown_by<std::invalid_argument>([&] { return slices({}); }),
                       "column 0 has 3 rows and column 1 has 4"));
  strings.clear();
  labels.clear();
  EXPECT_TRUE(run(slices({.num_epochs = 1})).empty());
  EXPECT_TRUE(mentions(thrown_by<std::invalid_argument>([&] { return slices({}); }), "endless"));
}

// Batching.

TEST_F(Input, TheFinalBatchIsDroppedOrSmallerButNeverEmpty) {
  const auto batches = [&](int items, bool smaller) {
    return run(batch(collections, count(0, items),
                     {.batch_size = 4, .capacity = 1, .allow_smaller_final_batch = smaller}));
  };
  EXPECT_EQ(batches(10, false), (IntBatches{{0, 1, 2, 3}, {4, 5, 6, 7}}));
  EXPECT_EQ(batches(10, true), (IntBatches{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9}}));
  EXPECT_EQ(batches(4, true), (IntBatches{{0, 1, 2, 3}}));
  EXPECT_EQ(batches(0, true), IntBatches{});
}

TEST_F(Input, AStepMayYieldNoneOneOrMany) {
  const auto n_copies_of_n = [n = 0](std::vector<int>& items) mutable {
    items.insert(items.end(), static_cast<std::size_t>(n), n);
    return ++n < 4;  // The last step's items count too.
  };
  const auto odd = [n = 0]() mutable {
    if (++n > 6) throw EndOfInput();
    return n % 2 == 1 ? Result<int>(std::in_place, n) : Result<int>(Status::empty);
  };
  const auto evens_twice = transform_source(count(0, 5), [](int n, std::vector<int>& items) {
    if (n % 2 == 0) items.insert(items.end(), 2, n);
  });
  EXPECT_EQ(run(batch(collections, n_copies_of_n, {3})), (IntBatches{{1, 2, 2}, {3, 3, 3}}));
  EXPECT_EQ(run(batch(collections, odd, {3})), (IntBatches{{1, 3, 5}}));
  EXPECT_EQ(run(batch(collections, evens_twice, {3})), (IntBatches{{0, 0, 2}, {2, 4, 4}}));
}

TEST_F(Input, EachThreadHasItsOwnState) {
  struct Reader {
    std::thread::id owner = std::this_thread::get_id();
    std::atomic<int> next = 0;  // Which makes it immovable.
  };
  const auto source = per_thread_source([] { return Reader(); },
                                        [](Reader& reader) {
                                          EXPECT_EQ(reader.owner, std::this_thread::get_id());
                                          const int n = reader.next++;
                                          return n < 2 ? std::optional(n) : std::nullopt;
                                        });
  EXPECT_EQ(sorted(joined(run(batch(collections, source, {.batch_size = 2, .num_threads = 3})))),
            (std::vector{0, 0, 0, 1, 1, 1}));
}

TEST_F(Input, AnyQueueIsASourceAndItsCauseReachesTheConsumer) {
  struct OnlyPop {
    using value_type = int;
    Result<int> pop(const Wait& wait) const { return queue->pop(wait); }
    FifoQueue<int>* queue;
  };
  FifoQueue<int> fifo(4);
  ShuffleQueue<int> pool({.capacity = 4});
  ASSERT_EQ(fifo.push_many(numbers(4)).count + pool.push_many(numbers(2, 4)).count, 6U);
  fifo.close();
  pool.close();
  EXPECT_EQ(sorted(joined(run(batch_join(collections, Sources(OnlyPop{&fifo}, pool), {2})))),
            numbers(6));

  FifoQueue<int> broken_off(2);
  ASSERT_EQ(broken_off.push_many(numbers(2)).count, 2U);
  broken_off.cancel(broken("upstream"));
  const auto batches = batch(collections, broken_off, {2});
  start();
  EXPECT_EQ(batches.pop().value(), numbers(2));
  EXPECT_EQ(thrown_by([&] { return batches.pop(); }), "upstream");
}

TEST_F(Input, AJoinEndsWhenAllSourcesHave) {
  const auto sources = [] {
    return Sources(count(0, 2), transform_source(count(0, 1000), [](int n) { return n + 2; }));
  };
  EXPECT_EQ(sorted(joined(run(batch_join(collections, sources(), {6})))), numbers(1002));
  EXPECT_EQ(sorted(joined(run(shuffle_batch_join(collections, sources(), {6})))), numbers(1002));
}

TEST_F(Input, DataBelowTheFloorAllComesOutShuffled) {
  for (const auto seed : {std::optional<std::uint64_t>(), {7}}) {
    const auto items = joined(run(shuffle_batch(
        collections, count(0, 50), {.batch_size = 5, .min_after_dequeue = 500, .seed = seed})));
    EXPECT_NE(items, numbers(50));
    EXPECT_EQ(sorted(items), numbers(50));
  }
}

TEST_F(Input, NothingComesOutAboveTheFloorAndATimeoutLosesNothing) {
  for (const auto seed : {std::optional<std::uint64_t>(), {7}}) {
    FifoQueue<int> feed(20);
    auto batches =
        shuffle_batch(collections, [&](const std::stop_token& token) { return feed.pop(token); },
                      {.batch_size = 4, .capacity = 11, .min_after_dequeue = 10, .seed = seed});
    start();
    ASSERT_EQ(feed.push_many(numbers(13)).count, 13U);
    await([&] { return feed.size() == 0; });
    EXPECT_EQ(batches.pop(20ms).status(), Status::timeout);
    ASSERT_EQ(feed.push_many(numbers(3, 13)).count, 3U);
    feed.close();
    EXPECT_EQ(sorted(joined(drain(batches))), numbers(16));
  }
}

TEST_F(Input, ConsumersShareTheBatchesAndATokenReleasesOnlyItsOwn) {
  FifoQueue<int> feed(100);
  const auto batches =
      batch(collections, [&](const std::stop_token& token) { return feed.pop(token); },
            {.batch_size = 3});
  start();
  std::array<IntBatches, 3> shares;
  for (IntBatches& share : shares) {
    coordinator.spawn("consumer", [batches, &share] { share = drain(batches); });
  }
  std::jthread([&](const std::stop_token& token) {
    EXPECT_EQ(batches.pop(token).status(), Status::stopped);
  }).request_stop();
  EXPECT_EQ(feed.push_many(numbers(100)).count, 100U);
  feed.close();
  coordinator.join();
  EXPECT_EQ(sorted(joined({joined(shares[0]), joined(shares[1]), joined(shares[2])})),
            numbers(100));
}

TEST_F(Input, AStageBelongsToTheCollectionThatItNames) {
  auto training = batch(collections, count(0, 1), {1});
  auto testing = batch(collections, count(0, 1), {.batch_size = 1, .collection = "test"});
  start_queue_runners(collections, coordinator, "test");
  EXPECT_EQ(drain(testing), IntBatches{{0}});
  EXPECT_EQ(training.runner().describe().state, RunnerState::not_started);
  EXPECT_EQ(stage_report(collections, "test").stages.at(0).items, 1U);
  EXPECT_EQ(stage_report(collections).stages.at(0).items, 0U);
}

TEST_F(Input, ItemsMayBeMoveOnlyAndNotAssignable) {
  struct Item {
    std::unique_ptr<int> value;
    const int fixed;
  };
  const auto source = [] {
    return transform_source(count(0, 9), [one = std::make_unique<int>(1)](int n) {
      return Item{std::make_unique<int>(n), *one};
    });
  };
  int sum = 0;
  for (const auto& items :
       run(shuffle_batch(collections, source(), {.batch_size = 3, .seed = 1}))) {
    for (const Item& item : items) sum += *item.value + item.fixed;
  }
  EXPECT_EQ(sum, 45);
  EXPECT_TRUE(mentions(thrown_by<std::invalid_argument>(
                           [&] { return shuffle_batch(collections, source(), {3, 2}); }),
                       "cannot be copied"));
}

TEST_F(Input, BadBatchOptionsAreRefusedWithTheCause) {
  const auto refusal = [&](const ShuffleBatchOptions& options, int sources = 1) {
    Sources<int> all;
    for (int i = 0; i < sources; ++i) all.add(count(0, 1));
    return thrown_by<std::invalid_argument>(
        [&] { return shuffle_batch_join(collections, std::move(all), options); });
  };
  EXPECT_TRUE(mentions(refusal({.name = "images"}), "images: batch_size must be positive"));
  EXPECT_TRUE(mentions(refusal({.batch_size = SIZE_MAX}), "batch_size"));
  EXPECT_TRUE(mentions(refusal({.batch_size = 1, .num_threads = 0}), "num_threads"));
  EXPECT_TRUE(mentions(refusal({.batch_size = 1, .num_threads = 2}), "does not apply"));
  EXPECT_TRUE(mentions(refusal({.batch_size = 1, .capacity = 0}), "capacity"));
  EXPECT_TRUE(mentions(refusal({.batch_size = 1, .capacity = SIZE_MAX}), "capacity"));
  EXPECT_TRUE(mentions(refusal({.batch_size = 1, .capacity = SIZE_MAX, .seed = 1}), "capacity"));
  EXPECT_TRUE(
      mentions(refusal({.batch_size = 1, .capacity = 5, .min_after_dequeue = 5}), "exceed"));
  EXPECT_TRUE(mentions(refusal({.batch_size = 1}, 0), "at least one source"));
}

// Repeatable stages.

TEST_F(Input, RepeatableThreadsTakeStrictTurns) {
  EXPECT_EQ(run(batch_join(collections, Sources(count(0, 3), count(10, 11), count(20, 24)),
                           {.batch_size = 4, .repeatable = true})),
            (IntBatches{{0, 10, 20, 1}, {21, 2, 22, 23}}));
}

TEST_F(Input, AViewIsTransformedBeforeTheNextStepReusesItsBuffer) {
  const auto through_a_buffer = [](int first) {
    const auto view = [buffer = first - 1, end = first + 20]() mutable {
      return ++buffer < end ? std::optional(&buffer) : std::nullopt;
    };
    return transform_source(view, [](const int* viewed) { return *viewed; });
  };
  EXPECT_EQ(
      sorted(joined(run(batch_join(collections, Sources(through_a_buffer(0), through_a_buffer(20)),
                                   {.batch_size = 8, .repeatable = true})))),
      numbers(40));
}

TEST_F(Input, ATransformThatAssignsToItsVectorLosesNothing) {
  const auto pairs = [n = 0](std::vector<int>& items) mutable {
    items = {n, n + 1};
    return (n += 2) < 20;
  };
  const auto assigning =
      transform_source(pairs, [](int n, std::vector<int>& items) { items = {n}; });
  EXPECT_EQ(joined(run(batch(collections, assigning, {.batch_size = 4}))), numbers(20));
}

TEST_F(Input, ReadersThatShareTheirNamesRepeatWhoeverIsSlow) {
  struct Reader {
    int line = 0;
    int end = 0;
  };
  const auto with_slow_file = [&](int slow) {
    const auto files = string_input_producer(collections, names(9), {.num_epochs = 1, .seed = 1});
    const auto next_line = [files, slow](Reader& reader) -> std::optional<int> {
      if (reader.line == reader.end) {
        const int file = std::stoi(files.pop().value());
        if (file == slow) std::this_thread::sleep_for(2ms);
        reader = {.line = 100 * file, .end = 100 * file + 1 + file % 100 * 3};
      }
      return reader.line++;
    };
    return run(shuffle_batch(collections, per_thread_source([] { return Reader(); }, next_line),
                             {.batch_size = 9, .num_threads = 3, .seed = 1}));
  };
  const IntBatches first = with_slow_file(100);
  EXPECT_EQ(first.size(), 13U);
  for (const int slow : numbers(8, 101)) EXPECT_EQ(with_slow_file(slow), first);
}

TEST_F(Input, ARepeatableStageStillTransformsInParallel) {
  std::latch all_inside(3);
  auto rows = string_input_producer(collections, names(3), {.num_epochs = 1, .shuffle = false});
  const auto parse = transform_source(rows, [&](const std::string& name) {
    all_inside.arrive_and_wait();
    return std::stoi(name);
  });
  EXPECT_EQ(run(batch(collections, parse, {.batch_size = 3, .num_threads = 3, .repeatable = true})),
            (IntBatches{{100, 101, 102}}));
}

TEST_F(Input, ATransformMayEndARepeatableSource) {
  const auto below_two = transform_source(count(0, 9), [](int n) {
    if (n == 2) throw EndOfInput();
    return n;
  });
  EXPECT_EQ(run(batch_join(collections, Sources(below_two, count(10, 14)),
                           {.batch_size = 6, .repeatable = true})),
            (IntBatches{{0, 10, 1, 11, 12, 13}}));
}

// Errors and early exits.

TEST_F(Input, TheItemsBeforeAnErrorComeFirst) {
  const auto all_at_once = [](std::vector<int>& items) { items = numbers(9); };
  for (const auto seed : {std::optional<std::uint64_t>(), {7}}) {
    auto batches = shuffle_batch(collections, transform_source(all_at_once, failing_at(5)),
                                 {.batch_size = 3, .min_after_dequeue = 9, .seed = seed});
    start();
    EXPECT_EQ(sorted(joined({batches.pop().value(), batches.pop().value()})), numbers(5));
    EXPECT_EQ(thrown_by([&] { return batches.pop(); }), "bad item");
    EXPECT_EQ(thrown_by([&] { coordinator.join(); }), "bad item");
    coordinator.clear_stop();
  }
}

TEST_F(Input, AnErrorCrossesStagesThatHaveNoCoordinator) {
  auto first = batch(collections, transform_source(count(0, 9), failing_at(5)), {1});
  auto second = batch(collections, transform_source(first, [](auto one) { return one[0]; }), {5});
  first.runner().start();
  second.runner().start();
  EXPECT_EQ(second.pop().value(), numbers(5));
  EXPECT_EQ(thrown_by([&] { return second.pop(); }), "bad item");
}

TEST_F(Input, ForgettingToStartIsAClearError) {
  auto batches = batch(collections, count(0, 9), {.batch_size = 3, .start_within = 5ms});
  EXPECT_TRUE(mentions(thrown_by<std::logic_error>([&] { return batches.pop(); }),
                       "runner 'batch' of queue 'batch' has not been started"));
}

TEST_F(Input, LeavingTheScopeStopsAndJoinsItsStagesAlone) {
  const auto witness = std::make_shared<int>();
  for (const auto seed : {std::optional<std::uint64_t>(), {7}}) {
    auto endless = string_input_producer(collections, names(3));
    auto batches = shuffle_batch(
        collections, transform_source(endless, [witness](const std::string&) { return *witness; }),
        {.batch_size = 2, .num_threads = 3, .seed = seed});
    start();
    ASSERT_TRUE(batches.pop());
  }
  EXPECT_EQ(witness.use_count(), 1);
  EXPECT_FALSE(coordinator.should_stop());
  EXPECT_TRUE(stage_report(collections).stages.empty());
}

TEST_F(Input, APlainStopIsNotAnEnd) {
  auto endless = batch(collections, string_input_producer(collections, names(3)), {2});
  start();
  coordinator.request_stop();
  EXPECT_THROW(drain(endless), StatusError);
  EXPECT_EQ(endless.pop().status(), Status::cancelled);
}

TEST_F(Input, ALoopEndsWithItsWaitEvenWhileBatchesFlow) {
  FifoQueue<int> idle(1);
  const auto batches = batch(collections, idle, {1});
  start();
  EXPECT_EQ(thrown_by<StatusError>([&] { return *batches.items(1ms).begin(); }),
            StatusError(Status::timeout).what());

  const auto endless = batch(collections, [] { return std::optional(0); }, {8});
  start();
  await([&] { return endless.stats().size == 32; });
  std::stop_source stop;
  stop.request_stop();
  int taken = 0;
  const auto loop = [&] {
    for (const auto& batch : endless.items(stop.get_token())) taken += batch.size() == 8;
  };
  EXPECT_EQ(thrown_by<StatusError>(loop), StatusError(Status::stopped).what());
  EXPECT_EQ(taken, 4);
}

// Lifetimes.

TEST_F(Input, TheLastStageKeepsTheWholePipeline) {
  const auto build = [&] {
    auto files = string_input_producer(collections, names(4), {.num_epochs = 1, .shuffle = false});
    auto read = per_thread_source([files] { return &files.queue(); },
                                  [](FifoQueue<std::string>* queue) { return queue->pop(); });
    auto pairs = batch(collections, read, {2});
    return batch(collections, transform_source(pairs, [](Strings two) { return two[0] + two[1]; }),
                 {2});
  };
  {
    const Batches<std::string> last = build();
    start();
    EXPECT_EQ(drain(last), (std::vector<Strings>{{"100101", "102103"}}));
    coordinator.join();
    EXPECT_EQ(stage_report(collections).stages.size(), 3U);
  }
  EXPECT_TRUE(describe_queue_runners(collections).empty());
}

TEST_F(Input, ASourceOutlivesTheItemsThatMayPointIntoIt) {
  auto table = std::make_shared<int>();
  const std::weak_ptr<int> witness = table;
  auto batches = batch(
      collections,
      transform_source(count(0, 1), [table = std::move(table)](int n) { return n + *table; }), {1});
  start();
  coordinator.join();
  EXPECT_FALSE(witness.expired());
  batches = batch(collections, count(0, 1), {1});
  EXPECT_TRUE(witness.expired());
}

TEST(InputLifetimes, CollectionsCoordinatorAndStagesMayGoInAnyOrder) {
  std::array order{0U, 1U, 2U, 3U};
  do {
    FifoQueue<int> idle(1);
    auto collections = std::make_shared<Collections>();
    auto coordinator = std::make_shared<Coordinator>();
    auto first = std::make_shared<Batches<int>>(
        batch(*collections, [&](const std::stop_token& token) { return idle.pop(token); }, {1}));
    auto last = std::make_shared<Batches<int>>(
        shuffle_batch(*collections, transform_source(*first, [](auto one) { return one[0]; }),
                      {.batch_size = 1, .num_threads = 2, .seed = 1}));
    start_queue_runners(*collections, *coordinator);
    await([&] { return idle.has_waiting_consumers(); });

    const std::weak_ptr<Coordinator> watched = coordinator;
    std::array<std::shared_ptr<void>, 4> owners{std::move(collections), std::move(coordinator),
                                                std::move(first), std::move(last)};
    for (const unsigned next : order) {
      owners[next].reset();
      EXPECT_TRUE(watched.expired() || !watched.lock()->should_stop());
    }
    EXPECT_FALSE(idle.has_waiting_consumers());
  } while (std::ranges::next_permutation(order).found);
}

// Statistics.

TEST_F(Input, ASlowConsumerShowsAsBlockedProducers) {
  auto batches = batch(collections, count(0, 100), {.batch_size = 2, .capacity = 4});
  start();
  await([&] { return batches.stats().producer_wait > 5ms; });  // A wait that is still under way.
  ASSERT_TRUE(batches.pop());

  const StageStats stats = batches.stats();
  EXPECT_EQ(stats.items, 2U);
  EXPECT_EQ(stats.capacity, 4U);
  EXPECT_EQ(stats.mean_fill, 1.0);
  EXPECT_EQ(stats.consumer_wait, 0ns);
  EXPECT_EQ(stage_report(collections).bottleneck(), std::nullopt);
}

TEST_F(Input, TheReportNamesTheSlowStage) {
  auto rows = string_input_producer(collections, names(3), {.name = "names"});
  const auto stall = [](std::vector<int>&, const std::stop_token& token) {
    return FifoQueue<int>(1).pop(token).status();
  };
  auto slow = batch(collections, stall, {.batch_size = 1, .name = "decode"});
  auto last = batch(collections, transform_source(slow, [](auto one) { return one[0]; }), {1});
  start();
  do {
    EXPECT_EQ(last.pop(5ms).status(), Status::timeout);
  } while (stage_report(collections).bottleneck() != 1);

  std::ostringstream text;
  text << stage_report(collections);
  EXPECT_TRUE(mentions(text.str(), "\nnames "));
  EXPECT_TRUE(mentions(text.str(), "bottleneck: decode\n"));
  EXPECT_GT(last.stats().consumer_wait, 0ns);
}

}  // namespace
}  // namespace sluice::test
