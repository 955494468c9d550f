// One thread is suspended inside an element's move, in the middle of its call. The others go on.

#include "support/frozen.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>
#include <thread>
#include <utility>

#include "queue/kinds.hpp"
#include "support/any_queue.hpp"
#include "support/item.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

class FrozenInMove : public testing::TestWithParam<QueueConfig> {
 protected:
  void TearDown() override {
    queue_.reset();
    EXPECT_EQ(Item::alive(), 0);
  }

  AnyQueue& make(std::size_t capacity) {
    QueueConfig config = GetParam();
    config.capacity = capacity;
    config.shards = 2;
    queue_ = AnyQueue::make(config);
    capacity_ = capacity;
    return *queue_;
  }

  /// Pushes the next `count` values. Every test uses 0, 1, 2 ... and each value once.
  Request next_push(std::size_t count) {
    const int first = std::exchange(pushed_, pushed_ + static_cast<int>(count));
    return {count == 1 ? Op::try_push : Op::push_many, count, first};
  }
  void store(std::size_t count) { ASSERT_EQ(queue_->perform(next_push(count), 0s).status, ok); }
  void note(const Ints& values) { popped_.insert(popped_.end(), values.begin(), values.end()); }
  void take_all() { note(queue_->perform({Op::try_pop_many, capacity_}).values); }

  /// Two threads complete `pairs` successful pushes and pops, by `try_` calls alone.
  void run_pairs(int pairs) {
    const auto pop = [this] {
      for (;; std::this_thread::yield()) {
        if (const Result<Item> item = queue_->try_pop()) return item->value();
      }
    };
    const auto work = [&](int first, Ints& popped) {
      for (int value = first; value < first + pairs / 2; ++value) {
        while (queue_->try_push(Item(value)) != ok) std::this_thread::yield();
        popped.push_back(pop());
      }
    };
    Ints theirs;
    std::thread other(work, pushed_ + pairs / 2, std::ref(theirs));
    work(pushed_, popped_);
    other.join();
    note(theirs);
    pushed_ += pairs;
  }

  void expect_everything_once_and_the_whole_capacity() {
    for (int lap = 0; lap < 20; ++lap) {
      take_all();
      ASSERT_EQ(queue_->size(), 0U);
      store(capacity_);
      if (!GetParam().unbounded) {
        ASSERT_EQ(queue_->perform({Op::try_push}).status, full);
      }
    }
    take_all();
    Ints times_popped(static_cast<std::size_t>(pushed_));
    for (const int value : popped_) ++times_popped.at(static_cast<std::size_t>(value));
    EXPECT_EQ(std::ranges::count(times_popped, 1), pushed_);
  }

  void go_past(const Request& request, int nth_move, int pairs) {
    Frozen frozen(*queue_, request, nth_move);
    run_pairs(pairs);
    const Call call = frozen.thaw();
    EXPECT_EQ(call.status, ok);
    if (is_pop(call.op)) note(call.values);
    expect_everything_once_and_the_whole_capacity();
  }

  std::unique_ptr<AnyQueue> queue_;
  std::size_t capacity_ = 0;
  int pushed_ = 0;
  Ints popped_;
};

INSTANTIATE_TEST_SUITE_P(, FrozenInMove,
                         testing::Values(kFifoQueue, kShuffleQueue, kUnboundedQueue),
                         [](const auto& kind) {
                           if (kind.param.unbounded) return "Unbounded";
                           return kind.param.order == Order::fifo ? "Fifo" : "Shuffle";
                         });

constexpr int kPairs = 100'000;

TEST_P(FrozenInMove, AProducerStopsNobody) {
  make(4);
  go_past(next_push(1), 1, kPairs);
}

TEST_P(FrozenInMove, AConsumerStopsNobody) {
  make(4);
  store(1);
  go_past({Op::try_pop}, 1, kPairs);
}

TEST_P(FrozenInMove, ABatchProducerStopsNobody) {
  make(4);
  go_past(next_push(4), 2, kPairs);
}

TEST_P(FrozenInMove, ABatchConsumerStopsNobody) {
  make(4);
  store(4);
  go_past({Op::pop_exactly, 4}, 2, kPairs);
}

TEST_P(FrozenInMove, NorDoesABatchAtAnyOfItsMovesOrOfAnySize) {
  for (const std::size_t size : {2U, 3U, 200U}) {
    make(size);
    for (const int nth_move : {1, 2, static_cast<int>(size)}) {
      for (const Op op : {Op::try_pop_many, Op::pop_up_to, Op::pop_exactly}) {
        store(size);
        Frozen consumer(*queue_, {op, size}, nth_move);
        run_pairs(300);
        note(consumer.thaw().values);
        take_all();
      }
      Frozen producer(*queue_, next_push(size), nth_move);
      take_all();  // What it has stored and what it has in flight may fill the queue.
      run_pairs(300);
      EXPECT_EQ(producer.thaw().status, ok);
      take_all();
    }
    expect_everything_once_and_the_whole_capacity();
  }
}

TEST_P(FrozenInMove, NorDoSeveralThreadsAtOnce) {
  make(8);
  std::deque<Frozen> frozen;
  for (int i = 0; i < 3; ++i) {
    store(1);
    frozen.emplace_back(*queue_, Request{Op::try_pop});
    frozen.emplace_back(*queue_, next_push(1));
    run_pairs(500);
  }
  for (Frozen& thread : frozen) {
    const Call call = thread.thaw();
    EXPECT_EQ(call.status, ok);
    if (is_pop(call.op)) note(call.values);
  }
  expect_everything_once_and_the_whole_capacity();
}

TEST_P(FrozenInMove, TheLongestBatchLeavesSpareCellsForOtherStragglers) {
  AnyQueue& queue = make(200);
  store(200);
  const Frozen batch(queue, {Op::try_pop_many, 64});
  std::deque<Frozen> singles;
  for (int i = 0; i < 32; ++i) singles.emplace_back(queue, Request{Op::try_pop});
  for (int lap = 0; lap < 3; ++lap) {
    take_all();
    store(200);
  }
}

TEST_P(FrozenInMove, AProducerHidesNoLaterElement) {
  AnyQueue& queue = make(4);
  Frozen producer(queue, {Op::push, 1, 1});
  EXPECT_EQ(queue.perform({Op::try_pop}).status, empty);
  EXPECT_EQ(queue.perform({Op::push, 1, 7}).status, ok);
  EXPECT_EQ(queue.perform({Op::try_pop}).values, Ints{7});
  EXPECT_EQ(producer.thaw().status, ok);
  EXPECT_EQ(queue.perform({Op::try_pop}).values, Ints{1});
}

TEST_P(FrozenInMove, AProducerHidesNoLaterElementFromASleeper) {
  AnyQueue& queue = make(4);
  const Frozen producer(queue, {Op::push, 1, 1});
  Sleeper consumer([&] { return queue.perform({Op::pop}).status; });
  EXPECT_EQ(queue.perform({Op::push, 1, 7}).status, ok);
  EXPECT_EQ(consumer.result(), ok);
}

TEST_P(FrozenInMove, AConsumerKeepsNoProducerAsleep) {
  if (GetParam().unbounded) GTEST_SKIP() << "no producer ever sleeps";
  for (const Op op : {Op::pop, Op::pop_up_to, Op::pop_exactly}) {
    AnyQueue& queue = make(1);
    store(1);
    Sleeper producer([&] { return queue.perform({Op::push}).status; });
    const Frozen consumer(queue, {op});
    EXPECT_EQ(producer.result(), ok);
  }
}

TEST_P(FrozenInMove, AProducerDelaysNoEndAndKeepsItsValue) {
  for (const auto& [op, end] : {std::pair(Op::close, closed), std::pair(Op::cancel, cancelled)}) {
    AnyQueue& queue = make(4);
    Frozen producer(queue, {Op::try_push, 1, 1});
    queue.perform({op});
    EXPECT_EQ(queue.perform({Op::try_pop}).status, end);
    EXPECT_EQ(producer.thaw().status, end);
    EXPECT_EQ(queue.perform({Op::try_pop}).status, end);
  }
}

TEST_P(FrozenInMove, ABatchThatWasOvertakenStillFinishesAfterAClose) {
  AnyQueue& queue = make(24);  // Large enough for the batch to be one run.
  Frozen producer(queue, {Op::push_many, 3, 1}, 2);
  EXPECT_EQ(queue.perform({Op::push, 1, 0}).status, ok);
  queue.perform({Op::close});
  take_all();
  EXPECT_EQ(queue.perform({Op::try_pop}).status, empty);
  EXPECT_EQ(producer.thaw().status, ok);
  note(queue.perform({Op::pop_up_to, 9}).values);
  if (GetParam().order == Order::any) std::ranges::sort(popped_);
  EXPECT_EQ(popped_, sequence(0, 3));
}

TEST_P(FrozenInMove, PopExactlyWaitsForNoProducerThatBeganAmongItsElements) {
  AnyQueue& queue = make(4);
  store(1);
  Frozen producer(queue, next_push(1));
  store(1);
  note(queue.perform({Op::pop_exactly, 2}, 0s).values);
  std::ranges::sort(popped_);
  EXPECT_EQ(popped_, (Ints{0, 2}));
  EXPECT_EQ(producer.thaw().status, ok);
  expect_everything_once_and_the_whole_capacity();
}

}  // namespace
}  // namespace sluice::test
