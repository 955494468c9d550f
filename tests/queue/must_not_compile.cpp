// Each macro switches on one misuse, which must fail with a plain message. With none, it compiles.

#include <memory>
#include <vector>

#include <sluice/fifo_queue.hpp>

struct Element {
  Element() = default;
  Element(Element&&) = delete;
#ifdef THROWING_DESTRUCTOR
  ~Element() noexcept(false);
#endif
};

int main() {
  sluice::FifoQueue<Element> elements(1);

#ifdef PUSHED_IMMOVABLE
  (void)elements.push(Element());
#endif
#ifdef POPPED_IMMOVABLE
  (void)elements.pop();
#endif
#ifdef QUEUE_IN_A_VECTOR
  std::vector<sluice::FifoQueue<int>> queues;
  queues.emplace_back(1);
#endif
#ifdef COPIED_MOVE_ONLY_RANGE
  sluice::FifoQueue<std::unique_ptr<int>> pointers(1);
  std::vector<std::unique_ptr<int>> named(1);
  (void)pointers.push_many(named);
#endif
#ifdef COPIED_MOVE_ONLY_VALUE
  sluice::FifoQueue<std::unique_ptr<int>> pointers(1);
  std::unique_ptr<int> named;
  (void)pointers.push(named);
#endif
#ifdef MOVED_RANGE_OF_ANOTHER_TYPE
  sluice::FifoQueue<std::shared_ptr<int>> shared(1);
  (void)shared.push_many(std::vector<std::unique_ptr<int>>(2));  // A refused one would be lost.
#endif
}
