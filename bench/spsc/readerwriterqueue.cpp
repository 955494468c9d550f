#include <readerwriterqueue/readerwritercircularbuffer.h>
#include <readerwriterqueue/readerwriterqueue.h>

#include "spsc/rows.hpp"

namespace sluice::bench {
namespace {

class ReaderWriter {
 public:
  using Item = Word;

  /// It keeps one slot spare. Asking for one fewer gets a single block, which is its fastest form.
  explicit ReaderWriter(const Workload& workload) : queue_(workload.capacity - 1) {}

  bool try_push(Item& item) { return queue_.try_enqueue(item); }
  bool try_pop(Item& item) { return queue_.try_dequeue(item); }

 private:
  moodycamel::ReaderWriterQueue<Item> queue_;
};

class ReaderWriterRing {
 public:
  using Item = Word;

  explicit ReaderWriterRing(const Workload& workload) : queue_(workload.capacity) {}

  bool try_push(Item& item) { return queue_.try_enqueue(item); }
  bool try_pop(Item& item) { return queue_.try_dequeue(item); }

  void push(Item& item) { queue_.wait_enqueue(item); }
  bool pop(Item& item) { return queue_.wait_dequeue(item), true; }

 private:
  moodycamel::BlockingReaderWriterCircularBuffer<Item> queue_;
};

const Suite suite([] {
  describe("readerwriterqueue",
           "moodycamel's ReaderWriterQueue, by the calls that never allocate. Bounded, wait-free. "
           "Cannot sleep.");
  enter_spsc<ReaderWriter>("readerwriterqueue");
  describe("readerwriter-ring",
           "moodycamel's BlockingReaderWriterCircularBuffer. Bounded, and both sides can sleep.");
  enter_spsc<ReaderWriterRing>("readerwriter-ring");
});

}  // namespace
}  // namespace sluice::bench
