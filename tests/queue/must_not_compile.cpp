// Each macro switches on one misuse, which must fail with a plain message. With none, it compiles.

#include <memory>
#include <vector>

#include <sluice/fifo_queue.hpp>

struct Element {
  Element() = default;
#ifdef THROWING_MOVE
  Element(Element&&) noexcept(false);
#endif
#ifdef THROWING_DESTRUCTOR
  ~Element() noexcept(false);
#endif
};

int main() {
  const sluice::FifoQueue<Element> elements(1);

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
