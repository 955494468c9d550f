#include <cstddef>
#include <span>

#include <boost/lockfree/spsc_queue.hpp>

#include "spsc/rows.hpp"

namespace sluice::bench {
namespace {

class BoostSpsc {
 public:
  using Item = Word;

  explicit BoostSpsc(const Workload& workload) : queue_(workload.capacity) {}

  bool try_push(Item& item) { return queue_.push(item); }
  bool try_pop(Item& item) { return queue_.pop(item); }

  std::size_t try_push_many(std::span<Item> items) {
    return queue_.push(items.data(), items.size());
  }
  std::size_t try_pop_many(std::span<Item> items) { return queue_.pop(items.data(), items.size()); }

 private:
  boost::lockfree::spsc_queue<Item> queue_;
};

const Suite suite([] {
  describe("boost-spsc", "Boost.Lockfree's spsc_queue. Bounded, wait-free. Cannot sleep.");
  enter_spsc<BoostSpsc>("boost-spsc");
});

}  // namespace
}  // namespace sluice::bench
