#include <boost/lockfree/queue.hpp>

#include "fifo/matrix.hpp"

namespace sluice::bench {
namespace {

template <class T>
class Boost {
 public:
  using Item = T;

  explicit Boost(const Workload& workload) : queue_(workload.capacity) {}

  bool try_push(T& item) { return queue_.bounded_push(item); }
  bool try_pop(T& item) { return queue_.pop(item); }

 private:
  boost::lockfree::queue<T> queue_;
};

const Suite suite([] {
  describe("boost", "Boost.Lockfree's queue. Bounded, ordered, lock-free. Trivial items only.");
  enter<Boost, Word, Block>("boost");
});

}  // namespace
}  // namespace sluice::bench
