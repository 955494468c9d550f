#include <array>
#include <atomic>
#include <latch>
#include <memory>
#include <sstream>
#include <system_error>

#ifdef __GLIBC__
#include <pthread.h>
#endif

#include <sluice/fifo_queue.hpp>
#include <sluice/runner_collection.hpp>

#include "runners/helpers.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using Queue = FifoQueue<int>;

/// Pushes `first` to `end - 1`.
auto count_into(Queue& queue, int first, int end) {
  return [&queue, next = first, end]() mutable {
    return next < end ? queue.push(next++) : Status::closed;
  };
}

auto fail_at(Queue& queue, int bad) {
  return [&queue, next = 0, bad]() mutable {
    return next == bad ? throw Broken("bad item") : queue.push(next++);
  };
}

auto forever_into(Queue& queue) {
  return [&queue] { return queue.push(0); };
}

/// Records what is done to it, and is no more than a ClosableQueue.
struct ForeignQueue {
  void close() { ++closes; }
  void cancel(const std::exception_ptr& /*cause*/) { ++cancels; }
  bool is_closed() const { return closes + cancels != 0; }
  bool is_cancelled() const { return cancels != 0; }
  std::exception_ptr cause() const { return nullptr; }

  std::atomic<int> closes = 0;
  std::atomic<int> cancels = 0;
};

#ifdef __GLIBC__
/// While it lives, new threads ask for a stack that no machine has.
class NoNewThreads {
 public:
  NoNewThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, ~std::size_t{0} / 16 * 15);
    pthread_setattr_default_np(&huge);
    pthread_attr_destroy(&huge);
  }
  ~NoNewThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};
#endif

TEST(QueueRunner, JoinReturnsByItselfAfterTheDataEnds) {
  Queue queue(2);
  Coordinator coordinator;
  QueueRunner runner(queue, count_into(queue, 0, 100));
  runner.start(coordinator);
  EXPECT_EQ(drain(runner.queue()), numbers(100));
  coordinator.join();
  EXPECT_FALSE(coordinator.should_stop());
  EXPECT_TRUE(runner.exceptions_raised().empty());
}

TEST(QueueRunner, EveryWayOfSayingNoMoreInputClosesTheQueue) {
  Queue ended(1);
  ended.close();
  Queue queue(1);
  QueueRunner runner(queue,
                     {
                         [] { return false; },
                         [] { throw EndOfInput(); },
                         [&] { return queue.push(ended.pop().value()); },
                         [&] { return ended.push_many(numbers(1)); },
                         [&](const std::stop_token& token) { return ended.pop(token).status(); },
                         [left = std::make_unique<int>(3)] {
                           return --*left > 0 ? Status::timeout : Status::closed;
                         },
                     });
  runner.start();
  EXPECT_EQ(queue.pop().status(), Status::closed);
  runner.join();
}

TEST(QueueRunner, GivenEndOfInputTypesReplaceTheDefault) {
  const auto end_after = [](auto error) {
    Queue queue(1);
    QueueRunner runner(queue, [&] { throw error; }, {.end_of_input = ExceptionTypes::of<Broken>()});
    runner.start();
    const Status end = queue.pop().status();
    return std::pair(end, thrown_by<EndOfInput>([&] { runner.join(); }) == error.what());
  };
  EXPECT_EQ(end_after(Broken("the end")), std::pair(Status::closed, false));
  EXPECT_EQ(end_after(EndOfInput()),
            std::pair(Status::cancelled, true));  // An error like any other.
}

TEST(QueueRunner, AnErrorIsNotMasked) {
  Queue queue(2);
  Coordinator coordinator;
  QueueRunner runner(queue, fail_at(queue, 5));
  runner.start(coordinator);

  std::vector<int> got;
  EXPECT_EQ(thrown_by([&] {
              for (const int item : queue) got.push_back(item);
            }),
            "bad item");
  EXPECT_EQ(got, numbers(5));
  EXPECT_EQ(thrown_by([&] { coordinator.join(); }), "bad item");
  EXPECT_EQ(runner.describe().state, RunnerState::failed);
}

TEST(QueueRunner, WithoutACoordinatorAnErrorStopsTheRunner) {
  Queue queue(2);
  Queue unfed(1);
  QueueRunner runner(queue,
                     {fail_at(queue, 0), forever_into(queue),
                      [&](const std::stop_token& token) { return unfed.pop(token).status(); }});
  runner.start();
  EXPECT_EQ(thrown_by([&] { runner.join(); }), "bad item");
  EXPECT_EQ(runner.exceptions_raised(), std::vector{queue.cause()});
}

TEST(QueueRunner, AnEarlyRunnerDoesNotCloseTheQueueUnderALateOne) {
  Queue queue(4);
  QueueRunner early(queue, count_into(queue, 0, 2));
  QueueRunner late(queue, count_into(queue, 2, 1002));
  early.start();
  early.join();
  EXPECT_FALSE(queue.is_closed());
  late.start();
  EXPECT_EQ(drain(queue), numbers(1002));
}

TEST(QueueRunner, AnyClosableQueueIsClosedOnceByItsLastProducer) {
  ForeignQueue queue;
  const auto nothing = [] { return false; };
  QueueRunner late(queue, EnqueueOps::copies(3, nothing));
  {
    QueueRunner early(queue, EnqueueOps::copies(3, nothing));
    early.start();
    early.join();
  }
  EXPECT_FALSE(queue.is_closed());
  late.start();
  late.join();
  EXPECT_EQ(queue.closes, 1);
  EXPECT_EQ(queue.cancels, 0);
}

/// Runs a runner of `first` to its end, then one of `second`. Says whether the former closed.
bool is_closed_without_waiting_for(auto& second, auto& first) {
  QueueRunner early(first, [] { return false; });
  QueueRunner late(second, [] { return false; });
  early.start();
  early.join();
  const bool closed = first.is_closed();
  late.start();
  late.join();
  EXPECT_TRUE(first.is_closed() && second.is_closed());
  return closed;
}

struct Label {
  virtual ~Label() = default;
};

template <class Base>
struct Labelled : Label, Base {
  using Base::Base;
  void close() { Base::close(); }
};

struct Interface : ForeignQueue {
  virtual ~Interface() = default;
  virtual std::exception_ptr cause() const = 0;
};

struct Implementation : Label, Interface {
  std::exception_ptr cause() const override { return nullptr; }
};

/// Stands for `*target`, and begins with another queue.
struct Forwarder {
  void close() const { target->close(); }
  void cancel(const std::exception_ptr& cause) const { target->cancel(cause); }
  bool is_closed() const { return target->is_closed(); }
  bool is_cancelled() const { return target->is_cancelled(); }
  std::exception_ptr cause() const { return target->cause(); }

  ForeignQueue first_member{};
  ForeignQueue* target = nullptr;
};

struct Handle : Forwarder {
  QueueIdentity identity() const { return QueueIdentity::of(*target); }
};

TEST(QueueRunner, AQueueSeenThroughTwoTypesIsOneQueue) {
  Labelled<Queue> ours(1);
  EXPECT_FALSE(is_closed_without_waiting_for(ours, static_cast<Queue&>(ours)));
  Labelled<ForeignQueue> foreign;
  EXPECT_FALSE(is_closed_without_waiting_for(foreign, static_cast<ForeignQueue&>(foreign)));
  Implementation overriding;
  EXPECT_FALSE(is_closed_without_waiting_for(overriding, static_cast<Interface&>(overriding)));
  ForeignQueue target;
  Handle handle{{.target = &target}};
  EXPECT_FALSE(is_closed_without_waiting_for(handle, target));
}

TEST(QueueRunner, TwoQueuesAtOneAddressAreTwoQueues) {
  ForeignQueue target;
  Forwarder outer{.target = &target};
  EXPECT_TRUE(is_closed_without_waiting_for(outer, outer.first_member));
}

TEST(QueueRunner, MisuseIsRefusedWithTheCause) {
  Queue queue(1);
  const auto refusal = [&](EnqueueOps ops, const RunnerOptions& options = {}) {
    return thrown_by<std::logic_error>([&] { return QueueRunner(queue, std::move(ops), options); });
  };
  EXPECT_TRUE(mentions(refusal({}), "no enqueue operation"));
  EXPECT_TRUE(mentions(refusal(forever_into(queue), {.start_within = 0ms}), "start_within"));
  queue.close();
  EXPECT_TRUE(mentions(refusal(forever_into(queue)), "already closed"));
}

TEST(QueueRunner, AStopReleasesThreadsWaitingOnFullAndOnEmpty) {
  Queue full(1);
  Queue empty(1);
  Coordinator coordinator;
  QueueRunner first(full, forever_into(full));
  QueueRunner second(empty, [&] { return empty.push(empty.pop().value()); });
  first.start(coordinator);
  second.start(coordinator);
  await([&] { return full.size() == 1 && empty.has_waiting_consumers(); });

  coordinator.request_stop();
  coordinator.join();
  EXPECT_EQ(empty.pop().status(), Status::cancelled);
  EXPECT_EQ(empty.cause(), nullptr);
  EXPECT_EQ(second.describe().state, RunnerState::stopped);
}

TEST(QueueRunner, StartingAfterTheStopRunsNothing) {
  Queue queue(1);
  Coordinator coordinator;
  coordinator.request_stop(broken("earlier"));
  QueueRunner runner(queue, forever_into(queue));
  runner.start(coordinator);
  runner.join();
  EXPECT_EQ(queue.size(), 0U);
  EXPECT_EQ(thrown_by([&] { return drain(queue); }), "earlier");
}

TEST(QueueRunner, CancellingTheLastQueueStopsThePipelineWhateverTheOperationReturns) {
  for (const std::size_t form : {0U, 1U, 2U}) {
    Queue in(1);
    Queue out(1);
    const auto relay = [&] { return out.push(in.pop().value()); };
    std::array<EnqueueOps, 3> forms{relay, [&] { return relay() == Status::ok; },
                                    [&] { static_cast<void>(relay()); }};
    Coordinator coordinator;
    QueueRunner first(in, forever_into(in));
    QueueRunner second(out, std::move(forms[form]));
    first.start(coordinator);
    second.start(coordinator);
    await([&] { return out.size() == 1; });
    out.cancel(broken("the consumer's"));
    EXPECT_EQ(thrown_by([&] { coordinator.join(); }), "the consumer's");
  }
}

TEST(QueueRunner, AQueueThatSomebodyElseClosesFinishesItsRunner) {
  Queue queue(1);
  Coordinator coordinator;
  QueueRunner runner(queue, [&] { static_cast<void>(queue.push(0)); });
  runner.start(coordinator);
  EXPECT_TRUE(queue.pop());
  queue.close();
  EXPECT_LE(drain(queue).size(), 2U);  // One stored, and one whose push was waiting.
  coordinator.join();
  EXPECT_FALSE(coordinator.should_stop());
  EXPECT_EQ(runner.describe().state, RunnerState::finished);
}

TEST(QueueRunner, AnInputThatSomebodyElseCancelledIsAnError) {
  Queue in(1);
  Queue out(1);
  in.cancel(broken("elsewhere"));
  Coordinator coordinator;
  QueueRunner runner(out, [&] { return out.push(in.pop().value()); });
  runner.start(coordinator);
  EXPECT_THROW(coordinator.join(), StatusError);
  EXPECT_EQ(runner.exceptions_raised(), std::vector{out.cause()});
}

TEST(QueueRunner, DestroyingOneOfAQueuesRunnersStopsTheOtherButNotTheCoordinator) {
  Queue queue(1);
  Coordinator coordinator;
  QueueRunner staying(queue, forever_into(queue));
  {
    QueueRunner leaving(queue, forever_into(queue));
    staying.start(coordinator);
    leaving.start(coordinator);
  }
  coordinator.join();
  EXPECT_FALSE(coordinator.should_stop());
  EXPECT_EQ(staying.describe().state, RunnerState::stopped);
}

TEST(QueueRunner, ItAndItsCoordinatorMayGoInEitherOrder) {
  for (const bool coordinator_first : {false, true}) {
    Queue queue(1);
    const auto witness = std::make_shared<int>();
    auto coordinator = std::make_unique<Coordinator>();
    auto runner = std::make_unique<QueueRunner<Queue>>(
        queue, [&queue, witness] { return queue.push(*witness); });
    runner->start(*coordinator);
    coordinator_first ? coordinator.reset() : runner.reset();
    EXPECT_EQ(witness.use_count(), 1);
    EXPECT_EQ(queue.try_push(1), Status::cancelled);
    EXPECT_TRUE(coordinator_first || !coordinator->should_stop());
  }
}

TEST(QueueRunner, ItsDestructionReleasesAnOperationThatPassedItsToken) {
  Queue idle(1);
  Queue out(1);
  Coordinator coordinator;
  {
    QueueRunner relay(out, [&](const std::stop_token& token) { return idle.pop(token).status(); });
    relay.start(coordinator);
    await([&] { return idle.has_waiting_consumers(); });
  }
  EXPECT_FALSE(idle.is_closed() || coordinator.should_stop());
}

TEST(QueueRunner, AStuckOperationIsNamedAsAStraggler) {
  Queue queue(1);
  std::latch inside(1);
  std::latch release(1);
  Coordinator coordinator;
  QueueRunner runner(queue, [&] { inside.count_down(), release.wait(); }, {.name = "reader"});
  runner.start(coordinator);
  inside.wait();
  coordinator.request_stop();
  EXPECT_TRUE(mentions(thrown_by<StragglerError>([&] { coordinator.join(1ms); }), "'reader/0'"));
  release.count_down();
}

TEST(QueueRunner, ItDescribesItself) {
  Queue queue(1);
  QueueRunner runner(queue, EnqueueOps::copies(2, count_into(queue, 0, 2)), {.queue_name = "ids"});
  EXPECT_EQ(runner.name(), "ids");
  EXPECT_EQ(runner.describe(), (RunnerDescription{"ids", "ids", 2, RunnerState::not_started}));
  runner.start();
  EXPECT_EQ(runner.describe().state, RunnerState::running);
  EXPECT_EQ(drain(queue).size(), 4U);
  std::ostringstream text;
  text << runner.describe();
  EXPECT_EQ(text.str(), "runner 'ids' of queue 'ids': 2 operations, finished");
}

TEST(QueueRunner, WaitingForOneThatWasNeverStartedIsAClearError) {
  Queue queue(1);
  QueueRunner runner(queue, forever_into(queue), {.name = "forgotten", .start_within = 5ms});
  const std::string error = thrown_by<std::logic_error>([&] { return drain(queue); });
  EXPECT_TRUE(mentions(error, "runner 'forgotten' of queue 'queue' has not been started"));
  EXPECT_EQ(thrown_by<std::logic_error>([&] { runner.start(); }), error);
}

TEST(QueueRunner, ByDefaultASlowStartIsOneLineAndBreaksNothing) {
  struct AlwaysAwaited : Queue {
    using FifoQueue::FifoQueue;
    bool has_waiting_consumers() { return ++looks, true; }
    std::atomic<int> looks = 0;
  };
  const std::string printed = stderr_of([] {
    AlwaysAwaited queue(1);
    QueueRunner runner(queue, count_into(queue, 0, 3), {.name = "slow"});
    await([&] { return queue.looks == 2; });
    runner.start();
    EXPECT_EQ(drain(queue), numbers(3));
  });
  EXPECT_TRUE(mentions(printed, "runner 'slow' of queue 'queue' has not been started"));
  EXPECT_EQ(std::ranges::count(printed, '\n'), 1);
}

TEST(QueueRunner, AnErrorThatNobodyWasGivenIsPrintedOnce) {
  const auto printed = [](bool with_coordinator, bool joins) {
    return stderr_of([&] {
      Queue queue(1);
      QueueRunner runner(queue, EnqueueOps::copies(2, fail_at(queue, 0)));
      Coordinator coordinator;
      with_coordinator ? runner.start(coordinator) : runner.start();
      await([&] { return queue.is_cancelled(); });
      if (joins) static_cast<void>(thrown_by([&] { runner.join(); }));
    });
  };
  for (const bool with_coordinator : {false, true}) {
    EXPECT_EQ(printed(with_coordinator, false),
              "sluice: a thread failed, and no join() reported it: bad item\n");
    EXPECT_EQ(printed(with_coordinator, true), "");
  }
}

TEST(QueueRunner, ASlowSetUpIsNoErrorWhileNobodyWaits) {
  Queue queue(1);
  QueueRunner runner(queue, count_into(queue, 0, 3), {.start_within = 1ms});
  std::this_thread::sleep_for(20ms);
  runner.start();
  EXPECT_EQ(drain(queue), numbers(3));
}

TEST(QueueRunner, AQueueThatCannotTellIfAnyoneWaitsGetsAWarning) {
  std::string warning;
  while (warning.empty()) {  // Until the watch gets to run in time.
    testing::internal::CaptureStderr();
    {
      ForeignQueue unused;
      const QueueRunner runner(unused, [] { return false; }, {.start_within = 1ms});
      std::this_thread::sleep_for(20ms);
      EXPECT_FALSE(unused.is_closed());
    }
    warning = testing::internal::GetCapturedStderr();
  }
  EXPECT_TRUE(mentions(warning, "has not been started"));
}

TEST(RunnerCollection, ARunnerAddedOrStartedTwiceRunsOnce) {
  Collections collections;
  Coordinator coordinator;
  start_queue_runners(collections, coordinator);

  Queue queue(4);
  QueueRunner runner(queue, count_into(queue, 0, 10));
  add_queue_runner(collections, runner);
  add_queue_runner(collections, runner);
  EXPECT_EQ(describe_queue_runners(collections).size(), 1U);
  start_queue_runners(collections, coordinator);
  start_queue_runners(collections, coordinator);
  EXPECT_EQ(drain(queue), numbers(10));
}

TEST(RunnerCollection, WithoutACoordinatorAnErrorStopsItsOwnRunnerAlone) {
  Collections collections;
  Queue bad(1);
  Queue good(1);
  QueueRunner failing(bad, fail_at(bad, 0));
  QueueRunner working(good, count_into(good, 0, 10));
  add_queue_runner(collections, failing);
  add_queue_runner(collections, working);
  start_queue_runners(collections);
  EXPECT_EQ(thrown_by([&] { failing.join(); }), "bad item");
  EXPECT_EQ(drain(good), numbers(10));
}

TEST(RunnerCollection, OnlyLivingRunnersOfTheNamedCollectionStart) {
  Collections collections;
  Coordinator coordinator;
  Queue train(1);
  Queue test(1);
  QueueRunner training(train, forever_into(train));
  QueueRunner testing(test, forever_into(test));
  add_queue_runner(collections, training);
  add_queue_runner(collections, testing, "test");
  {
    Queue gone(1);
    QueueRunner short_lived(gone, forever_into(gone));
    add_queue_runner(collections, short_lived, "test");
  }
  start_queue_runners(collections, coordinator, "test");
  EXPECT_EQ(describe_queue_runners(collections, "test"), std::vector{testing.describe()});
  EXPECT_EQ(testing.describe().state, RunnerState::running);
  EXPECT_EQ(training.describe().state, RunnerState::not_started);
}

#ifdef __GLIBC__
TEST(RunnerCollection, IfAThreadCannotStartTheRunningOnesAreStoppedAndJoined) {
  Collections collections;
  Coordinator coordinator;
  Queue in(1);
  Queue out(1);
  const auto witness = std::make_shared<int>();
  QueueRunner running(out, [&, witness] { return out.push(in.pop().value()); });
  QueueRunner unlucky(in, forever_into(in), {.start_within = std::nullopt});
  add_queue_runner(collections, running);
  add_queue_runner(collections, unlucky);
  running.start(coordinator);
  std::thread outsider([] {});
  {
    const NoNewThreads no_new_threads;
    EXPECT_THROW(start_queue_runners(collections, coordinator), std::system_error);
    EXPECT_THROW(coordinator.register_thread(std::move(outsider)), std::system_error);
  }
  outsider.join();  // NOLINT(bugprone-use-after-move): a refused thread is still ours
  EXPECT_EQ(witness.use_count(), 1);
  EXPECT_THROW(drain(out), std::system_error);
  EXPECT_THROW(coordinator.join(), std::system_error);
}
#endif

}  // namespace
}  // namespace sluice::test
