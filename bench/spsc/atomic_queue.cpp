#include <memory>

#include <atomic_queue/atomic_queue.h>

#include "spsc/rows.hpp"

namespace sluice::bench {
namespace {

class AtomicQueueSpsc {
 public:
  using Item = Word;

  explicit AtomicQueueSpsc(const Workload& workload)
      : queue_(static_cast<unsigned>(workload.capacity)) {}

  bool try_push(Item& item) { return queue_.try_push(item); }
  bool try_pop(Item& item) { return queue_.try_pop(item); }

 private:
  atomic_queue::AtomicQueueB<Item, std::allocator<Item>, /*NIL=*/0, /*MAXIMIZE_THROUGHPUT=*/true,
                             /*TOTAL_ORDER=*/false, /*SPSC=*/true>
      queue_;
};

const Suite suite([] {
  describe("atomic_queue-spsc",
           "atomic_queue's form for one producer and one consumer. Bounded. Cannot sleep, or hold "
           "a zero.");
  enter_spsc<AtomicQueueSpsc>("atomic_queue-spsc");
});

}  // namespace
}  // namespace sluice::bench
