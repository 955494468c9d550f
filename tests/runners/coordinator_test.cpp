#include <latch>
#include <memory>

#include <sluice/collections.hpp>
#include <sluice/coordinator.hpp>
#include <sluice/fifo_queue.hpp>

#include "runners/helpers.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

std::string outcome_of_join(Coordinator& coordinator) {
  return thrown_by<std::exception>([&] { coordinator.join(); });
}

TEST(Coordinator, AStopShowsInTheFlagTheWaitAndTheToken) {
  Coordinator coordinator;
  FifoQueue<int> empty(1);
  coordinator.spawn("waits", [&] { EXPECT_TRUE(coordinator.wait_for_stop()); });
  coordinator.spawn("long",
                    [&] { EXPECT_TRUE(coordinator.wait_for_stop(std::chrono::hours::max())); });
  coordinator.spawn(
      "pops", [&] { EXPECT_EQ(empty.pop(coordinator.stop_token()).status(), Status::stopped); });
  EXPECT_FALSE(coordinator.should_stop());

  coordinator.request_stop();
  EXPECT_TRUE(coordinator.should_stop());
  EXPECT_TRUE(coordinator.wait_for_stop(0s));
  coordinator.join(std::chrono::nanoseconds::max());
}

TEST(Coordinator, ASpawnedLoopThatTakesTheTokenEndsWithTheStop) {
  FifoQueue<int> empty(1);
  Coordinator coordinator;
  coordinator.spawn("loops", [&](const std::stop_token& token) {
    for (const int item : empty.items(token)) ADD_FAILURE() << "popped " << item;
    ADD_FAILURE() << "a stop looked like the end";
  });
  coordinator.request_stop();
  EXPECT_NO_THROW(coordinator.join());
}

TEST(Coordinator, AWaitForStopEndsWithItsTimeOrItsToken) {
  const Coordinator coordinator;
  const auto before = std::chrono::steady_clock::now();
  for (const Wait& wait : {Wait(0s), Wait(-1s), Wait(before), Wait(5ms)}) {
    EXPECT_FALSE(coordinator.wait_for_stop(wait));
  }
  EXPECT_GE(std::chrono::steady_clock::now() - before, 5ms);
  const std::jthread waiter(
      [&](const std::stop_token& token) { EXPECT_FALSE(coordinator.wait_for_stop(token)); });
}

TEST(Coordinator, TheFirstErrorIsKeptEvenAfterAPlainStop) {
  Coordinator coordinator;
  coordinator.request_stop();
  coordinator.raise_requested_exception();
  coordinator.request_stop(broken("first"));
  coordinator.request_stop(broken("second"));

  EXPECT_EQ(thrown_by([&] { coordinator.raise_requested_exception(); }), "first");
  EXPECT_FALSE(coordinator.joined());
  EXPECT_EQ(outcome_of_join(coordinator), "first");
  EXPECT_TRUE(coordinator.joined());
  EXPECT_EQ(outcome_of_join(coordinator), "first");
}

TEST(Coordinator, GivenCleanStopTypesReplaceTheDefault) {
  const auto is_kept = [](ExceptionTypes clean, const auto& error) {
    Coordinator coordinator(clean);
    coordinator.request_stop(std::make_exception_ptr(error));
    EXPECT_TRUE(coordinator.should_stop());
    return coordinator.requested_exception() != nullptr;
  };
  EXPECT_FALSE(is_kept(ExceptionTypes::end_of_input(), EndOfInput()));
  EXPECT_FALSE(is_kept(ExceptionTypes::end_of_input(), StatusError(Status::closed)));
  EXPECT_TRUE(is_kept(ExceptionTypes::end_of_input(), StatusError(Status::cancelled)));
  EXPECT_FALSE(is_kept(ExceptionTypes::of<int, std::logic_error>(), std::out_of_range("subclass")));
  EXPECT_TRUE(is_kept(ExceptionTypes::of<int, std::logic_error>(), EndOfInput()));
  EXPECT_TRUE(is_kept(ExceptionTypes::of<>(), EndOfInput()));
}

TEST(Coordinator, ACancellationThatTheStopCausedIsNoError) {
  Coordinator coordinator;
  coordinator.request_stop();
  coordinator.stop_on_exception([] { throw StatusError(Status::cancelled); });
  EXPECT_EQ(coordinator.requested_exception(), nullptr);
}

TEST(Coordinator, StopOnExceptionStopsOnlyIfItsBodyThrows) {
  Coordinator coordinator;
  coordinator.stop_on_exception([] {});
  EXPECT_FALSE(coordinator.should_stop());
  coordinator.stop_on_exception([] { throw 7; });
  EXPECT_TRUE(coordinator.should_stop());
  EXPECT_THROW(coordinator.join(), int);
}

TEST(Coordinator, AnErrorAfterTheJoinIsThrownBack) {
  Coordinator coordinator;
  coordinator.join();
  coordinator.request_stop();
  coordinator.request_stop(std::make_exception_ptr(EndOfInput()));
  EXPECT_EQ(thrown_by([&] { coordinator.request_stop(broken("late")); }), "late");
}

TEST(Coordinator, AnErrorThatEndsTheJoinIsNotAlsoThrownBack) {
  Coordinator coordinator;
  coordinator.spawn("waits", [&] { coordinator.wait_for_stop(); });
  // Holds the requester inside request_stop() until the join is over.
  const std::stop_callback hold(coordinator.stop_token(),
                                [&] { await([&] { return coordinator.joined(); }); });
  const std::jthread outsider([&] { EXPECT_NO_THROW(coordinator.request_stop(broken("once"))); });
  EXPECT_EQ(outcome_of_join(coordinator), "once");
}

TEST(Coordinator, AThreadsExceptionStopsTheOthers) {
  Coordinator coordinator;
  coordinator.spawn("waits", [&] { coordinator.wait_for_stop(); });
  coordinator.spawn("throws",
                    [what = std::make_unique<std::string>("oops")] { throw Broken(*what); });
  EXPECT_EQ(outcome_of_join(coordinator), "oops");
}

TEST(Coordinator, JoinRequestsNoStopAndItsGraceWaitsForOne) {
  Coordinator coordinator;
  int steps = 0;
  coordinator.register_thread(std::thread());
  coordinator.register_thread(std::thread([&] {
    std::this_thread::sleep_for(10ms);
    ++steps;
    coordinator.spawn("added during the join", [&] { ++steps; });
  }));
  coordinator.join(0s);
  EXPECT_EQ(steps, 2);
  EXPECT_FALSE(coordinator.should_stop());
}

TEST(Coordinator, StragglersAreNamedAndNeverDetached) {
  std::latch release(1);
  int spawned_ended = 0;
  int registered_ended = 0;
  {
    Coordinator coordinator;
    coordinator.spawn("spawned", [&] { release.wait(), ++spawned_ended; });
    coordinator.register_thread(std::thread([&] { release.wait(), ++registered_ended; }),
                                "adopted");
    coordinator.request_stop();
    try {
      coordinator.join(1ms);
      ADD_FAILURE() << "no straggler was reported";
    } catch (const StragglerError& error) {
      EXPECT_EQ(error.names(), (Strings{"spawned", "adopted"}));
      EXPECT_TRUE(mentions(error.what(), "'spawned', 'adopted'"));
    }
    EXPECT_TRUE(coordinator.joined());
    coordinator.join(1ms, Stragglers::ignore);
    EXPECT_THROW(coordinator.clear_stop(), std::logic_error);

    coordinator.request_stop(broken("outranks them"));
    EXPECT_EQ(thrown_by([&] { coordinator.join(0s); }), "outranks them");
    release.count_down();
  }
  EXPECT_EQ(spawned_ended + registered_ended, 2);
}

TEST(Coordinator, TheDestructorStopsAndJoins) {
  bool ended = false;
  {
    Coordinator coordinator;
    coordinator.spawn("waits", [&] { ended = coordinator.wait_for_stop(); });
  }
  EXPECT_TRUE(ended);
}

TEST(Coordinator, JoiningFromItsOwnThreadIsAnErrorNotAHang) {
  Coordinator coordinator;
  coordinator.spawn("joins", [&] { coordinator.join(); });
  EXPECT_TRUE(mentions(outcome_of_join(coordinator), "its own threads"));
}

TEST(Coordinator, ClearStopStartsAfresh) {
  Coordinator coordinator;
  const std::stop_token old = coordinator.stop_token();
  coordinator.request_stop(broken("old"));
  EXPECT_EQ(outcome_of_join(coordinator), "old");

  coordinator.clear_stop();
  EXPECT_FALSE(coordinator.should_stop() || coordinator.joined());
  EXPECT_TRUE(old.stop_requested());
  EXPECT_FALSE(coordinator.stop_token().stop_requested());
  coordinator.request_stop(broken("new"));
  EXPECT_TRUE(coordinator.stop_token().stop_requested());
  EXPECT_EQ(outcome_of_join(coordinator), "new");
}

TEST(Collections, ListsKeepTheirOrderAndGetIsASnapshot) {
  Collections collections;
  collections.add("weights", 1);
  collections.add("weights", 2);
  collections.add("losses", 0.5);
  const std::vector<int> before = collections.get<int>("weights");
  EXPECT_EQ(collections.update<int>("weights", [](auto& all) { return all[0] += 10; }), 11);

  EXPECT_EQ(before, (std::vector{1, 2}));
  EXPECT_EQ(collections.get<int>("weights"), (std::vector{11, 2}));
  EXPECT_TRUE(collections.get<int>("absent").empty());
  EXPECT_EQ(collections.names(), (Strings{"losses", "weights"}));
}

TEST(Collections, TheWrongTypeIsAnErrorThatNamesTheCollection) {
  Collections collections;
  collections.add("losses", 0.5);
  EXPECT_EQ(thrown_by<CollectionTypeError>([&] { return collections.get<int>("losses"); }),
            "sluice: collection 'losses' holds double, not int");
  EXPECT_THROW(collections.add("losses", 1), CollectionTypeError);
  EXPECT_EQ(collections.get<double>("losses"), std::vector{0.5});

  collections.clear("losses");
  collections.clear("absent");
  EXPECT_TRUE(collections.names().empty());
  collections.add("losses", std::make_unique<int>(3));
  EXPECT_EQ(collections.update<std::unique_ptr<int>>("losses", [](auto& all) { return *all[0]; }),
            3);
}

TEST(Collections, ReentryIsAnErrorButAClearedValueMayUseThem) {
  Collections collections;
  EXPECT_THROW(collections.update<int>("a", [&](auto&) { collections.add("b", 1); }),
               std::logic_error);
  collections.add("hooks", std::shared_ptr<void>(nullptr, [&](void*) { collections.add("b", 1); }));
  collections.clear("hooks");
  EXPECT_EQ(collections.get<int>("b"), std::vector{1});
}

TEST(Coordinator, ItsDestructorPrintsAnErrorThatNobodyWasGiven) {
  const auto printed = [](void look(Coordinator&)) {
    return stderr_of([&] {
      Coordinator coordinator;
      coordinator.spawn("writer", [] { throw Broken("disk full"); });
      coordinator.wait_for_stop();
      static_cast<void>(thrown_by([&] { look(coordinator); }));
    });
  };
  EXPECT_TRUE(mentions(printed([](Coordinator&) {}), "disk full"));
  EXPECT_EQ(printed([](Coordinator& coordinator) { coordinator.join(); }), "");
  EXPECT_EQ(printed([](Coordinator& coordinator) { coordinator.raise_requested_exception(); }), "");
  EXPECT_EQ(stderr_of([] { Coordinator().spawn("ends", [] { throw EndOfInput(); }); }), "");
}

}  // namespace
}  // namespace sluice::test
