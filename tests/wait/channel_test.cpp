#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <functional>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include <sluice/channel.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/select.hpp>
#include <sluice/shuffle_queue.hpp>
#include <sluice/spsc_queue.hpp>

#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

static_assert(std::copyable<Sender<ItemQueue>> && std::copyable<Receiver<ItemQueue>>);
static_assert(GracefulQueue<Sender<IntQueue>> && ClosableQueue<Sender<IntQueue>>);
static_assert(PopQueue<Receiver<IntQueue>>);
static_assert(!PopQueue<Sender<IntQueue>> && !PushQueue<Receiver<IntQueue>>);

TEST(Channel, EachEndHasItsSidesCalls) {
  const auto [sender, receiver] = make_channel<IntQueue>(8);
  const int two = 2;
  for (const Status status : {sender.try_push(1), sender.try_push(two), sender.push(3),
                              sender.try_emplace(4), sender.emplace(5)}) {
    EXPECT_EQ(status, ok);
  }
  EXPECT_EQ(sender.push_many({6, 7}).count, 2U);
  EXPECT_EQ(sender.try_push_many({8, 0}).count, 1U);
  EXPECT_EQ(sender.push(two, 0s), timeout);
  EXPECT_EQ(sender.push_overwrite(9), ok);
  EXPECT_EQ(receiver.size(), sender.capacity());
  sender.close();

  std::vector<int> taken{*receiver.try_pop(), *receiver.pop()};
  const auto out = std::back_inserter(taken);
  for (const Transferred one : {receiver.try_pop_many(out, 1), receiver.pop_some(out, 1),
                                receiver.pop_up_to(out, 1), receiver.pop_exactly(out, 1)}) {
    EXPECT_EQ(one.count, 1U);
  }
  for (const int value : receiver) taken.push_back(value);
  EXPECT_EQ(taken, (std::vector{2, 3, 4, 5, 6, 7, 8, 9}));
}

TEST(Channel, TheArgumentsAreTheQueuesOwn) {
  EXPECT_THROW((void)make_channel<IntQueue>(0), std::invalid_argument);
  EXPECT_THROW((void)make_channel<IntQueue>(-1), std::invalid_argument);
  auto [sender, receiver] =
      make_channel<ShuffleQueue<int>>({.capacity = 3, .min_after_dequeue = 1});
  put(sender, 7);
  EXPECT_EQ(receiver.try_pop().status(), empty);
  sender.reset();
  EXPECT_EQ(receiver.try_pop().value(), 7);
}

TEST(Channel, TheLastSenderClosesIt) {
  auto [sender, receiver] = make_channel<IntQueue>(1);
  put(sender, 7);
  Sender<IntQueue> copy = sender;
  const Sender<IntQueue>& itself = copy;
  copy = itself;
  sender.reset();
  EXPECT_FALSE(sender);
  sender = std::move(copy);
  EXPECT_FALSE(receiver.is_closed());
  sender = make_channel<IntQueue>(1).first;
  EXPECT_EQ(receiver.pop().value(), 7);
  EXPECT_EQ(receiver.pop().status(), closed);
}

void fail_with(const Sender<IntQueue>& sender) {
  const Sender<IntQueue> own = sender;  // NOLINT(performance-unnecessary-copy-initialization)
  put(own, 7);
  throw std::range_error("producer");
}

TEST(Channel, ItIsCancelledInTheEndIfAnySenderWasDestroyedByUnwinding) {
  auto [sender, receiver] = make_channel<IntQueue>(2);
  std::thread([&] { EXPECT_THROW(fail_with(sender), std::range_error); }).join();
  put(sender, 8);
  sender.reset();
  EXPECT_EQ(receiver.pop().value(), 7);
  EXPECT_EQ(receiver.pop().value(), 8);
  EXPECT_EQ(receiver.pop().status(), cancelled);
  try {
    for (const int value : receiver) ADD_FAILURE() << value;
    ADD_FAILURE();
  } catch (const StatusError& error) {
    EXPECT_EQ(error.status(), cancelled);
    EXPECT_NE(std::string_view(error.what()).find("Senders"), std::string_view::npos);
  }
}

TEST(Channel, ASenderThatLivesWhollyWithinACleanUpWasNotUnwound) {
  auto channel = make_channel<IntQueue>(1);
  const auto fail = [&] {
    const detail::Finally report([&] {
      const Sender<IntQueue> own = std::move(channel.first);
      put(own, 7);
    });
    throw std::range_error("unrelated");
  };
  EXPECT_THROW(fail(), std::range_error);
  EXPECT_TRUE(channel.second.is_closed());
  EXPECT_FALSE(channel.second.is_cancelled());
}

TEST(Channel, TheLastReceiverCancelsItAndDestroysWhatIsStored) {
  auto [sender, receiver] = make_channel<ItemQueue>(1);
  put(sender, 1);
  Receiver<ItemQueue> copy = receiver;
  receiver.reset();
  EXPECT_FALSE(sender.is_closed());
  std::thread leaver([&] {
    await_waiter(sender.room_event());
    copy.reset();
  });
  Item value(2);
  EXPECT_EQ(sender.push(std::move(value)), cancelled);
  leaver.join();
  EXPECT_EQ(value.value(), 2);  // NOLINT(bugprone-use-after-move): it was refused
  EXPECT_EQ(Item::alive(), 1);
}

/// As if each push were suspended on its way out, while other threads ran `meanwhile`.
class SlowQueue : public IntQueue {
 public:
  SlowQueue(std::function<void()> meanwhile, bool& alive)
      : IntQueue(1), meanwhile_(std::move(meanwhile)), alive_(alive = true) {}
  ~SlowQueue() { alive_ = false; }

  Status try_push(int /*value*/) { return linger(); }
  Status push(int /*value*/, const Wait& /*wait*/) { return linger(); }
  void close() { linger(); }
  Status try_emplace() { return linger(); }
  Status emplace() { return linger(); }
  Status push_overwrite(int /*value*/) { return linger(); }
  Transferred try_push_many(auto /*range*/) { return {1, linger()}; }
  Transferred push_many(auto /*range*/, const Wait& /*wait*/) { return {1, linger()}; }

 private:
  Status linger() {
    const bool& alive = alive_;
    if (meanwhile_) std::exchange(meanwhile_, nullptr)();
    EXPECT_TRUE(alive);
    return ok;
  }

  std::function<void()> meanwhile_;
  bool& alive_;
};

TEST(Channel, APushKeepsItAliveThoughBothEndsGoMeanwhile) {
  using End = Sender<SlowQueue>;
  Loop loop;
  const auto push_async = [&](const End& end) -> Task { (void)co_await async_push(end, 1, loop); };
  const std::vector<std::function<void(const End&)>> pushes{
      [](const End& end) { (void)end.try_push(1); },
      [](const End& end) { (void)end.push(1); },
      [](const End& end) { (void)end.try_emplace(); },
      [](const End& end) { end.close(); },
      [](const End& end) { (void)end.emplace(); },
      [](const End& end) { (void)end.push_overwrite(1); },
      [](const End& end) { (void)end.try_push_many({1}); },
      [](const End& end) { (void)end.push_many({1}); },
      [](const End& end) { (void)select(on_push(end, 1, kIgnore)); },
      [&](const End& end) { (void)push_async(end); }};
  for (const auto& push : pushes) {
    bool alive = false;
    std::pair<End, Receiver<SlowQueue>> ends;
    ends = make_channel<SlowQueue>([&] { ends = {}; }, alive);
    push(ends.first);
    EXPECT_FALSE(alive);
  }
}

TEST(Channel, ALoopOrASuspendedCoroutineKeepsItAliveToo) {
  auto ends = make_channel<IntQueue>(1);
  put(ends.first, 1);
  ends.first.reset();
  int turns = 0;
  for (const int value : ends.second) turns += value, ends.second.reset();
  EXPECT_EQ(turns, 1);

  ends = make_channel<IntQueue>(1);
  Loop loop;
  const AsyncPop pop(ends.second, loop);
  ends = {};
  loop.run();
  EXPECT_EQ(pop.status, closed);
}

TEST(Channel, ItsEndsReserveAndBorrow) {
  const auto [sender, receiver] = make_channel<SpscQueue<int>>(2);
  EXPECT_EQ(receiver.try_borrow().status(), empty);
  EXPECT_EQ(receiver.front(), nullptr);
  for (int value = 1; value <= 2; ++value) {
    auto cell = value == 1 ? sender.try_reserve() : sender.reserve();
    (value == 1 ? cell.emplace() : cell.emplace_for_overwrite()) = value;
    EXPECT_EQ(cell.commit(), ok);
  }
  EXPECT_EQ(sender.reserve(0s).status(), timeout);
  EXPECT_EQ(*receiver.front(), 1);
  EXPECT_EQ(*receiver.borrow(), 1);
  EXPECT_EQ(receiver.clear(), 1U);
  put(sender, 3);
  sender.close();
  int sum = 0;
  for (auto& value : receiver) sum += value;
  EXPECT_EQ(sum, 3);
}

TEST(Channel, AHandleKeepsItAliveButIsNotAnEnd) {
  Receiver<ItemQueue>::Borrowed item;
  for (int value = 1; value <= 2; ++value) {  // The second replaces its channel's last hold.
    auto [sender, receiver] = make_channel<ItemQueue>(2);
    auto cell = sender.reserve();
    auto refused = sender.reserve();
    sender.reset();
    EXPECT_TRUE(receiver.is_closed());
    cell.emplace(value);
    EXPECT_EQ(cell.commit(), ok);
    item = receiver.borrow();
    receiver.reset();
    refused.emplace(9);
    EXPECT_EQ(refused.commit(), cancelled);
    EXPECT_EQ(refused->value(), 9);
  }
  EXPECT_EQ(item->value(), 2);
  item.reset();
  EXPECT_EQ(Item::alive(), 0);
}

TEST(Channel, DroppingTheReceiverOfAnSpscQueueMakesNoSecondConsumer) {
  auto [sender, receiver] = make_channel<SpscQueue<int>>(4);
  put(sender, 1), put(sender, 2);
  auto item = receiver.borrow();
  receiver.reset();
  EXPECT_EQ(sender.try_push(3), cancelled);
  EXPECT_EQ(*item, 1);
  item.reset();
  EXPECT_TRUE(sender.empty());

  std::tie(sender, receiver) = make_channel<SpscQueue<int>>(4);
  put(sender, 1), put(sender, 2), put(sender, 3);
  struct Resetter {
    using value_type = int;
    Receiver<SpscQueue<int>>* end;
    void push_back(int /*value*/) const { end->reset(); }
  } resetter{&receiver};
  EXPECT_EQ(receiver.try_pop_many(std::back_inserter(resetter), 1).count, 1U);
  EXPECT_TRUE(sender.empty());
}

TEST(Channel, AnElementThatArrivesAfterTheLastReceiverIsDestroyed) {
  auto ends = make_channel<FifoQueue<Unassignable>>(2);
  const OnMove drop_the_receiver([&] { ends.second.reset(); });
  EXPECT_EQ(ends.first.push(Unassignable(1)), ok);
  EXPECT_EQ(Item::alive(), 0);
}

TEST(Channel, AKeptRangeHoldsItForEachLoop) {
  auto [sender, receiver] = make_channel<IntQueue>(2);
  put(sender, 1), put(sender, 2);
  auto items = receiver.items(1h);
  receiver.reset(), sender.reset();
  for (int loop = 0; loop != 2; ++loop) EXPECT_THROW((void)*items.begin(), StatusError);
}

TEST(Channel, ItsElementsNeedNotMove) {
  auto [sender, receiver] = make_channel<FifoQueue<std::atomic<int>>>(2);
  for (int value = 1; value <= 2; ++value) EXPECT_EQ(sender.try_emplace(value), ok);
  EXPECT_EQ(receiver.borrow()->load(), 1);
}

struct Question {
  Sender<IntQueue> reply;
};

TEST(Channel, AReplyQueueIsFreedByItsReaderWhileItsWriterIsStillAtWork) {
  auto [questions, inbox] = make_channel<FifoQueue<Question>>(1);
  const std::jthread server([own = std::move(inbox)] {
    for (int count = 0; const Question& question : own) (void)question.reply.push(count++);
  });
  for (int i = 0; i < 300; ++i) {
    auto [reply, answer] = make_channel<IntQueue>(1);
    EXPECT_EQ(questions.push({std::move(reply)}), ok);
    if (i % 2 == 0) continue;  // Or it does not even wait.
    EXPECT_EQ(answer.pop().value(), i);
  }
  questions.reset();
}

TEST(Channel, AQuestionThatNobodyWillReadEndsItsReplyQueue) {
  auto [questions, inbox] = make_channel<FifoQueue<Question>>(1);
  auto [reply, answer] = make_channel<IntQueue>(1);
  EXPECT_EQ(questions.push({std::move(reply)}), ok);
  inbox.reset();
  EXPECT_EQ(answer.try_pop().status(), closed);
}

TEST(Channel, ItsEndsWorkInSelectAndInCoroutines) {
  auto channel = make_channel<IntQueue>(1);
  const Receiver<IntQueue>& receiver = channel.second;
  Loop loop;
  const auto produce = [&](Sender<IntQueue> given) -> Task {
    const Sender<IntQueue> sender = std::move(given);
    EXPECT_TRUE(select(on_push(sender, 1, kIgnore)));
    for (const int value : std::array{2, 3}) (void)co_await async_push(sender, value, loop);
  };
  const Task producer = produce(std::move(channel.first));
  EXPECT_TRUE(select(on_pop(receiver, [](int value) { EXPECT_EQ(value, 1); })));
  loop.run();
  EXPECT_EQ(pop_any({&receiver})->second, 2);
  const AsyncPop third(receiver, loop);
  const AsyncPop end(receiver, loop);
  loop.run();
  EXPECT_EQ(third.value + end.value, 3);
  EXPECT_TRUE(third.status == closed || end.status == closed);
}

}  // namespace
}  // namespace sluice::test
