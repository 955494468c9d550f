#include <sluice/detail/runners/start_watch.hpp>

namespace sluice::detail {

StartWatch::Roster& StartWatch::Roster::of_process() { return platform::per_process<Roster>(); }

StartWatch::Roster::Roster() {
  const auto in_child = [] {
    // Its thread is the parent's, and cannot be joined. The next new watch brings another.
    [[maybe_unused]] const Coordinator* const lost = of_process().dismiss_keeper().release();
    of_process().mutex.unlock();
  };
  platform::at_fork([] { of_process().mutex.lock(); }, [] { of_process().mutex.unlock(); },
                    in_child);
}

}  // namespace sluice::detail
