#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <sluice/coordinator.hpp>
#include <sluice/detail/util/unique_function.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/platform/process.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Checks on a runner periodically until it is started. One thread, the watcher, serves all the
/// watchdogs of the process. It blocks every signal, and is joined when the last one is disarmed.
//
// START1. Checks run under the registry's mutex. So none is running after disarm(), or at a fork().
// START2. The watcher sleeps until `wakes_at`. A watchdog that is due sooner starts a new watcher.
// START3. A watcher that has been replaced does nothing more, and is joined outside the mutex.
class StartWatchdog {
 public:
  /// Calls `check` once every `period`, until it returns false. `check` must not throw.
  StartWatchdog(Wait period, UniqueFunction<bool> check)
      : period_(std::move(period)), check_(std::move(check)) {
    std::unique_ptr<Coordinator> other_watcher;  // START3
    const std::scoped_lock lock(registry_.mutex);
    const platform::TimePoint due = period_.deadline();
    Schedule own{{due, this}};       // Allocated first, as nothing may fail once it is listed.
    if (due < registry_.wakes_at) {  // START2
      other_watcher = std::make_unique<Coordinator>();
      platform::without_signals([&watcher = *other_watcher] {
        watcher.spawn("start watch", [&watcher] { run_watcher(watcher); });
      });
      registry_.watcher.swap(other_watcher);
      registry_.wakes_at = due;
    }
    position_ = registry_.schedule.insert(own.extract(own.begin()));
  }

  ~StartWatchdog() { disarm(); }
  StartWatchdog(const StartWatchdog&) = delete;
  StartWatchdog& operator=(const StartWatchdog&) = delete;

  /// May be called more than once. The caller must hold no lock that the check takes.
  void disarm() noexcept {
    std::unique_ptr<Coordinator> idle_watcher;  // START3
    const std::scoped_lock lock(registry_.mutex);
    if (position_) registry_.schedule.erase(*position_);
    position_.reset();
    if (registry_.schedule.empty()) idle_watcher = registry_.take_watcher();
  }

 private:
  using Schedule = std::multimap<platform::TimePoint, StartWatchdog*>;

  struct Registry {
    /// Defined in the library, so that all shared objects get the same one.
    [[nodiscard]] SLUICE_API static Registry& of_process();
    Registry();

    [[nodiscard]] std::unique_ptr<Coordinator> take_watcher() noexcept {
      wakes_at = platform::kNever;
      return std::move(watcher);
    }

    platform::Mutex mutex;
    Schedule schedule;
    std::unique_ptr<Coordinator> watcher;
    platform::TimePoint wakes_at = platform::kNever;
  };

  static void run_watcher(const Coordinator& watcher) {
    for (;;) {
      const platform::TimePoint next = run_due_checks(watcher);
      if (next == platform::kNever || watcher.wait_for_stop(next)) return;
    }
  }

  /// Returns when the next check is due.
  static platform::TimePoint run_due_checks(const Coordinator& watcher) {
    Registry& registry = Registry::of_process();
    const std::scoped_lock lock(registry.mutex);
    if (registry.watcher.get() != &watcher) return platform::kNever;  // START3

    Schedule& schedule = registry.schedule;
    const platform::TimePoint now = platform::now();
    while (!schedule.empty() && schedule.begin()->first <= now) {
      Schedule::node_type entry = schedule.extract(schedule.begin());
      StartWatchdog& watchdog = *entry.mapped();
      watchdog.position_.reset();
      if (!watchdog.check_()) continue;
      entry.key() = watchdog.period_.deadline();
      watchdog.position_ = schedule.insert(std::move(entry));
    }
    return registry.wakes_at = schedule.empty() ? platform::kNever : schedule.begin()->first;
  }

  Registry& registry_ = Registry::of_process();
  const Wait period_;
  UniqueFunction<bool> check_;
  std::optional<Schedule::iterator> position_;  // Under the registry's mutex.
};

}  // namespace sluice::detail
