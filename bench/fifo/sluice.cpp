#include <sluice/fifo_queue.hpp>

#include "driver/sluice_adapter.hpp"
#include "fifo/matrix.hpp"

namespace sluice::bench {
namespace {

template <class T>
struct Fifo : SluiceAdapter<FifoQueue<T>, T> {
  explicit Fifo(const Workload& workload) : SluiceAdapter<FifoQueue<T>, T>(workload.capacity) {}
};

const Suite suite([] {
  describe("sluice", "This library. Its FifoQueue is bounded, ordered and lock-free.");
  enter<Fifo, Word, Block, std::string>("sluice");
});

}  // namespace
}  // namespace sluice::bench
