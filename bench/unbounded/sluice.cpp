#include <sluice/unbounded_queue.hpp>

#include "driver/sluice_adapter.hpp"
#include "unbounded/rows.hpp"

namespace sluice::bench {
namespace {

struct Unbounded : SluiceAdapter<UnboundedQueue<Word>, Word> {
  explicit Unbounded(const Workload& /*workload*/) {}
};

const Suite suite([] { enter_unbounded<Unbounded>("sluice"); });

}  // namespace
}  // namespace sluice::bench
