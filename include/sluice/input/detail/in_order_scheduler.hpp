#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <limits>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/critical_section.hpp>
#include <sluice/detail/lock/binary_semaphore.hpp>
#include <sluice/input/detail/byte_budget.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// Which source gives the next step. There are as many sources as threads.
enum class SourceChoice {
  own,          ///< Any free thread reads its own. The sources share one stream, and end together.
  round_robin,  ///< Each in turn, until all are exhausted. Any thread may read any source.
  pinned,       ///< As `round_robin`, but only a source's own thread may read it.
};

struct InOrderPlan {
  SourceChoice choice;
  std::size_t window;  ///< How many steps may be read and not yet delivered.
  /// No read begins while the finished steps that await delivery hold this many bytes.
  std::size_t buffered_bytes = kNoByteLimit;
};

/// Runs steps on several threads, and delivers them in order through a reorder buffer.
//
// ORDER1. Steps are read one at a time, finished in parallel, and delivered one at a time, in the
//     order of their reads.
// ORDER2. The thread that reads a step also finishes it, and nobody reads that source again before
//     then: the items of a read may be views into the source.
// ORDER3. A thread holds only the step that it is running, so a slow step delays only deliveries.
// ORDER4. Whichever thread finds the oldest step finished delivers it. None waits for its turn.
// ORDER5. Waking a thread costs more than a cheap step, so one thread runs cheap steps alone. While
//     a read can begin and threads are idle, one of them has been woken or is polling.
class InOrderScheduler {
 public:
  enum class SourceState { active, exhausted, failed };

  InOrderScheduler(std::size_t threads, const InOrderPlan& plan);
  virtual ~InOrderScheduler() = default;

  /// The enqueue operation of one thread. If it throws, the caller must make `token` fire.
  Status run(std::size_t thread, const std::stop_token& token);

 protected:
  struct Finished {
    SourceState state;
    std::size_t items;
    std::size_t bytes;
  };

  // The three phases of a step. It keeps one slot of the reorder buffer through all of them.
  virtual SourceState read(std::size_t slot, std::size_t source, const std::stop_token& token) = 0;
  virtual Finished finish(std::size_t slot, std::size_t source) = 0;
  /// Any status but `ok` ends every thread's run(). The final step must not return `ok`.
  virtual Status deliver(std::size_t slot, bool is_final) = 0;

 private:
  using Lock = std::unique_lock<CriticalSection>;
  using Ticket = std::uint64_t;  // Numbers the steps.

  /// A step is cheap if finishing and delivering it take less than this.
  static constexpr platform::Duration kCheapStep = std::chrono::microseconds(2);
  static constexpr platform::Duration kDeliveryPerItem = std::chrono::nanoseconds(50);
  static constexpr platform::Duration kMostExcessCost = std::chrono::milliseconds(1);
  static constexpr platform::Duration kPollInterval = std::chrono::milliseconds(1);
  static constexpr unsigned kCheapStepsPerTiming = 17;  // A prime, to miss patterns in the data.

  struct Slot {
    bool finished = false;
    std::size_t bytes = 0;
  };
  /// A node of the circular list of sources that are not exhausted.
  struct SourceNode {
    bool busy = false;
    std::size_t previous = 0;
    std::size_t next = 0;
  };
  enum class Activity { working, asleep, polling, woken };
  struct Worker {
    BinarySemaphore wake_up;
    Activity activity = Activity::working;
  };

  [[nodiscard]] std::size_t slot_of(Ticket ticket) const noexcept;
  [[nodiscard]] bool can_read() const noexcept;
  [[nodiscard]] bool steps_are_cheap() const noexcept { return excess_cost_.count() == 0; }

  void run_step(std::size_t source, const std::stop_token& ended, Lock& lock);
  void update_source(std::size_t source, SourceState state, Ticket ticket) noexcept;
  /// Unless it returns `ok`, it leaves the lock released, and no step is delivered again.
  [[nodiscard]] Status deliver_oldest(Lock& lock);

  void wait_for_work(std::size_t thread, const std::stop_token& ended, Lock& lock);
  void remove_from_idle(std::size_t thread) noexcept;
  /// For a thread that will not make the next read itself. Wakes one that will, if ORDER5 needs it.
  void unlock_and_hand_off(Lock& lock);

  const InOrderPlan plan_;
  std::stop_source ended_;

  CriticalSection section_;  // Guards all below. Nobody holds it during a phase of a step.
  std::vector<Slot> slots_;
  Ticket oldest_ = 0;                                // The next to be delivered.
  Ticket next_ = 0;                                  // The next to be read.
  Ticket end_ = std::numeric_limits<Ticket>::max();  // One past the final step.
  std::size_t buffered_bytes_ = 0;
  bool reading_ = false;
  bool delivering_ = false;

  std::vector<SourceNode> sources_;
  std::size_t turn_ = 0;  // The source that the round robin reads next.

  std::deque<Worker> workers_;
  std::vector<std::size_t> idle_;  // The threads that sleep or poll, latest last.
  std::size_t woken_ = 0;          // How many have been woken, and have yet to take the lock.
  bool has_poller_ = false;
  Ticket next_at_last_poll_ = 0;
  platform::Duration excess_cost_{};  // By how much recent steps have exceeded kCheapStep.
};

inline InOrderScheduler::InOrderScheduler(std::size_t threads, const InOrderPlan& plan)
    : plan_(plan), slots_(plan.window), sources_(threads), workers_(threads) {
  for (std::size_t source = 0; source < threads; ++source) {
    sources_[source].previous = (source + threads - 1) % threads;
    sources_[source].next = (source + 1) % threads;
  }
  idle_.reserve(threads);
}

inline Status InOrderScheduler::run(std::size_t thread, const std::stop_token& token) {
  const auto end_all = [this]() noexcept { platform::request_stop(ended_); };
  const platform::StopCallback<decltype(end_all)> on_stop(token, end_all);
  const std::stop_token ended = ended_.get_token();

  for (Lock lock(section_);;) {
    if (!delivering_ && slots_[slot_of(oldest_)].finished) {  // ORDER4
      if (const Status status = deliver_oldest(lock); status != Status::ok) {
        end_all();
        return status;
      }
    } else if (ended.stop_requested()) {
      // The queue closes only if every thread returns `closed`. So the thread that delivered last
      // decides how the stream ends.
      return token.stop_requested() ? Status::stopped : Status::closed;
    } else if (can_read() && (plan_.choice != SourceChoice::pinned || turn_ == thread)) {
      run_step(plan_.choice == SourceChoice::own ? thread : turn_, ended, lock);
    } else {
      wait_for_work(thread, ended, lock);
    }
  }
}

inline std::size_t InOrderScheduler::slot_of(Ticket ticket) const noexcept {
  return static_cast<std::size_t>(ticket % slots_.size());
}

inline bool InOrderScheduler::can_read() const noexcept {
  const bool has_room = next_ - oldest_ < slots_.size() && buffered_bytes_ < plan_.buffered_bytes;
  const bool has_source = plan_.choice == SourceChoice::own || !sources_[turn_].busy;  // ORDER2
  return !reading_ && next_ < end_ && has_room && has_source;
}

// Working.

inline void InOrderScheduler::run_step(std::size_t source, const std::stop_token& ended,
                                       Lock& lock) {
  const Ticket ticket = next_++;
  const std::size_t slot = slot_of(ticket);
  reading_ = sources_[source].busy = true;
  turn_ = sources_[source].next;
  lock.unlock();
  const SourceState state = read(slot, source, ended);

  lock.lock();
  reading_ = false;
  update_source(source, state, ticket);
  const bool timed = !steps_are_cheap() || ticket % kCheapStepsPerTiming == 0;
  unlock_and_hand_off(lock);
  const platform::TimePoint start = timed ? platform::now() : platform::TimePoint();
  const Finished finished = finish(slot, source);
  const platform::TimePoint stop = timed ? platform::now() : start;

  lock.lock();
  sources_[source].busy = false;
  if (finished.state != state) update_source(source, finished.state, ticket);
  slots_[slot] = {.finished = true, .bytes = finished.bytes};
  buffered_bytes_ += finished.bytes;
  const platform::Duration cost =
      stop - start + kDeliveryPerItem * static_cast<platform::Duration::rep>(finished.items);
  excess_cost_ =
      std::clamp(excess_cost_ + cost - kCheapStep, platform::Duration(), kMostExcessCost);
}

inline void InOrderScheduler::update_source(std::size_t source, SourceState state,
                                            Ticket ticket) noexcept {
  if (state == SourceState::active) return;
  const SourceNode& node = sources_[source];
  if (state == SourceState::failed || plan_.choice == SourceChoice::own) {
    end_ = std::min(end_, ticket + 1);  // The stream ends with this step.
  } else if (node.next == source) {
    end_ = std::min(end_, next_);  // It was the last source: the stream ends with the latest read.
  } else {
    sources_[node.previous].next = node.next;
    sources_[node.next].previous = node.previous;
    if (turn_ == source) turn_ = node.next;
  }
}

inline Status InOrderScheduler::deliver_oldest(Lock& lock) {
  const std::size_t slot = slot_of(oldest_);
  const bool is_final = oldest_ + 1 == end_;
  delivering_ = true;
  unlock_and_hand_off(lock);
  if (const Status status = deliver(slot, is_final); status != Status::ok) return status;

  lock.lock();
  delivering_ = false;
  buffered_bytes_ -= std::exchange(slots_[slot], {}).bytes;
  ++oldest_;
  return Status::ok;
}

// Idle threads (ORDER5).

inline void InOrderScheduler::wait_for_work(std::size_t thread, const std::stop_token& ended,
                                            Lock& lock) {
  // Once a poll finds that nothing was read, all threads sleep: an idle stage costs nothing.
  const auto has_advanced = [&] { return std::exchange(next_at_last_poll_, next_) != next_; };
  const bool polls = plan_.choice != SourceChoice::pinned && !has_poller_ && has_advanced();
  Worker& worker = workers_[thread];
  worker.activity = polls ? Activity::polling : Activity::asleep;
  has_poller_ = has_poller_ || polls;
  idle_.push_back(thread);
  do {
    unlock_and_hand_off(lock);
    worker.wake_up.acquire(polls ? Wait(kPollInterval, ended) : Wait(ended));
    lock.lock();
  } while (worker.activity == Activity::polling && steps_are_cheap() && has_advanced());
  if (worker.activity == Activity::woken) {
    --woken_;
  } else {
    remove_from_idle(thread);
  }
  worker.activity = Activity::working;
}

inline void InOrderScheduler::remove_from_idle(std::size_t thread) noexcept {
  if (workers_[thread].activity == Activity::polling) has_poller_ = false;
  idle_.erase(std::prev(std::find(idle_.rbegin(), idle_.rend(), thread).base()));
}

inline void InOrderScheduler::unlock_and_hand_off(Lock& lock) {
  const auto whom_to_wake = [&]() -> std::optional<std::size_t> {
    if (idle_.empty() || !can_read()) return std::nullopt;
    if (plan_.choice == SourceChoice::pinned) {
      return workers_[turn_].activity == Activity::asleep ? std::optional(turn_) : std::nullopt;
    }
    if (woken_ != 0 || (has_poller_ && steps_are_cheap())) return std::nullopt;
    return idle_.back();
  };
  const std::optional<std::size_t> thread = whom_to_wake();
  if (!thread) return lock.unlock();

  Worker& worker = workers_[*thread];
  remove_from_idle(*thread);
  worker.activity = Activity::woken;
  ++woken_;
  lock.unlock();
  worker.wake_up.release();
}

}  // namespace sluice::detail
