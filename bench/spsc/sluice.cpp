#include <sluice/spsc_queue.hpp>

#include "driver/paced.hpp"
#include "driver/sluice_adapter.hpp"
#include "spsc/rows.hpp"

namespace sluice::bench {
namespace {

struct Spsc : SluiceAdapter<SpscQueue<Word>, Word> {
  explicit Spsc(const Workload& workload) : SluiceAdapter(workload.capacity) {}
};

const Suite suite([] {
  enter_spsc<Spsc>("sluice");
  add_paces("paced/spsc", "sluice", paced<Spsc>);
});

}  // namespace
}  // namespace sluice::bench
