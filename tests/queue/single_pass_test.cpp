// Batches whose other side never runs out, or cannot go back.

#include <chrono>
#include <cstddef>
#include <functional>
#include <iterator>
#include <limits>
#include <ranges>
#include <sstream>
#include <string>

#include "queue/kinds.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

SLUICE_TYPED_SUITE(SinglePass, BoundedKinds);
SLUICE_TYPED_SUITE(WhatIsThere, Kinds);

TYPED_TEST(SinglePass, ForwardingAQueueLosesNothingHoweverItIsRefused) {
  FifoQueue<int> from(20);
  fill(from, sequence(1, 20));
  auto to = make_queue<TypeParam>(3);
  EXPECT_EQ(to.push_many(from, 1ms), (Transferred{3, timeout}));
  EXPECT_EQ(to.try_push_many(from), (Transferred{0, full}));
  Ints seen = drain(to);
  EXPECT_EQ(to.try_push_many(from), (Transferred{3, ok}));
  Sleeper forwarder([&] { return to.push_many(from).status; });
  to.cancel();
  EXPECT_EQ(forwarder.result(), cancelled);
  EXPECT_EQ(to.push_many(from), (Transferred{0, cancelled}));
  EXPECT_EQ(TypeParam::in_order(drain(from, drain(to, seen))), sequence(1, 20));
}

TYPED_TEST(SinglePass, AStreamIsReadOnlyAsFarAsThereIsRoom) {
  std::istringstream text("1 2 3 4 5");
  auto numbers = std::views::istream<int>(text);
  auto queue = make_queue<TypeParam>(2);
  Ints seen;
  while (queue.push_many(numbers, 0s).status == timeout) seen = drain(queue, seen);
  EXPECT_EQ(TypeParam::in_order(drain(queue, seen)), sequence(1, 5));
}

TEST(SinglePassFit, ARangeThatJustFitsDoesNotWait) {
  std::istringstream text("1 2");
  FifoQueue<int> from(2);
  EXPECT_EQ(from.push_many(std::views::istream<int>(text)), (Transferred{2, ok}));
  from.close();
  FifoQueue<int> to(2);
  EXPECT_EQ(to.push_many(from), (Transferred{2, ok}));
}

TEST(SinglePassFit, AForwarderThatHasFilledTheQueueEndsWithItsSource) {
  FifoQueue<int> from(4);
  FifoQueue<int> to(2);
  fill(from, {1, 2});
  auto late = from.reserve();
  Sleeper forwarder([&] { return to.push_many(from).status; });
  from.close();
  EXPECT_TRUE(forwarder.still_waits());
  late.reset();
  EXPECT_EQ(forwarder.result(), ok);
}

TEST(SinglePassFit, AForwarderOutlastsACloseThatComesWhileItReads) {
  FifoQueue<int> from(1);
  UnboundedQueue<int> to;
  Sleeper forwarder([&] { return to.try_push_many(from).status; });
  to.close();
  fill(from, {1});
  from.close();
  EXPECT_EQ(forwarder.result(), ok);
  EXPECT_EQ(drain(to), Ints{1});
}

TEST(SinglePassFit, IteratorsThatOnlyPeekRepeatNothing) {
  std::istringstream text("abcdefg");
  FifoQueue<char> queue(3);
  std::string seen;
  using Chars = std::istreambuf_iterator<char>;
  while (queue.try_push_many(std::ranges::subrange(Chars(text), Chars())).count != 0) {
    static_cast<void>(queue.try_pop_many(std::back_inserter(seen), 3));
  }
  EXPECT_EQ(seen, "abcdefg");
}

struct CallingOutput {
  using difference_type = std::ptrdiff_t;
  CallingOutput& operator*() { return *this; }
  CallingOutput& operator++() { return *this; }
  CallingOutput operator++(int) { return *this; }
  CallingOutput& operator=(int /*element*/) { return action(), *this; }

  std::function<void()> action;
};

TYPED_TEST(WhatIsThere, APopEndsAlthoughEachElementIsReplaced) {
  auto queue = make_queue<TypeParam>(17);
  fill(queue, sequence(1, 16));
  int budget = 10'000;
  const CallingOutput refill{[&] { --budget > 0 ? fill(queue, {0}) : void(); }};
  constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();
  for (const Transferred taken :
       {queue.try_pop_many(refill, kNoLimit), queue.pop_some(refill, kNoLimit)}) {
    EXPECT_TRUE(taken.count >= 16 && taken.count <= 16 + 64) << taken;
  }
}

TYPED_TEST(SinglePass, APushEndsAlthoughEachElementIsTaken) {
  auto queue = make_queue<TypeParam>(16);
  const auto take_the_last = [&](int value) { return drain(queue), value; };
  const Transferred pushed =
      queue.try_push_many(std::views::iota(0, 10'000) | std::views::transform(take_the_last));
  EXPECT_TRUE(pushed.count >= 16 && pushed.count <= 32) << pushed;
}

}  // namespace
}  // namespace sluice::test
