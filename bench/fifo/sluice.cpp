#include <sluice/fifo_queue.hpp>

#include "driver/sluice_adapter.hpp"
#include "fifo/everyday.hpp"
#include "fifo/matrix.hpp"
#include "unbounded/rows.hpp"

namespace sluice::bench {
namespace {

template <class T>
struct Fifo : SluiceAdapter<FifoQueue<T>, T> {
  explicit Fifo(const Workload& workload) : SluiceAdapter<FifoQueue<T>, T>(workload.capacity) {}
};

const Suite suite([] {
  describe("sluice",
           "This library: the queue or call that the table is named for. In fifo/, select/ and "
           "async/ that is FifoQueue, which is bounded, ordered and lock-free.");
  enter<Fifo, Word, Block, std::string>("sluice");
  enter_everyday<Fifo<Word>>("sluice");
  describe("fifo-queue", "sluice's FifoQueue, beside the unbounded queues.");
  enter_unbounded<Fifo<Word>>("fifo-queue");
});

}  // namespace
}  // namespace sluice::bench
