// Elements whose move may throw, under each way of waiting.

#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include <sluice/channel.hpp>
#include <sluice/select.hpp>

#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"

namespace sluice::test {
namespace {

using enum Status;

/// The move throws once it has been made so many times.
struct Brittle {
  explicit Brittle(int moves) : moves_left(moves) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  Brittle(Brittle&& other) : moves_left(other.moves_left - 1) {
    if (moves_left < 0) throw std::range_error("move");
  }

  int moves_left;
};
constexpr int kSturdy = 100;

/// Notes how a coroutine's call ended.
struct Ending {
  Task of(auto awaiter) {
    try {
      (void)co_await awaiter;
      threw = false;
    } catch (const std::range_error&) {
      threw = true;
    }
  }

  std::optional<bool> threw;
};

TEST(ThrowingMove, ItReachesTheCallerOfSelectAndNoHandlerRuns) {
  const auto [sender, receiver] = make_channel<FifoQueue<Brittle>>(1);
  const auto fail = [](auto&&...) { ADD_FAILURE(); };
  EXPECT_THROW((void)select(on_push(sender, Brittle(0), fail)), std::range_error);
  put(sender, 1);
  EXPECT_THROW((void)receiver.pop(), std::range_error);

  for (const bool any : {false, true}) {
    const std::jthread producer([&to = sender, &from = receiver] {
      await_waiter(from.elements_event());
      put(to, 1);
    });
    EXPECT_THROW(any ? void(pop_any({&receiver})) : void(select(on_pop(receiver, fail))),
                 std::range_error);
  }
  put(sender, kSturdy);
  EXPECT_TRUE(pop_any({&receiver}));
}

TEST(ThrowingMove, ItReachesACoroutineAtWhicheverMove) {
  FifoQueue<Brittle> queue(1);
  Loop loop;
  for (int moves = 1; moves != 5; ++moves) {
    Ending pop;
    const Task task = pop.of(async_pop(queue, loop));
    put(queue, moves);
    loop.run();
    EXPECT_TRUE(pop.threw == true || (pop.threw == false && moves > 1));
    EXPECT_TRUE(queue.empty());
  }
}

TEST(ThrowingMove, APushThatThrowsLeavesItsRoomToTheNext) {
  for (const bool closes : {false, true}) {
    FifoQueue<Brittle> queue(1);
    put(queue, kSturdy);
    Loop loop;
    Brittle brittle(0);
    Brittle sturdy(kSturdy);
    Ending first;
    Ending second;
    const Task earlier = first.of(async_push(queue, std::move(brittle), loop));
    const Task later = second.of(async_push(queue, std::move(sturdy), loop));
    if (closes) queue.close();
    EXPECT_TRUE(queue.try_pop());
    loop.run();
    EXPECT_EQ(second.threw, false);
    EXPECT_TRUE(queue.try_pop());
    loop.run();
    EXPECT_EQ(first.threw, true);
    EXPECT_EQ(queue.try_pop().status(), closes ? closed : empty);
  }
}

}  // namespace
}  // namespace sluice::test
