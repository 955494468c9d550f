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

/// Has a runner looked at every so often until it is started. One thread, the keeper, serves all
/// the watches of the process. It blocks every signal, and is joined when the last watch ends.
//
// START1. Looks are made under the roster's mutex. So none is under way after end(), or at a
//     fork().
// START2. The keeper sleeps until `wakes_at`. A watch that is due sooner brings a new keeper.
// START3. A keeper that is no longer the roster's does nothing more, and is joined outside the
//     mutex.
class StartWatch {
 public:
  /// Calls `look` once every `period`, until it returns false. It must not throw.
  StartWatch(Wait period, UniqueFunction<bool> look)
      : period_(std::move(period)), look_(std::move(look)) {
    std::unique_ptr<Coordinator> other_keeper;  // START3
    const std::scoped_lock lock(roster_.mutex);
    const platform::TimePoint due = period_.deadline();
    Schedule own{{due, this}};     // Allocated first, as nothing may fail once it is listed.
    if (due < roster_.wakes_at) {  // START2
      other_keeper = std::make_unique<Coordinator>();
      platform::without_signals([&keeper = *other_keeper] {
        keeper.spawn("start watch", [&keeper] { keep_watch(keeper); });
      });
      roster_.keeper.swap(other_keeper);
      roster_.wakes_at = due;
    }
    place_ = roster_.schedule.insert(own.extract(own.begin()));
  }

  ~StartWatch() { end(); }
  StartWatch(const StartWatch&) = delete;
  StartWatch& operator=(const StartWatch&) = delete;

  /// Repeatable. The caller must hold no lock that a look takes.
  void end() noexcept {
    std::unique_ptr<Coordinator> idle_keeper;  // START3
    const std::scoped_lock lock(roster_.mutex);
    if (place_) roster_.schedule.erase(*place_);
    place_.reset();
    if (roster_.schedule.empty()) idle_keeper = roster_.dismiss_keeper();
  }

 private:
  using Schedule = std::multimap<platform::TimePoint, StartWatch*>;

  struct Roster {
    /// In the library, so that all shared objects have the same.
    [[nodiscard]] SLUICE_API static Roster& of_process();
    Roster();

    [[nodiscard]] std::unique_ptr<Coordinator> dismiss_keeper() noexcept {
      wakes_at = platform::kNever;
      return std::move(keeper);
    }

    platform::Mutex mutex;
    Schedule schedule;
    std::unique_ptr<Coordinator> keeper;
    platform::TimePoint wakes_at = platform::kNever;
  };

  static void keep_watch(const Coordinator& keeper) {
    for (;;) {
      const platform::TimePoint next = make_round(keeper);
      if (next == platform::kNever || keeper.wait_for_stop(next)) return;
    }
  }

  /// Makes the looks that are due, and says when the next one is.
  static platform::TimePoint make_round(const Coordinator& keeper) {
    Roster& roster = Roster::of_process();
    const std::scoped_lock lock(roster.mutex);
    if (roster.keeper.get() != &keeper) return platform::kNever;  // START3

    Schedule& schedule = roster.schedule;
    const platform::TimePoint now = platform::now();
    while (!schedule.empty() && schedule.begin()->first <= now) {
      Schedule::node_type entry = schedule.extract(schedule.begin());
      StartWatch& watch = *entry.mapped();
      watch.place_.reset();
      if (!watch.look_()) continue;
      entry.key() = watch.period_.deadline();
      watch.place_ = schedule.insert(std::move(entry));
    }
    return roster.wakes_at = schedule.empty() ? platform::kNever : schedule.begin()->first;
  }

  Roster& roster_ = Roster::of_process();
  const Wait period_;
  UniqueFunction<bool> look_;
  std::optional<Schedule::iterator> place_;  // Under the roster's mutex.
};

}  // namespace sluice::detail
