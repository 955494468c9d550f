#include <mutex>

#include <sluice/critical_section.hpp>

#include "section/locks.hpp"

namespace sluice::bench {
namespace {

const Suite suite([] {
  enter_lock<CriticalSection>("sluice");
  describe("std-mutex", "std::mutex; a waiter can starve");
  enter_lock<std::mutex>("std-mutex");
});

}  // namespace
}  // namespace sluice::bench
