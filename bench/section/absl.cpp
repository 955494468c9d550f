#include <absl/synchronization/mutex.h>

#include "section/locks.hpp"

namespace sluice::bench {
namespace {

struct AbslMutex {
  void lock() { mutex.Lock(); }
  void unlock() { mutex.Unlock(); }

  absl::Mutex mutex;
};

const Suite suite([] {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  describe("absl-mutex", "absl::Mutex, with deadlock detection off");
  enter_lock<AbslMutex>("absl-mutex");
});

}  // namespace
}  // namespace sluice::bench
