// ShuffleQueue beside the pool that it replaces, both kept nine-tenths full by their floors.

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <sluice/detail/util/random.hpp>
#include <sluice/shuffle_queue.hpp>

#include "driver/one_thread.hpp"
#include "driver/race.hpp"
#include "driver/sluice_adapter.hpp"
#include "driver/stream.hpp"

namespace sluice::bench {
namespace {

template <class T>
struct Shuffle : SluiceAdapter<ShuffleQueue<T>, T> {
  explicit Shuffle(const Workload& workload)
      : SluiceAdapter<ShuffleQueue<T>, T>(ShuffleOptions{workload.capacity, workload.floor, 1}) {}
};

/// One vector under one mutex, as in TensorFlow, with the same generator as ShuffleQueue.
template <class T>
class MutexPool {
 public:
  using Item = T;

  explicit MutexPool(const Workload& workload)
      : capacity_(workload.capacity), floor_(workload.floor) {
    items_.reserve(capacity_);
  }

  bool try_push(Item& item) { return add(Lock(mutex_), {&item, 1}) != 0; }
  bool try_pop(Item& item) { return draw(Lock(mutex_), {&item, 1}) != 0; }

  void push(Item& item) { add(await_room(), {&item, 1}); }
  bool pop(Item& item) { return pop_many({&item, 1}) != 0; }

  void push_many(std::span<Item> items) {
    while (!items.empty()) items = items.subspan(add(await_room(), items));
  }
  std::size_t pop_many(std::span<Item> items) {
    Lock lock(mutex_);
    above_floor_.wait(lock, [&] { return items_.size() > floor_ || closed_; });
    return draw(std::move(lock), items);
  }

  void close() {
    const Lock lock(mutex_);
    closed_ = true;
    floor_ = 0;
    above_floor_.notify_all();
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  Lock await_room() {
    Lock lock(mutex_);
    has_room_.wait(lock, [&] { return items_.size() < capacity_; });
    return lock;
  }

  std::size_t add(Lock lock, std::span<Item> items) {
    items = items.first(std::min(items.size(), capacity_ - items_.size()));
    for (const Item& item : items) items_.push_back(item);
    return finish(std::move(lock), above_floor_, items.size());
  }

  std::size_t draw(Lock lock, std::span<Item> items) {
    items = items.first(std::min(items.size(), items_.size() - std::min(items_.size(), floor_)));
    for (Item& item : items) {
      Item& drawn = items_[random_.below(items_.size())];
      item = drawn;
      drawn = items_.back();
      items_.pop_back();
    }
    return finish(std::move(lock), has_room_, items.size());
  }

  static std::size_t finish(Lock lock, std::condition_variable& other_side, std::size_t moved) {
    lock.unlock();
    if (moved != 0) moved == 1 ? other_side.notify_one() : other_side.notify_all();
    return moved;
  }

  const std::size_t capacity_;
  std::size_t floor_;
  bool closed_ = false;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable above_floor_;
  std::vector<Item> items_;
  detail::Random random_{1};
};

Workload sized(Workload workload, std::size_t capacity) {
  workload.capacity = capacity;
  workload.floor = capacity / 10 * 9;
  return workload;
}

template <class Pool>
void enter_large(const std::string& subject) {
  for (const unsigned pairs : {1U, 2U}) {
    const Workload workload = sized({.producers = pairs, .consumers = pairs}, 10'000);
    add_stream<Pool, BlockingCalls>("shuffle", subject, workload);
    add_stream<Pool, BlockingBatchCalls>("shuffle", subject, workload);
  }
}

template <template <class> class PoolOf>
void enter(const std::string& subject) {
  enter_large<PoolOf<Bytes<256>>>(subject);
  enter_large<PoolOf<Bytes<2048>>>(subject);
  using Pool = PoolOf<Word>;
  for (const std::size_t capacity : {10'000U, 1'000'000U}) {
    add_variants("shuffle/blocking/1thread/8B/cap" + std::to_string(capacity) + '/' + subject,
                 push_then_pop<Pool, BlockingCalls>, sized({}, capacity), false);
    for (const Workload& threads : balanced_workloads()) {
      add_stream<Pool, BlockingCalls>("shuffle", subject, sized(threads, capacity));
      add_stream<Pool, BlockingBatchCalls>("shuffle", subject, sized(threads, capacity));
    }
  }
  add_stream<Pool, TryCalls>("shuffle", subject, sized({.producers = 2, .consumers = 2}, 10'000));
  add_races<Pool>("shuffle", subject, sized({}, 10'000));
}

const Suite suite([] {
  describe("mutex-pool",
           "A std::vector under a std::mutex, with two condition variables. "
           "Bounded, uniform, NOT lock-free.");
  enter<Shuffle>("sluice");
  enter<MutexPool>("mutex-pool");
});

}  // namespace
}  // namespace sluice::bench
