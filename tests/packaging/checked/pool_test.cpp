// A GoogleTest program that knows nothing of the checker. FAULT in the environment plants a fault.

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include <gtest/gtest.h>

#include <sluice/fifo_queue.hpp>

namespace {

bool has(std::string_view fault) {
  const char* const planted = std::getenv("FAULT");  // NOLINT(concurrency-mt-unsafe)
  return planted != nullptr && planted == fault;
}

class Pool {
 public:
  ~Pool() { tasks_.close(); }

  std::future<int> submit(std::packaged_task<int()> task) {
    std::future<int> result = task.get_future();
    ++pending_;
    EXPECT_EQ(tasks_.push(std::move(task)), sluice::Status::ok);
    return result;
  }

  void await_idle() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return pending_ == 0; });  // lost_wake_up
  }

 private:
  void work() {
    for (auto&& task : tasks_) {
      task();
      std::unique_lock lock(mutex_, std::defer_lock);
      if (!has("lost_wake_up")) lock.lock();
      if (--pending_ == 0) idle_.notify_all();
    }
  }

  sluice::FifoQueue<std::packaged_task<int()>> tasks_{1};
  std::mutex mutex_;
  std::condition_variable idle_;
  std::atomic<int> pending_ = 0;
  std::array<std::jthread, 2> workers_{std::jthread([this] { work(); }),
                                       std::jthread([this] { work(); })};
};

using Task = std::packaged_task<int()>;

TEST(Pool, PublishesAValue) {
  std::atomic<int> value;
  std::atomic<bool> ready;
  Pool pool;
  auto written = pool.submit(Task([&] {
    value.store(1, std::memory_order_relaxed);
    ready.store(true, has("weak_order") ? std::memory_order_relaxed : std::memory_order_release);
    return 0;
  }));
  while (!ready.load(std::memory_order_acquire)) std::this_thread::yield();
  EXPECT_EQ(value.load(std::memory_order_relaxed), 1);  // weak_order
  pool.await_idle();
}

TEST(Pool, SharesACounter) {
  auto count = std::make_unique<int>();
  Pool pool;
  const auto increment = [raw = count.get()] { return ++*raw; };  // data_race, use_after_free
  auto first = pool.submit(Task(increment));
  if (!has("data_race")) first.wait();
  auto second = pool.submit(Task(increment));
  if (has("use_after_free")) count.reset();
  EXPECT_EQ(first.get() + second.get(), 3);
}

TEST(Pool, SharesAFreeList) {
  // The head is a node, from 1, plus a multiple of 4 that counts the changes.
  std::array<std::atomic<unsigned>, 4> next{0, 2, 3, 0};
  std::atomic<unsigned> head = 1;
  const auto swing = [&](unsigned& old, unsigned node) {
    return head.compare_exchange_strong(old, has("aba") ? node : old / 4 * 4 + 4 + node);
  };
  const auto take = [&] {
    unsigned old = head;
    while (old % 4 != 0 && !swing(old, next[old % 4])) {
    }
    return static_cast<int>(old % 4);
  };
  const auto give = [&](int node) {
    unsigned old = head;
    do {
      next[static_cast<unsigned>(node)] = old % 4;
    } while (!swing(old, static_cast<unsigned>(node)));
  };

  Pool pool;
  auto theirs = pool.submit(Task(take));
  const int borrowed = take();
  int sum = take();
  give(borrowed);
  sum += theirs.get();
  while (const int node = take()) sum += node;
  EXPECT_EQ(sum, 1 + 2 + 3);  // aba
}

}  // namespace
