#include <sluice/detail/runners/start_watchdog.hpp>

namespace sluice::detail {

StartWatchdog::Registry& StartWatchdog::Registry::of_process() {
  return platform::per_process<Registry>();
}

StartWatchdog::Registry::Registry() {
  const auto in_child = [] {
    // The child lacks the watcher's thread, and cannot join it. The next watchdog starts another.
    [[maybe_unused]] const Coordinator* const lost = of_process().take_watcher().release();
    of_process().mutex.unlock();
  };
  platform::at_fork([] { of_process().mutex.lock(); }, [] { of_process().mutex.unlock(); },
                    in_child);
}

}  // namespace sluice::detail
