#include <sluice/fifo_queue.hpp>
#include <sluice/spsc_queue.hpp>

#include "in_place/rows.hpp"

namespace sluice::bench {
namespace {

template <class Queue>
struct InPlace {
  using Item = Block;

  explicit InPlace(const Workload& workload) : queue(workload.capacity) {}

  [[gnu::always_inline]] bool try_push(Item& item) {
    auto cell = queue.try_reserve();
    if (!cell) return false;
    cell.emplace(item);
    return cell.commit() == Status::ok;
  }
  [[gnu::always_inline]] bool try_pop(Item& item) {
    const auto page = queue.try_borrow();
    if (page) item = page->used;
    return static_cast<bool>(page);
  }

  Queue queue;
};

struct Moved {
  using Item = Block;

  explicit Moved(const Workload& workload) : queue(workload.capacity) {}

  [[gnu::always_inline]] bool try_push(Item& item) {
    return queue.try_push(Page(item)) == Status::ok;
  }
  [[gnu::always_inline]] bool try_pop(Item& item) {
    const Result<Page> page = queue.try_pop();
    if (page) item = page->used;
    return page.has_value();
  }

  FifoQueue<Page> queue;
};

const Suite suite([] {
  describe("push-pop",
           "The same FifoQueue, by try_push() and try_pop(), which move the whole page.");
  enter_in_place<InPlace<SpscQueue<Page>>>("spsc", "sluice");
  enter_in_place<InPlace<FifoQueue<Page>>>("fifo", "sluice");
  enter_in_place<Moved>("fifo", "push-pop");
});

}  // namespace
}  // namespace sluice::bench
