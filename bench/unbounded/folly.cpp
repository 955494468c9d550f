#include <folly/concurrency/UnboundedQueue.h>

#include "unbounded/rows.hpp"

namespace sluice::bench {
namespace {

/// The polling rows get the form that cannot sleep, whose pushes need not look for a sleeper.
template <bool kMayBlock>
class FollyUnbounded {
 public:
  using Item = Word;

  explicit FollyUnbounded(const Workload& /*workload*/) {}

  bool try_push(Item& item)
    requires(!kMayBlock)
  {
    return queue_.enqueue(item), true;
  }
  void push(Item& item)
    requires kMayBlock
  {
    queue_.enqueue(item);
  }

  bool try_pop(Item& item) { return queue_.try_dequeue(item); }
  bool pop(Item& item) { return queue_.dequeue(item), true; }

 private:
  folly::UMPMCQueue<Item, kMayBlock> queue_;
};

const Suite suite([] {
  describe("folly-unbounded", "folly's UMPMCQueue. NOT bounded, ordered, NOT lock-free.");
  enter_unbounded<FollyUnbounded<false>>("folly-unbounded");
  enter_unbounded<FollyUnbounded<true>>("folly-unbounded");
});

}  // namespace
}  // namespace sluice::bench
