#include <cstddef>

#include <readerwriterqueue/readerwritercircularbuffer.h>
#include <readerwriterqueue/readerwriterqueue.h>

#include "in_place/rows.hpp"
#include "spsc/rows.hpp"

namespace sluice::bench {
namespace {

template <class Queue, std::size_t kSpareSlots>
struct Polled {
  using Item = Word;

  explicit Polled(const Workload& workload) : queue(workload.capacity - kSpareSlots) {}

  bool try_push(Item& item) { return queue.try_enqueue(item); }
  bool try_pop(Item& item) { return queue.try_dequeue(item); }

  Queue queue;
};

/// It adds a spare slot. Asking for one fewer gets a single block, which is its fastest form.
using ReaderWriter = Polled<moodycamel::ReaderWriterQueue<Word>, 1>;

struct ReaderWriterRing : Polled<moodycamel::BlockingReaderWriterCircularBuffer<Word>, 0> {
  using Polled::Polled;

  void push(Item& item) { queue.wait_enqueue(item); }
  bool pop(Item& item) { return queue.wait_dequeue(item), true; }
};

struct InPlace {
  using Item = Block;

  explicit InPlace(const Workload& workload) : queue(workload.capacity - 1) {}

  bool try_push(Item& item) { return queue.try_emplace(item); }
  bool try_pop(Item& item) {
    const Page* const page = queue.peek();
    if (page == nullptr) return false;
    item = page->used;
    return queue.pop();
  }

  moodycamel::ReaderWriterQueue<Page> queue;
};

const Suite suite([] {
  describe("readerwriterqueue",
           "moodycamel's ReaderWriterQueue, by the calls that never allocate. Bounded, wait-free. "
           "Cannot sleep.");
  enter_spsc<ReaderWriter>("readerwriterqueue");
  enter_in_place<InPlace>("spsc", "readerwriterqueue");
  describe("readerwriter-ring",
           "moodycamel's BlockingReaderWriterCircularBuffer. Bounded, and both sides can sleep.");
  enter_spsc<ReaderWriterRing>("readerwriter-ring");
});

}  // namespace
}  // namespace sluice::bench
