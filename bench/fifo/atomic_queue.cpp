#include <utility>

#include <atomic_queue/atomic_queue.h>

#include "fifo/matrix.hpp"

namespace sluice::bench {
namespace {

template <class T>
struct FastestFor {
  using Queue = atomic_queue::AtomicQueueB2<T>;
};

/// For items that fit an atomic and are never zero.
template <>
struct FastestFor<Word> {
  using Queue = atomic_queue::AtomicQueueB<Word>;
};

/// Its push() and pop() spin and never sleep, so it enters the polling rows alone.
template <class T>
class AtomicQueue {
 public:
  using Item = T;

  explicit AtomicQueue(const Workload& workload)
      : queue_(static_cast<unsigned>(workload.capacity)) {}

  bool try_push(T& item) { return queue_.try_push(std::move(item)); }
  bool try_pop(T& item) { return queue_.try_pop(item); }

 private:
  typename FastestFor<T>::Queue queue_;
};

const Suite suite([] {
  describe("atomic_queue",
           "atomic_queue. Bounded, but raises the capacity to 64 (8-byte items) or 4096 (others). "
           "NOT ordered between threads a lap apart, NOT lock-free.");
  enter<AtomicQueue, Word, Block, std::string>("atomic_queue");
});

}  // namespace
}  // namespace sluice::bench
