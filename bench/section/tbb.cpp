#include <oneapi/tbb/mutex.h>

#include "section/locks.hpp"

namespace sluice::bench {
namespace {

const Suite suite([] {
  describe("tbb-mutex", "oneTBB's mutex; a waiter can starve, and cannot time out");
  enter_lock<oneapi::tbb::mutex>("tbb-mutex");
});

}  // namespace
}  // namespace sluice::bench
