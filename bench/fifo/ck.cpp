#include <vector>

#include "fifo/matrix.hpp"

// ck_ring.h returns `false` as a pointer, which only C allows.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wkeyword-macro"
#endif
#define false 0
#include <ck_ring.h>
#undef false

namespace sluice::bench {
namespace {

/// Makes the calls that CK_RING_PROTOTYPE generates; the macro itself is not valid C++.
template <class T>
class CkRing {
 public:
  using Item = T;

  explicit CkRing(const Workload& workload) : slots_(workload.capacity) {
    ck_ring_init(&ring_, static_cast<unsigned>(workload.capacity));
  }

  bool try_push(T& item) {
    return _ck_ring_enqueue_mp(&ring_, slots_.data(), &item, sizeof(T), nullptr);
  }
  bool try_pop(T& item) { return _ck_ring_dequeue_mc(&ring_, slots_.data(), &item, sizeof(T)); }

 private:
  std::vector<T> slots_;
  alignas(CK_MD_CACHELINE) ck_ring_t ring_{};
};

const Suite suite([] {
  describe("ck", "Concurrency Kit's ring. Bounded, ordered, NOT lock-free. Trivial items only.");
  enter<CkRing, Word, Block>("ck");
});

}  // namespace
}  // namespace sluice::bench
