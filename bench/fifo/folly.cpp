#include <utility>

#include <folly/MPMCQueue.h>

#include "fifo/matrix.hpp"

namespace sluice::bench {
namespace {

template <class T>
class Folly {
 public:
  using Item = T;

  explicit Folly(const Workload& workload) : queue_(workload.capacity) {}

  bool try_push(T& item) { return queue_.write(std::move(item)); }
  bool try_pop(T& item) { return queue_.read(item); }

  void push(T& item) { queue_.blockingWrite(std::move(item)); }
  bool pop(T& item) { return queue_.blockingRead(item), true; }

 private:
  folly::MPMCQueue<T> queue_;
};

const Suite suite([] {
  describe("folly", "folly's MPMCQueue. Bounded, ordered, NOT lock-free.");
  enter<Folly, Word, Block, std::string>("folly");
});

}  // namespace
}  // namespace sluice::bench
