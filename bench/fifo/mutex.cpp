#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <span>
#include <utility>

#include "fifo/everyday.hpp"
#include "fifo/matrix.hpp"

namespace sluice::bench {
namespace {

/// The queue that most programs write for themselves.
template <class T>
class MutexQueue {
 public:
  using Item = T;

  explicit MutexQueue(const Workload& workload) : capacity_(workload.capacity) {}

  bool try_push(T& item) { return try_push_many({&item, 1}) != 0; }
  bool try_pop(T& item) { return try_pop_many({&item, 1}) != 0; }

  void push(T& item) { push_many({&item, 1}); }
  bool pop(T& item) { return pop_many({&item, 1}) != 0; }

  std::size_t try_push_many(std::span<T> items) { return put(Lock(mutex_), items); }
  std::size_t try_pop_many(std::span<T> items) { return take(Lock(mutex_), items); }

  void push_many(std::span<T> items) {
    while (!items.empty()) {
      Lock lock(mutex_);
      has_room_.wait(lock, [&] { return items_.size() < capacity_; });
      items = items.subspan(put(std::move(lock), items));
    }
  }
  std::size_t pop_many(std::span<T> items) {
    Lock lock(mutex_);
    has_items_.wait(lock, [&] { return !items_.empty(); });
    return take(std::move(lock), items);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  std::size_t put(Lock lock, std::span<T> items) {
    const std::size_t count = std::min(items.size(), capacity_ - items_.size());
    for (T& item : items.first(count)) items_.push_back(std::move(item));
    lock.unlock();
    notify(has_items_, count);
    return count;
  }

  std::size_t take(Lock lock, std::span<T> items) {
    const std::size_t count = std::min(items.size(), items_.size());
    for (T& item : items.first(count)) {
      item = std::move(items_.front());
      items_.pop_front();
    }
    lock.unlock();
    notify(has_room_, count);
    return count;
  }

  static void notify(std::condition_variable& waiters, std::size_t count) {
    if (count == 1) waiters.notify_one();
    if (count > 1) waiters.notify_all();
  }

  const std::size_t capacity_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable has_items_;
  std::deque<T> items_;
};

const Suite suite([] {
  describe("mutex",
           "std::mutex; as a queue, with a std::deque and two condition variables. "
           "Bounded, ordered, NOT lock-free.");
  enter<MutexQueue, Word, Block, std::string>("mutex");
  enter_everyday<MutexQueue<Word>>("mutex");
  add_paces("paced/spsc", "mutex", paced<MutexQueue<Word>>);
});

}  // namespace
}  // namespace sluice::bench
