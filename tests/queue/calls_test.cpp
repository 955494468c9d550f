// What each call does on one thread, and the words that the calls share.

#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iterator>
#include <limits>
#include <list>
#include <memory>
#include <mutex>
#include <ranges>
#include <sstream>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "queue/kinds.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;
using std::back_inserter;
using Clock = std::chrono::steady_clock;

SLUICE_TYPED_SUITE(Calls, Kinds);
SLUICE_TYPED_SUITE(BoundedCalls, BoundedKinds);

std::exception_ptr error(const char* text) {
  return std::make_exception_ptr(std::runtime_error(text));
}

template <class Exception>
std::string message_of(const auto& action) {
  try {
    action();
  } catch (const Exception& thrown) {
    return thrown.what();
  }
  return "nothing was thrown";
}

TYPED_TEST(Calls, EveryFormOfPushDelivers) {
  auto queue = make_queue<TypeParam>(6);
  const std::array<int, 2> named{2, 5};
  EXPECT_EQ(queue.try_push(1), ok);
  EXPECT_EQ(queue.try_push(named[0]), ok);
  EXPECT_EQ(queue.try_emplace(3), ok);
  EXPECT_EQ(queue.push(4), ok);
  EXPECT_EQ(queue.push(named[1]), ok);
  EXPECT_EQ(queue.emplace(6), ok);
  EXPECT_EQ(TypeParam::in_order(drain(queue, {queue.pop().value()})), sequence(1, 6));
  EXPECT_EQ(queue.try_pop().status(), empty);
}

TYPED_TEST(BoundedCalls, ExactlyTheCapacityFitsLapAfterLap) {
  for (const int capacity : {1, 2, 3, 10, 1000, 1025, 4096}) {
    const auto size = static_cast<std::size_t>(capacity);
    auto queue = make_queue<TypeParam>(size);
    EXPECT_EQ(queue.capacity(), size);
    for (int pushed = 0; pushed < 2 * (capacity + 64); pushed += capacity) {
      ASSERT_EQ(queue.size(), 0U);
      fill(queue, sequence(1, capacity));
      ASSERT_EQ(queue.try_push(0), full);
      ASSERT_EQ(queue.size(), size);
      ASSERT_EQ(TypeParam::in_order(drain(queue)), sequence(1, capacity));
    }
  }
}

TYPED_TEST(BoundedCalls, ExactlyTheCapacityFitsWithANewThreadForEachPush) {
  for (const std::size_t capacity : {1U, 2U, 3U, 10U, 1025U}) {
    auto queue = make_queue<TypeParam>(capacity);
    std::size_t accepted = 0;
    for (std::size_t i = 0; i < capacity + 2; ++i) {
      std::thread([&] { accepted += queue.try_push(0) == ok ? 1U : 0U; }).join();
    }
    EXPECT_EQ(accepted, capacity);
  }
}

TYPED_TEST(BoundedCalls, AnImpossibleCapacityIsRefusedWithTheCause) {
  constexpr std::size_t kBeyondMemory = SIZE_MAX >> (sizeof(std::size_t) == 8 ? 12 : 3);
  for (const std::size_t capacity : {std::size_t{0}, SIZE_MAX, SIZE_MAX / 4 + 2, kBeyondMemory}) {
    const auto message =
        message_of<std::invalid_argument>([&] { make_queue<TypeParam>(capacity); });
    EXPECT_NE(message.find("capacity"), std::string::npos) << capacity << ": " << message;
  }
}

TEST(Floor, EqualToTheCapacityIsRefusedWithTheCause) {
  const auto message = message_of<std::invalid_argument>(
      [] { ShuffleQueue<int>({.capacity = 4, .min_after_dequeue = 4}); });
  EXPECT_NE(message.find("min_after_dequeue"), std::string::npos) << message;
}

TYPED_TEST(Calls, PushManyTakesAnyRange) {
  auto queue = make_queue<TypeParam>(11);
  const Ints named{1, 2};
  std::istringstream text("10 11");
  EXPECT_EQ(queue.push_many(named), (Transferred{2, ok}));
  EXPECT_EQ(queue.push_many(std::list{3, 4}), (Transferred{2, ok}));
  EXPECT_EQ(queue.push_many(std::views::iota(5, 8)), (Transferred{3, ok}));
  EXPECT_EQ(queue.push_many(std::array<short, 2>{8, 9}), (Transferred{2, ok}));
  EXPECT_EQ(queue.push_many(std::views::istream<int>(text)), (Transferred{2, ok}));
  EXPECT_EQ(TypeParam::in_order(drain(queue)), sequence(1, 11));
}

TYPED_TEST(BoundedCalls, PushManyReportsThePrefixThatFitted) {
  auto queue = make_queue<TypeParam>(3);
  EXPECT_EQ(queue.push_many(sequence(1, 5), 0s), (Transferred{3, timeout}));
  EXPECT_EQ(TypeParam::in_order(drain(queue)), sequence(1, 3));
  EXPECT_EQ(queue.push_many(std::views::iota(1), 1ms), (Transferred{3, timeout}));
  EXPECT_EQ(TypeParam::in_order(drain(queue)), sequence(1, 3));
}

TYPED_TEST(BoundedCalls, TryPushManyAddsWhatFits) {
  auto queue = make_queue<TypeParam>(3);
  EXPECT_EQ(queue.try_push_many(Ints{1}), (Transferred{1, ok}));
  EXPECT_EQ(queue.try_push_many(sequence(2, 9)), (Transferred{2, ok}));
  EXPECT_EQ(queue.try_push_many(Ints{0}), (Transferred{0, full}));
  EXPECT_EQ(TypeParam::in_order(drain(queue)), sequence(1, 3));
  queue.close();
  EXPECT_EQ(queue.try_push_many(Ints{0}), (Transferred{0, closed}));
  EXPECT_EQ(queue.try_push_many(Ints{}), (Transferred{0, ok}));
}

TYPED_TEST(Calls, TryPopManyTakesWhatIsThere) {
  auto queue = make_queue<TypeParam>(300);
  EXPECT_EQ(queue.push_many(sequence(1, 300)), (Transferred{300, ok}));
  Ints out(300);
  EXPECT_EQ(queue.try_pop_many(out.data(), 2), (Transferred{2, ok}));
  EXPECT_EQ(queue.try_pop_many(out.data() + 2, SIZE_MAX), (Transferred{298, ok}));
  EXPECT_EQ(queue.try_pop_many(out.data(), 1), (Transferred{0, empty}));
  EXPECT_EQ(TypeParam::in_order(out), sequence(1, 300));
}

TYPED_TEST(Calls, PopUpToHandsOverWhatItHasAtTheDeadline) {
  auto queue = make_queue<TypeParam>(64);
  fill(queue, {1, 2, 3});
  Ints out;
  const auto start = Clock::now();
  EXPECT_EQ(queue.pop_up_to(back_inserter(out), 32, 100ms), (Transferred{3, timeout}));
  EXPECT_GE(Clock::now() - start, 100ms);
  EXPECT_EQ(TypeParam::in_order(out), sequence(1, 3));
}

TYPED_TEST(Calls, PopUpToEndsWithAShortBatch) {
  auto queue = make_queue<TypeParam>(10);
  fill(queue, sequence(1, 10));
  queue.close();
  Ints out;
  for (const std::size_t count : {3U, 3U, 3U, 1U}) {
    EXPECT_EQ(queue.pop_up_to(back_inserter(out), 3), (Transferred{count, ok}));
  }
  EXPECT_EQ(queue.pop_up_to(back_inserter(out), 3), (Transferred{0, closed}));
  EXPECT_EQ(TypeParam::in_order(out), sequence(1, 10));
}

TYPED_TEST(Calls, PopExactlyLeavesTheRemainderRetrievable) {
  auto queue = make_queue<TypeParam>(10);
  fill(queue, sequence(1, 10));
  Ints out;
  for (int batch = 0; batch < 3; ++batch) {
    EXPECT_EQ(queue.pop_exactly(back_inserter(out), 3), (Transferred{3, ok}));
  }
  EXPECT_EQ(queue.pop_exactly(back_inserter(out), 3, 1ms), (Transferred{0, timeout}));
  queue.close();
  for (const std::size_t count : {std::size_t{3}, std::size_t{11}, SIZE_MAX}) {
    EXPECT_EQ(queue.pop_exactly(back_inserter(out), count), (Transferred{0, closed}));
  }
  EXPECT_EQ(TypeParam::in_order(drain(queue, out)), sequence(1, 10));
}

TYPED_TEST(BoundedCalls, PopExactlyBeyondTheCapacityHandsOverWhatItHas) {
  auto queue = make_queue<TypeParam>(3);
  fill(queue, {1, 2});
  Ints out;
  EXPECT_EQ(queue.pop_exactly(back_inserter(out), 4, 0s), (Transferred{2, timeout}));
  EXPECT_EQ(TypeParam::in_order(out), sequence(1, 2));
}

TYPED_TEST(Calls, EmptyBatchesSucceedEvenWhenCancelled) {
  auto queue = make_queue<TypeParam>(1);
  queue.cancel();
  Ints out;
  EXPECT_EQ(queue.push_many(out), (Transferred{0, ok}));
  EXPECT_EQ(queue.push_many(std::list<int>{}), (Transferred{0, ok}));
  EXPECT_EQ(queue.try_pop_many(back_inserter(out), 0), (Transferred{0, ok}));
  EXPECT_EQ(queue.pop_up_to(back_inserter(out), 0), (Transferred{0, ok}));
  EXPECT_EQ(queue.pop_exactly(back_inserter(out), 0), (Transferred{0, ok}));
}

/// For a queue that was just shut, holding 1, 2 and 3.
template <class Kind>
void expect_to_drain_and_end_with(Status end, auto& queue) {
  EXPECT_TRUE(queue.is_closed());
  EXPECT_EQ(queue.try_push(4), end);
  EXPECT_EQ(queue.push(4), end);
  EXPECT_EQ(queue.push_many(Ints{4}), (Transferred{0, end}));
  EXPECT_EQ(Kind::in_order(drain(queue)), sequence(1, 3));
  EXPECT_EQ(queue.try_push(4), end);
  EXPECT_EQ(queue.try_pop().status(), end);
  EXPECT_EQ(queue.pop().status(), end);
  Ints out;
  EXPECT_EQ(queue.try_pop_many(back_inserter(out), 2), (Transferred{0, end}));
  EXPECT_EQ(queue.pop_up_to(back_inserter(out), 2), (Transferred{0, end}));
  EXPECT_EQ(queue.pop_exactly(back_inserter(out), 2), (Transferred{0, end}));
}

TYPED_TEST(Calls, CloseIsRepeatableAndALaterCancelChangesNothing) {
  auto queue = make_queue<TypeParam>(3);
  fill(queue, {1, 2, 3});
  EXPECT_FALSE(queue.is_closed());
  queue.close();
  queue.close();
  queue.cancel(error("late"));
  EXPECT_FALSE(queue.cause());
  expect_to_drain_and_end_with<TypeParam>(closed, queue);
}

TYPED_TEST(Calls, CancelKeepsTheElementsAndTheFirstCause) {
  for (const std::exception_ptr& first : {error("first"), std::exception_ptr()}) {
    auto queue = make_queue<TypeParam>(3);
    fill(queue, {1, 2, 3});
    EXPECT_FALSE(queue.cause());
    queue.cancel(first);
    queue.cancel(error("second"));
    queue.close();
    EXPECT_TRUE(queue.cause() == first);
    expect_to_drain_and_end_with<TypeParam>(cancelled, queue);
  }
}

TYPED_TEST(Calls, TheCauseLivesAsLongAsTheQueueHoweverOftenItIsRead) {
  auto payload = std::make_shared<int>();
  const std::weak_ptr<int> watch = payload;
  {
    auto queue = make_queue<TypeParam>(1);
    queue.cancel(std::make_exception_ptr(std::exchange(payload, nullptr)));
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(queue.cause());
      ASSERT_FALSE(watch.expired());
    }
  }
  EXPECT_TRUE(watch.expired());
}

TYPED_TEST(Calls, IterationRunsToTheClose) {
  auto queue = make_queue<TypeParam>(2);
  static_assert(std::ranges::input_range<decltype(queue)>);
  const std::jthread producer([&] {
    EXPECT_EQ(queue.push_many(sequence(1, 50)), (Transferred{50, ok}));
    queue.close();
  });
  Ints seen;
  for (const int item : queue) seen.push_back(item);
  EXPECT_EQ(TypeParam::in_order(seen), sequence(1, 50));
}

TYPED_TEST(Calls, LeavingAnIterationEarlyLosesNothing) {
  auto queue = make_queue<TypeParam>(5);
  fill(queue, sequence(1, 5));
  Ints seen;
  for (const int item : queue) {
    seen.push_back(item);
    if (seen.size() == 2) break;
  }
  for (const int item : queue | std::views::take(2)) seen.push_back(item);
  EXPECT_EQ(TypeParam::in_order(drain(queue, seen)), sequence(1, 5));
}

TYPED_TEST(Calls, IterationThrowsTheCauseAfterTheLastElement) {
  auto queue = make_queue<TypeParam>(5);
  fill(queue, sequence(0, 4));
  queue.cancel(error("broke at item 5"));
  Ints seen;
  const auto consume = [&] { std::ranges::copy(queue, back_inserter(seen)); };
  EXPECT_EQ(message_of<std::runtime_error>(consume), "broke at item 5");
  EXPECT_EQ(TypeParam::in_order(seen), sequence(0, 4));
}

TYPED_TEST(Calls, IterationWithAWaitThrowsWhenItRunsOut) {
  auto queue = make_queue<TypeParam>(5);
  fill(queue, sequence(1, 3));
  Ints seen;
  const auto consume = [&] {
    for (const int item : queue.items(1ms)) seen.push_back(item);
  };
  EXPECT_EQ(message_of<StatusError>(consume), StatusError(timeout).what());
  EXPECT_EQ(TypeParam::in_order(seen), sequence(1, 3));
  queue.close();
  EXPECT_NO_THROW(consume());
}

TYPED_TEST(Calls, IterationThrowsEvenWithoutACause) {
  auto queue = make_queue<TypeParam>(1);
  queue.cancel();
  EXPECT_THROW((void)std::ranges::distance(queue), StatusError);
}

TYPED_TEST(BoundedCalls, AnExpiredWaitStillTriesOnce) {
  std::stop_source stop;
  stop.request_stop();
  auto queue = make_queue<TypeParam>(1);
  for (const Wait& wait :
       {Wait(0s), Wait(-1s), Wait(std::chrono::hours::min()), Wait(Clock::now() - 1s),
        Wait(Clock::time_point::min()), Wait(stop.get_token()), Wait(1h, stop.get_token())}) {
    const Status refusal = wait.stop_token().stop_possible() ? stopped : timeout;
    EXPECT_EQ(queue.push(1, wait), ok);
    EXPECT_EQ(queue.push(2, wait), refusal);
    EXPECT_EQ(queue.pop(wait).value(), 1);
    EXPECT_EQ(queue.pop(wait).status(), refusal);
  }
  queue.close();
  EXPECT_EQ(queue.pop(0s).status(), closed);
  EXPECT_EQ(queue.push(1, stop.get_token()), closed);
}

TEST(FifoOrder, HoldsAcrossProducersThatTakeTurns) {
  constexpr int kLast = 1999;
  FifoQueue<int> queue(16);
  std::mutex turn;
  int counter = 0;
  std::array<std::jthread, 10> producers;
  for (std::jthread& producer : producers) {
    producer = std::jthread([&] {
      for (int i = 0; i <= kLast / 10; ++i) {
        const std::scoped_lock lock(turn);
        EXPECT_EQ(queue.push(counter++), ok);
      }
    });
  }
  Ints seen;
  EXPECT_EQ(queue.pop_exactly(back_inserter(seen), kLast + 1).status, ok);
  EXPECT_EQ(seen, sequence(0, kLast));
}

TEST(FifoOrder, SurvivesTheWrapAroundOfItsCounters) {
  for (const int capacity : {1, 2, 3, 7, 8, 100}) {
    const auto size = static_cast<std::size_t>(capacity);
    for (const std::size_t spare : {1U, 2U, 64U}) {
      // Once just short of zero, and once just short of where the sign bit flips.
      const auto lap = std::bit_ceil(detail::RingShape{size, spare}.length()) * detail::kOneTicket;
      const auto halfway = static_cast<std::int64_t>((std::uint64_t{1} << 63) / lap);
      for (const std::int64_t first_lap : {std::int64_t{-1}, halfway - 1}) {
        BasicQueue<int, detail::FifoCore> queue({size, spare, first_lap}, {});
        for (int first = 0; first < 3 * (capacity + 64); first += capacity) {
          const Ints values = sequence(first, first + capacity - 1);
          ASSERT_EQ(queue.push_many(values, 0s), (Transferred{size, ok}));
          ASSERT_EQ(queue.try_push(0), full);
          ASSERT_EQ(queue.size(), size);
          Ints out;
          ASSERT_EQ(queue.pop_exactly(back_inserter(out), size / 2, 0s).status, ok);
          ASSERT_EQ(drain(queue, out), values);
        }
      }
    }
  }
}

TEST(Wait, SaturatesInsteadOfOverflowing) {
  using Seconds = std::chrono::duration<double>;
  using Limits = std::numeric_limits<double>;
  for (const Wait& wait : {Wait(), Wait(std::stop_token()), Wait(Clock::duration::max()),
                           Wait(Clock::duration::max() - 1ns), Wait(std::chrono::hours::max()),
                           Wait(std::chrono::duration<std::uint64_t>::max()),
                           Wait(Seconds(Limits::infinity())), Wait(Clock::time_point::max()),
                           Wait(std::chrono::time_point<Clock, std::chrono::hours>::max())}) {
    EXPECT_TRUE(wait.deadline() == Clock::time_point::max());
  }
  for (const Wait& wait : {Wait(Clock::duration::min()), Wait(Seconds(-Limits::infinity())),
                           Wait(Seconds(Limits::quiet_NaN()))}) {
    EXPECT_TRUE(wait.deadline() < Clock::now());
  }
}

TEST(Wait, ATimeoutCountsFromItsUseAndADeadlineStandsStill) {
  const Wait relative(1.5h);
  const auto before = Clock::now();
  const auto deadline = relative.deadline();
  EXPECT_TRUE(before + 90min <= deadline && deadline <= Clock::now() + 90min);
  EXPECT_TRUE(Wait(deadline).deadline() == deadline);
}

TEST(Result, GivesItsValueInEveryWay) {
  Result<std::unique_ptr<int>> result(std::in_place, std::make_unique<int>(7));
  EXPECT_TRUE(result && result.has_value());
  EXPECT_EQ(result.status(), ok);
  EXPECT_EQ(**result, 7);
  EXPECT_EQ(result->get(), std::as_const(result).value().get());
  const std::unique_ptr<int> taken = std::move(result).value();
  EXPECT_EQ(*taken, 7);
  static_assert(!std::is_convertible_v<Result<int>, bool>);
}

TEST(Result, IsTrueForAFalseValue) { EXPECT_TRUE(Result<bool>(std::in_place, false)); }

TEST(Result, WithoutAValueThrowsItsStatus) {
  Result<int> result(timeout);
  EXPECT_FALSE(result);
  EXPECT_EQ(result.status(), timeout);
  EXPECT_NE(message_of<StatusError>([&] { result.value(); }).find("timeout"), std::string::npos);
  EXPECT_EQ(StatusError(closed).status(), closed);
}

TEST(Status, PrintsByName) {
  std::ostringstream text;
  for (const Status status : {ok, empty, full, timeout, stopped, closed}) text << status << ' ';
  text << Transferred{3, cancelled};
  EXPECT_EQ(text.str(), "ok empty full timeout stopped closed 3 (cancelled)");
}

}  // namespace
}  // namespace sluice::test
