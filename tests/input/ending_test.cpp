// Pipelines that end early: what join() stops, what releases a source, and where an error goes.

#include <functional>
#include <latch>

#ifdef __GLIBC__
#include <pthread.h>
#endif

#include "input/fixture.hpp"

namespace sluice::test {
namespace {

class Ending : public Input {
 protected:
  InputProducer<std::string> rows(std::optional<std::size_t> epochs = std::nullopt) {
    return string_input_producer(collections, names(200),
                                 {.num_epochs = epochs, .shuffle = false, .capacity = 2});
  }

  /// Passes on `count` rows, and ends at the next.
  InputStage<std::string> first(int count, const InputStage<std::string>& source) {
    const auto until = [count](std::string row) mutable {
      return count-- > 0 ? std::move(row) : throw EndOfInput();
    };
    return parallel_map(collections, source, until, {.capacity = 1});
  }

  /// Joins while a thread that the coordinator does not know runs `reader`, after a pause in which
  /// a join that did not wait for it would stop the stages.
  void join_beside(const std::function<void()>& reader) {
    const std::jthread outsider([&] { std::this_thread::sleep_for(10ms), reader(); });
    coordinator.join();
  }
};

TEST_F(Ending, JoinStopsTheStagesThatFedOnlyOneThatEnded) {
  const auto endless = rows();
  const auto last = first(1, first(1 << 30, endless));
  start();
  coordinator.join(0s);
  EXPECT_EQ(endless.runner().describe().state, RunnerState::stopped);
  EXPECT_FALSE(coordinator.should_stop());
  EXPECT_EQ(drain(last), names(1));  // Its own end stays a clean one.
}

TEST_F(Ending, JoinStopsAProducerWhoseQueueASourceRead) {
  const auto one_row = per_thread_source([files = rows()] { return &files.queue(); },
                                         [](FifoQueue<std::string>* queue) -> std::optional<int> {
                                           return static_cast<void>(queue->pop()), std::nullopt;
                                         });
  EXPECT_EQ(run(batch(collections, one_row, {1, 2})), IntBatches{});
}

TEST_F(Ending, JoinStopsWhatItsOwnLoopOrASpawnedConsumerLeft) {
  const auto ours = rows();
  const auto theirs = rows();
  start();
  coordinator.spawn("consumer", [&] { EXPECT_TRUE(theirs.pop()); });
  for (const std::string& row : ours) {
    if (row == "105") break;
  }
  coordinator.join();
  EXPECT_EQ(ours.runner().describe().state, RunnerState::stopped);
  EXPECT_EQ(theirs.runner().describe().state, RunnerState::stopped);
}

TEST_F(Ending, AStageGoesOnForAnotherThatReadsIt) {
  const auto shared = rows(1);
  const auto early = first(0, shared);
  std::latch early_has_ended(1);
  const auto late = [&] { return early_has_ended.wait(), shared.pop(); };
  const auto rest = batch(collections, late, {1});
  start();
  EXPECT_EQ(drain(early), Strings{});
  join_beside([&] {
    early_has_ended.count_down();
    EXPECT_EQ(drain(rest).size(), 199U);
  });
}

TEST_F(Ending, AStageGoesOnForAReaderOutsideTheCoordinator) {
  using Rows = InputProducer<std::string>;
  for (const auto& begin_to_read : std::vector<std::function<void(const Rows&)>>{
           [](const Rows& shared) { EXPECT_TRUE(shared.pop()); },
           [](const Rows& shared) { EXPECT_TRUE(shared.queue().pop()); },
           [](const Rows& shared) { std::jthread([&] { EXPECT_NE(*shared.begin(), ""); }).join(); },
       }) {
    const Rows shared = rows(1);
    const auto early = first(0, shared);
    start();
    EXPECT_EQ(drain(early), Strings{});
    begin_to_read(shared);
    join_beside([&] { EXPECT_EQ(drain(shared).size(), 198U); });
  }
}

TEST_F(Ending, DestroyingAStageReleasesASourceThatWaitsForAnother) {
  FifoQueue<int> idle(1);
  const auto upstream = batch(collections, idle, {1});
  for (const bool repeatable : {false, true}) {
    const auto without_token = [&] { return upstream.pop(); };
    const auto downstream = batch(collections, without_token,
                                  {.batch_size = 1, .num_threads = 2, .repeatable = repeatable});
    const auto waited = upstream.stats().consumer_wait;
    start();
    await([&] { return upstream.stats().consumer_wait > waited; });
  }
  EXPECT_EQ(upstream.runner().describe().state, RunnerState::running);
}

TEST(LostErrors, AStagesErrorIsPrintedUnlessItReachedItsConsumer) {
  using Stage = Batches<int>;
  const auto printed = [](const std::function<void(const Stage&, Coordinator&)>& consume) {
    return stderr_of([&] {
      Collections collections;
      const auto source = batch(collections, transform_source(count(0, 9), failing_at(0)), {1});
      const auto last =
          batch(collections, transform_source(source, [](auto one) { return one[0]; }), {1});
      Coordinator coordinator;
      start_queue_runners(collections, coordinator);
      coordinator.wait_for_stop();
      consume(last, coordinator);
    });
  };
  const auto catching = [](const Stage& last, Coordinator&) { EXPECT_THROW(drain(last), Broken); };
  EXPECT_EQ(printed(catching), "");
  EXPECT_TRUE(mentions(printed([](const Stage&, Coordinator&) {}), "bad item"));
  EXPECT_TRUE(mentions(printed([](const Stage& last, Coordinator& coordinator) {
                         coordinator.spawn("lets it escape", [&] { drain(last); });
                       }),
                       "bad item"));
}

// Elsewhere pthread_exit() does not unwind the stack, or does so with another unwinder than C++'s.
#if defined(__GLIBC__) && defined(__GLIBCXX__)
TEST(ThreadEnd, ASourceOrTransformWhoseThreadExitsBreaksTheStream) {
  const auto exits_at_3 = [](int n) {
    if (n == 3) pthread_exit(nullptr);
    return n;
  };
  const auto source = [=, next = 0]() mutable { return std::optional(exits_at_3(next++ % 9)); };
  const auto expect_broken = [](const auto& stage) {
    stage.runner().start();
    EXPECT_THROW(drain(stage), StatusError);
    EXPECT_THROW(stage.runner().join(), StatusError);
  };
  Collections collections;
  expect_broken(batch(collections, source, {.batch_size = 2, .num_threads = 2}));
  expect_broken(shuffle_batch(collections, source, {.batch_size = 2, .num_threads = 2, .seed = 1}));
  expect_broken(parallel_map(collections, count(0, 9), exits_at_3, {.num_threads = 2}));
}
#endif

}  // namespace
}  // namespace sluice::test
