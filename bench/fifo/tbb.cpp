#include <cstddef>
#include <utility>

#include <oneapi/tbb/concurrent_queue.h>

#include "fifo/matrix.hpp"

namespace sluice::bench {
namespace {

template <class T>
class Tbb {
 public:
  using Item = T;

  explicit Tbb(const Workload& workload) {
    queue_.set_capacity(static_cast<std::ptrdiff_t>(workload.capacity));
  }

  bool try_push(T& item) { return queue_.try_push(std::move(item)); }
  bool try_pop(T& item) { return queue_.try_pop(item); }

  void push(T& item) { queue_.push(std::move(item)); }
  bool pop(T& item) { return queue_.pop(item), true; }

 private:
  tbb::concurrent_bounded_queue<T> queue_;
};

const Suite suite([] {
  describe("tbb", "oneTBB's concurrent_bounded_queue. Bounded, ordered, NOT lock-free.");
  enter<Tbb, Word, Block, std::string>("tbb");
});

}  // namespace
}  // namespace sluice::bench
