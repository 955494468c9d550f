// Most cases are a pair: a history that is right, and a near twin that must be rejected.

#include "support/linearizability.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

namespace sluice::test {
namespace {

using enum Status;

constexpr Spec kOne{.capacity = 1};
constexpr Spec kTwo{.capacity = 2};
constexpr Spec kRoomy{.capacity = 16};
constexpr Spec kBag{.capacity = 3, .order = Order::any, .floor = 1};

Call pushed(int value) { return {Op::push, ok, {value}}; }
Call popped(int value) { return {Op::pop, ok, {value}}; }
Call cancel(int cause = 0) { return {.op = Op::cancel, .cause = cause}; }
Call cause_is(int cause) { return {.op = Op::cause, .cause = cause}; }
Call close() { return {Op::close}; }

/// The calls one after another, at times 10, 20, 30 ...
History in_turn(History calls) {
  std::uint64_t time = 0;
  for (Call& call : calls) call.begin = call.end = time += 10;
  return calls;
}

/// Adds a call that spans the others from `begin` to `end`.
History with(History history, Call call, std::uint64_t begin = 0, std::uint64_t end = 1000) {
  call.begin = begin;
  call.end = end;
  history.push_back(std::move(call));
  return history;
}

void accepts(const Spec& spec, const History& history) {
  EXPECT_TRUE(is_linearizable(spec, history)) << describe(history);
}
void rejects(const Spec& spec, const History& history) {
  EXPECT_FALSE(is_linearizable(spec, history)) << describe(history);
}

TEST(Linearizability, RejectsLostDoubledAndInventedElements) {
  accepts(kTwo, in_turn({pushed(1), popped(1), {Op::try_pop, empty}}));
  rejects(kTwo, in_turn({pushed(1), {Op::try_pop, empty}}));
  rejects(kTwo, in_turn({pushed(1), popped(1), popped(1)}));
  rejects(kTwo, in_turn({pushed(1), popped(2)}));
  rejects(kTwo, in_turn({popped(1), pushed(1)}));
}

TEST(Linearizability, OnlyOverlappingCallsMayChangePlaces) {
  accepts(kTwo, with(in_turn({pushed(2), popped(2), popped(1)}), pushed(1), 0, 10));
  rejects(kTwo, with(in_turn({pushed(2), popped(2), popped(1)}), pushed(1), 0, 9));
  accepts(kTwo, with(in_turn({pushed(1), pushed(2), popped(2)}), popped(1), 30, 40));
  rejects(kTwo, with(in_turn({pushed(1), pushed(2), popped(2)}), popped(1), 31, 40));
}

TEST(Linearizability, RejectsEmptyBehindAStalledPush) {
  accepts(kTwo, with(in_turn({{Op::try_pop, empty}, pushed(7)}), pushed(1)));
  rejects(kTwo, with(in_turn({pushed(7), {Op::try_pop, empty}}), pushed(1)));
}

TEST(Linearizability, RejectsEmptyOnAQueueThatNeverWas) {
  accepts(kTwo, with(in_turn({pushed(1), popped(1), pushed(2)}), {Op::try_pop, empty}, 11));
  rejects(kTwo, with(in_turn({pushed(1), pushed(2), popped(1)}), {Op::try_pop, empty}, 11));
}

TEST(Linearizability, CapacityIsExact) {
  accepts(kOne, in_turn({pushed(1), {Op::try_push, full}, {Op::push, timeout}}));
  rejects(kOne, in_turn({pushed(1), pushed(2)}));
  rejects(kTwo, in_turn({pushed(1), {Op::try_push, full}}));
  rejects(kTwo, in_turn({pushed(1), {Op::push, stopped}}));
}

TEST(Linearizability, ABatchSettlesOnlyForAllThatThereWas) {
  accepts(kOne, in_turn({{Op::try_push_many, ok, {1}, 2}, {Op::try_push_many, full, {}, 2}}));
  rejects(kTwo, in_turn({{Op::try_push_many, ok, {1}, 2}}));
  rejects(kOne, in_turn({{Op::try_push_many, full, {1}, 2}}));
  accepts(kTwo, in_turn({pushed(1), {Op::pop_some, ok, {1}, 2}, {Op::pop_some, timeout, {}, 2}}));
  rejects(kTwo, in_turn({pushed(1), pushed(2), {Op::pop_some, ok, {1}, 2}}));
  rejects(kTwo, in_turn({{Op::pop_some, empty, {}, 2}}));
}

TEST(Linearizability, AnOverwriteDropsOnlyTheOldestOfAFullAndOpenQueue) {
  const Call drops_1{.op = Op::push_overwrite, .values = {3}, .dropped = {1}};
  accepts(kTwo, in_turn({pushed(1), pushed(2), drops_1, popped(2)}));
  rejects(kTwo, in_turn({pushed(1), pushed(2), drops_1, popped(1)}));
  rejects(kTwo, in_turn({pushed(2), pushed(1), drops_1}));
  rejects(kTwo, in_turn({pushed(1), drops_1}));
  const Call refused{.op = Op::push_overwrite, .status = closed, .dropped = {1}};
  rejects(kOne, with(in_turn({pushed(1), close()}), refused));
  rejects(kOne, in_turn({pushed(1), close(), refused}));
  accepts(kOne, with(in_turn({{Op::push_overwrite, full}}), pushed(1)));
  rejects(kOne, in_turn({pushed(1), {Op::push_overwrite, full}}));
}

TEST(Linearizability, AnOverwriteOfAFullQueueMustDrop) {
  accepts(kTwo, in_turn({pushed(1), {Op::push_overwrite, ok, {2}}}));
  rejects(kOne, in_turn({pushed(1), {Op::push_overwrite, ok, {2}}}));
  rejects(kTwo, in_turn({pushed(1),
                         pushed(2),
                         {.op = Op::push_overwrite, .values = {3}, .dropped = {1, 2}}}));
}

TEST(Linearizability, AReservationNeedsRoomOnlyWhenItIsMadeAndOutlastsAClose) {
  const Call reserved{Op::try_reserve, ok, {2}};
  const History overfilled = in_turn({pushed(1), close(), popped(1), popped(2)});
  accepts(kOne, with(overfilled, reserved, 0, 25));
  rejects(kOne, with(overfilled, reserved, 11, 25));
  rejects(kOne, with(overfilled, {Op::try_push, ok, {2}}, 0, 25));
  rejects(kTwo, with(overfilled, reserved, 21, 25));
  rejects(kOne, with(in_turn({cancel(), {Op::pop, cancelled}}), reserved));
}

TEST(Linearizability, AClearLeavesOnlyWhatCameAfterItBegan) {
  const auto cleared = [](std::vector<int> values) {
    return Call{Op::clear, ok, std::move(values), 99};
  };
  accepts(kBag, in_turn({pushed(1), pushed(2), cleared({1, 2}), cleared({})}));
  rejects(kBag, in_turn({pushed(1), pushed(2), cleared({1})}));
  accepts(kTwo, with(in_turn({pushed(1), pushed(2), popped(2)}), cleared({1}), 11, 25));
  rejects(kTwo, with(in_turn({pushed(1), pushed(2), popped(2)}), cleared({1}), 21, 25));
}

TEST(Linearizability, ASingleProducerMayMissOnlyThePopsThatOverlapIt) {
  constexpr Spec kSingle{.capacity = 2, .sharing = Sharing::one_each_side};
  const History emptied = in_turn({pushed(1), popped(1), {Op::try_pop, empty}});
  const Call cut_short{Op::try_push_many, ok, {2}, 2};
  accepts(kSingle, with(emptied, cut_short, 20));
  rejects(kSingle, with(emptied, cut_short, 21));
  rejects(kTwo, with(emptied, cut_short, 20));
}

TEST(Linearizability, PushesInFlightCountTowardsFull) {
  const History full_yet_empty = in_turn({{Op::try_push, full}, {Op::try_pop, empty}});
  accepts(kOne, with(full_yet_empty, pushed(1)));
  rejects(kOne, with(full_yet_empty, pushed(1), 11));
  rejects(kTwo, with(full_yet_empty, pushed(1)));
  accepts(kTwo, with(with(full_yet_empty, pushed(1)), pushed(2)));
  rejects(kOne, with(in_turn({{Op::try_push, full}}), {Op::try_push, full}));
}

TEST(Linearizability, APopHoldsItsCellUntilItReturns) {
  const History emptied = in_turn({pushed(1), {Op::try_pop, empty}, {Op::try_push, full}});
  accepts(kOne, with(emptied, popped(1), 0, 30));
  rejects(kOne, with(emptied, popped(1), 0, 29));
  rejects(kTwo, with(emptied, popped(1)));
  rejects(kOne, with(in_turn({{Op::try_push, full}}), {Op::pop, timeout}));
  rejects(kOne, with(in_turn({{Op::try_push, full}, pushed(1)}), popped(1)));
  rejects(kTwo, with(in_turn({pushed(1), {Op::try_push, full}}), popped(1)));
}

TEST(Linearizability, HeldCellsMustBeHeldAtOneMoment) {
  const History popping = with(in_turn({pushed(1)}), popped(1), 20, 40);
  accepts(kTwo, with(with(popping, pushed(2), 40), {Op::try_push, full}, 20, 60));
  rejects(kTwo, with(with(popping, pushed(2), 41), {Op::try_push, full}, 20, 60));
}

/// Stores 1 to `count` by the time 10, and is refused more at the time 20.
History refused_after(std::size_t count, Status refusal = full) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 1);
  return in_turn(
      {{Op::push_many, ok, values, count}, {refusal == full ? Op::try_push : Op::push, refusal}});
}

TEST(Linearizability, APushHoldsAnEighthOfTheCapacityAndNoMoreThanItMoves) {
  for (const Status refusal : {full, timeout, stopped}) {
    const auto with_room_taken = [&](std::size_t stored, const Call& other) {
      // A later pop shows that none of the other call's elements was stored.
      History history = refused_after(stored, refusal);
      history = with(history, {Op::try_pop_many, ok, history[0].values, 16}, 30, 30);
      return with(history, other, 15);
    };
    accepts(kRoomy, with_room_taken(14, {Op::push_many, ok, {21, 22, 23}, 3}));
    rejects(kRoomy, with_room_taken(13, {Op::push_many, ok, {21, 22, 23}, 3}));
    rejects(kRoomy, with_room_taken(14, {Op::push_many, ok, {21}, 1}));
  }
  rejects(kTwo, with(in_turn({{Op::try_push, full}, {Op::try_pop, empty}}),
                     {Op::push_many, ok, {1, 2}, 2}));
}

TEST(Linearizability, APopHoldsAnEighthOfTheCapacityButPopExactlyHoldsAll) {
  // The queue is seen to be empty, and then refuses a push after `stored` more.
  const auto despite = [](Op op, std::size_t stored) {
    const std::vector<int> taken{21, 22, 23, 24};
    const History first = with({}, {Op::push_many, ok, taken, 4}, 1, 1);
    History history = with(with(first, {Op::try_pop, empty}, 2, 2), {op, ok, taken, 4});
    std::ranges::copy(refused_after(stored), std::back_inserter(history));
    return history;
  };
  for (const Op op : {Op::try_pop_many, Op::pop_up_to}) {
    accepts(kRoomy, despite(op, 14));
    rejects(kRoomy, despite(op, 13));
  }
  accepts(kRoomy, despite(Op::pop_exactly, 12));
  rejects(kRoomy, despite(Op::pop_exactly, 11));
}

TEST(Linearizability, AnUnboundedQueueIsNeverFull) {
  accepts({.capacity = Spec::kUnbounded}, in_turn({pushed(1), pushed(2), popped(1)}));
  rejects({.capacity = Spec::kUnbounded}, with(refused_after(40), pushed(99)));
}

TEST(Linearizability, ABatchKeepsItsOrderButOthersMayFallBetween) {
  const Call batch{Op::push_many, ok, {1, 2}, 2};
  accepts(kRoomy, with(in_turn({pushed(9), {Op::pop_up_to, ok, {1, 9, 2}, 3}}), batch));
  rejects(kRoomy, with(in_turn({pushed(9), {Op::pop_up_to, ok, {2, 9, 1}, 3}}), batch));
  const History middle_taken = in_turn({{Op::push_many, ok, {1, 2, 3}, 3}, popped(2)});
  accepts(kRoomy, with(middle_taken, {Op::pop_up_to, ok, {1, 3}, 2}));
  rejects(kRoomy, with(middle_taken, {Op::pop_exactly, ok, {1, 3}, 2}));
}

TEST(Linearizability, AShortBatchNeedsAReason) {
  accepts(kTwo, in_turn({pushed(1), {Op::try_pop_many, ok, {1}, 2}}));
  rejects(kTwo, in_turn({pushed(1), pushed(2), {Op::try_pop_many, ok, {1}, 2}}));
  accepts(kTwo, in_turn({pushed(1), {Op::pop_up_to, timeout, {1}, 2}}));
  rejects(kTwo, in_turn({pushed(1), {Op::pop_up_to, ok, {1}, 2}}));
  accepts(kTwo, in_turn({pushed(1), close(), {Op::pop_up_to, ok, {1}, 2}}));
  rejects(kTwo, in_turn({pushed(1), close(), {Op::pop_up_to, closed, {1}, 2}}));
  accepts(kTwo, in_turn({{Op::push_many, timeout, {1, 2}, 3}}));
  rejects(kTwo, in_turn({{Op::push_many, timeout, {1}, 3}}));
  rejects(kTwo, in_turn({{Op::push_many, ok, {1, 2}, 3}}));
}

TEST(Linearizability, PopExactlyTakesAllOrNothingUnlessItNeverCould) {
  accepts(kTwo, in_turn({pushed(1), {Op::pop_exactly, timeout, {}, 2}}));
  rejects(kTwo, in_turn({pushed(1), {Op::pop_exactly, timeout, {1}, 2}}));
  accepts(kTwo, in_turn({pushed(1), {Op::pop_exactly, timeout, {1}, 3}}));
  accepts(kTwo, in_turn({pushed(1), close(), {Op::pop_exactly, closed, {}, 3}}));
  rejects(kTwo, in_turn({pushed(1), close(), {Op::pop_exactly, closed, {1}, 3}}));
  accepts(kTwo, with(in_turn({pushed(1), close()}), {Op::pop_exactly, closed, {1}, 3}));
}

TEST(Linearizability, NoPopMayWaitForAPushInFlight) {
  const History passed_up = in_turn({pushed(1), pushed(2), {Op::pop_exactly, timeout, {}, 2}});
  rejects(kRoomy, passed_up);
  rejects(kRoomy, with(passed_up, pushed(9)));
  rejects({.capacity = 9, .order = Order::any}, with(passed_up, pushed(9)));
  rejects(kRoomy, with(with(passed_up, pushed(9)), {Op::pop_exactly, ok, {1, 9, 2}, 3}, 1000));
  accepts(kRoomy, with(in_turn({pushed(1), {Op::pop_exactly, timeout, {}, 2}}), pushed(9)));
  rejects(kRoomy,
          with(in_turn({pushed(1), pushed(2), {Op::pop_up_to, timeout, {1}, 2}}), pushed(9)));
}

TEST(Linearizability, ACloseDoesNotCutABatchShort) {
  const History midway = in_turn({popped(1), close(), {Op::try_pop, empty}});
  accepts(kRoomy, with(midway, {Op::push_many, ok, {1, 2}, 2}));
  rejects(kRoomy, with(in_turn({popped(1), close()}), {Op::push_many, closed, {1}, 2}));
}

TEST(Linearizability, EmptyBatchesAlwaysSucceed) {
  accepts(kOne, in_turn({close(), {Op::push_many, ok, {}, 0}, {Op::pop_exactly, ok, {}, 0}}));
  rejects(kOne, in_turn({close(), {Op::push_many, closed, {}, 0}}));
}

TEST(Linearizability, CloseRefusesPushesAndEndsAfterTheLastElement) {
  accepts(kTwo, in_turn({pushed(1), close(), {Op::push, closed}, popped(1), {Op::pop, closed}}));
  rejects(kTwo, in_turn({close(), pushed(1)}));
  rejects(kTwo, in_turn({{Op::push, closed}, close()}));
  rejects(kTwo, in_turn({pushed(1), close(), {Op::pop, closed}}));
  rejects(kTwo, in_turn({close(), {Op::try_pop, empty}}));
  rejects(kOne, in_turn({pushed(1), close(), {Op::try_push, full}}));
  rejects(kTwo, with(in_turn({close(), {Op::pop, closed}}), pushed(1)));
  accepts(kTwo, in_turn({{Op::is_closed, ok}, close(), {Op::is_closed, closed}}));
  rejects(kTwo, in_turn({close(), {Op::is_closed, ok}}));
}

TEST(Linearizability, OnlyAPushThatWasWaitingOutlastsAClose) {
  const History late = in_turn({pushed(1), close(), popped(1), {Op::try_pop, empty}, popped(2)});
  accepts(kOne, with(late, pushed(2)));
  rejects(kTwo, with(late, pushed(2)));
  rejects(kOne, with(late, {Op::try_push, ok, {2}}));
  rejects(kOne, with(late, pushed(2), 21));
  rejects(kOne, with(in_turn({pushed(1), close(), popped(1), {Op::pop, closed}}), pushed(2)));
}

TEST(Linearizability, APushThatOverlappedTheCloseMayFollowAWaitingOneIn) {
  const History waiting =
      with(in_turn({pushed(1), close(), popped(1), popped(2), popped(3)}), pushed(2));
  accepts(kOne, with(waiting, {Op::try_push, ok, {3}}, 20));
  rejects(kOne, with(waiting, {Op::try_push, ok, {3}}, 21));
}

TEST(Linearizability, ACancelledQueueNeverLooksFinished) {
  accepts(
      kTwo,
      in_turn(
          {pushed(1), cancel(), {Op::push, cancelled}, popped(1), close(), {Op::pop, cancelled}}));
  rejects(kTwo, in_turn({cancel(), {Op::pop, closed}}));
  rejects(kTwo, in_turn({cancel(), {Op::push, closed}}));
  rejects(kTwo, in_turn({pushed(1), cancel(), {Op::pop, cancelled}}));
  rejects(kOne, with(in_turn({pushed(1), cancel(), popped(1), popped(2)}), pushed(2)));
}

TEST(Linearizability, TheFirstCancelDecidesTheCause) {
  accepts(kOne, in_turn({cause_is(0), cancel(1), cancel(2), cause_is(1)}));
  rejects(kOne, in_turn({cancel(1), cancel(2), cause_is(2)}));
  rejects(kOne, in_turn({cancel(), cancel(2), cause_is(2)}));
}

TEST(Linearizability, CancelChangesAClosedQueueOnlyWhileAPushWaits) {
  accepts(kOne, in_turn({close(), cancel(1), {Op::pop, closed}, cause_is(0)}));
  const History escalated =
      in_turn({pushed(1), close(), cancel(1), popped(1), {Op::pop, cancelled}});
  rejects(kOne, escalated);
  accepts(kOne, with(escalated, {Op::push, cancelled}));
  rejects(kOne, with(escalated, {Op::push, closed}));
}

TEST(Linearizability, ABagKeepsItsFloorUntilTheEnd) {
  accepts(kBag, in_turn({pushed(1), pushed(2), popped(2), {Op::try_pop, empty}}));
  rejects(kBag, in_turn({pushed(1), pushed(2), popped(2), popped(1)}));
  rejects(kBag, in_turn({pushed(1), pushed(2), {Op::try_pop, empty}}));
  accepts(kBag, in_turn({pushed(1), close(), popped(1), {Op::pop, closed}}));
  rejects(kBag, in_turn({pushed(1), close(), {Op::pop, closed}}));
}

TEST(Linearizability, OnlyALongExactBatchOfABagMayDrawLaterElements) {
  constexpr Spec kDrawsOne{.capacity = 2, .order = Order::any, .longest_draw = 1};
  const Call batch{Op::pop_exactly, ok, {1, 3}, 2};
  const History replaced =
      in_turn({pushed(1), pushed(2), {Op::try_pop, empty}, pushed(3), popped(2)});
  accepts(kDrawsOne, with(replaced, batch));
  rejects({.capacity = 2, .order = Order::any}, with(replaced, batch));
  rejects(kDrawsOne, with(in_turn({pushed(1), {Op::try_pop, empty}, pushed(3)}), batch));
  rejects(kDrawsOne,
          with(in_turn({pushed(1), pushed(2), {Op::try_pop, empty}, popped(2), pushed(3)}), batch));
}

TEST(Linearizability, CopesWithManyOverlappingBatches) {
  History history;
  for (int i = 0; i < 4; ++i) {
    history = with(history, {Op::push_many, ok, {i, i + 4, i + 8, i + 12}, 4}, 0, 1);
  }
  std::vector<int> out{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  accepts(kRoomy, with(history, {Op::pop_exactly, ok, out, 16}, 2));
  std::swap(out[11], out[15]);
  rejects(kRoomy, with(history, {Op::pop_exactly, ok, out, 16}, 2));
}

TEST(Linearizability, RefusesAHistoryPastItsLimits) {
  EXPECT_THROW((void)is_linearizable(kOne, History(65, close())), std::length_error);
  EXPECT_THROW((void)is_linearizable({.capacity = 49}, refused_after(49)), std::length_error);
}

TEST(Linearizability, PrintsAHistory) {
  EXPECT_EQ(describe({{Op::pop_up_to, timeout, {7, 9}, 3, 0, 1, 3, 8}}),
            "[3, 8] thread 1: pop_up_to(3) -> timeout 7 9\n");
}

}  // namespace
}  // namespace sluice::test
