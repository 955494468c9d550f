#include <cassert>  // xenium uses it without including it.
#include <utility>

#include <xenium/vyukov_bounded_queue.hpp>

#include "fifo/matrix.hpp"

namespace sluice::bench {
namespace {

template <class T, bool kWeak>
class Xenium {
 public:
  using Item = T;

  explicit Xenium(const Workload& workload) : queue_(workload.capacity) {}

  bool try_push(T& item) { return queue_.try_push(std::move(item)); }
  bool try_pop(T& item) { return queue_.try_pop(item); }

 private:
  xenium::vyukov_bounded_queue<T, xenium::policy::default_to_weak<kWeak>> queue_;
};

template <class T>
using Strong = Xenium<T, false>;
template <class T>
using Weak = Xenium<T, true>;

const Suite suite([] {
  describe("xenium", "xenium's Vyukov ring, default calls. Bounded, ordered, NOT lock-free.");
  enter<Strong, Word>("xenium");
  describe("xenium-weak",
           "The same by its weak calls, which is the plain Vyukov ring: it may say full or empty "
           "when it is not. Bounded, ordered, NOT lock-free.");
  enter<Weak, Word, Block, std::string>("xenium-weak");
});

}  // namespace
}  // namespace sluice::bench
