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
#include <sluice/input/detail/byte_budget.hpp>
#include <sluice/input/detail/chime.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// Whose source gives the next step. There is a seat, with a source, for each thread.
enum class Seating {
  any,       ///< That of whichever thread is free: the seats share one stream, and end together.
  rotating,  ///< The seats' in turn, until each has run out. Any thread may fill any seat.
  pinned,    ///< As `rotating`, but a seat is filled by its own thread alone.
};

struct RelayPlan {
  Seating seating;
  std::size_t window;  ///< How many steps may be between their read and their delivery.
  std::size_t parked_bytes = kNoByteLimit;  ///< No read begins while finished steps hold so many.
};

/// Lets threads work side by side on steps that must come out in order.
//
// RELAY1. Steps are read one at a time, finished side by side, and delivered one at a time, in the
//     order of their reads.
// RELAY2. A thread finishes the step that it has read, and no seat is read again before that: what
//     a read gives may be a view into its source.
// RELAY3. A thread holds no step but the one that it is running, so a slow one delays only
//     deliveries.
// RELAY4. Whoever finds the oldest step finished delivers it. No thread waits for its turn.
// RELAY5. Waking a thread costs more than a cheap step, so one thread runs those alone. While a
//     read is due and threads rest, one of them has been called, or dozes and will soon look by
//     itself.
class Relay {
 public:
  /// What a step means for its source.
  enum class Sequel { goes_on, ran_out, broke };

  Relay(std::size_t threads, const RelayPlan& plan);
  virtual ~Relay() = default;

  /// The whole work of one thread, as an enqueue operation. If it throws, `token` must then fire.
  Status run(std::size_t thread, const std::stop_token& token);

 protected:
  struct Finished {
    Sequel sequel;
    std::size_t items;
    std::size_t bytes;
  };

  // A step keeps one slot, below the plan's window, through its three parts.
  virtual Sequel read(std::size_t slot, std::size_t seat, const std::stop_token& token) = 0;
  virtual Finished finish(std::size_t slot, std::size_t seat) = 0;
  /// Anything but `ok` ends the relay, as the final step must.
  virtual Status deliver(std::size_t slot, bool is_final) = 0;

 private:
  using Lock = std::unique_lock<CriticalSection>;
  using Ticket = std::uint64_t;  // Numbers the steps.

  /// Of a step's work after its read.
  static constexpr platform::Duration kWorthSharing = std::chrono::microseconds(2);
  static constexpr platform::Duration kToDeliverAnItem = std::chrono::nanoseconds(50);
  static constexpr platform::Duration kMostSurplus = std::chrono::milliseconds(1);
  static constexpr platform::Duration kDoze = std::chrono::milliseconds(1);
  static constexpr unsigned kCheapStepsPerTiming = 17;  // A prime, to fall out of step with data.

  struct Slot {
    bool finished = false;
    std::size_t bytes = 0;
  };
  struct Seat {
    bool busy = false;
    std::size_t previous = 0;  // Among those that have not run out.
    std::size_t next = 0;
  };
  enum class Activity { working, asleep, dozing, called };
  struct Worker {
    Chime chime;
    Activity activity = Activity::working;
  };

  [[nodiscard]] std::size_t slot_of(Ticket ticket) const noexcept;
  [[nodiscard]] bool read_is_due() const noexcept;

  void run_step(std::size_t seat, const std::stop_token& ended, Lock& lock);
  void note(Sequel sequel, std::size_t seat, Ticket ticket) noexcept;
  [[nodiscard]] Status deliver_oldest(Lock& lock);

  void rest(std::size_t thread, const std::stop_token& ended, Lock& lock);
  void stop_resting(std::size_t thread) noexcept;
  /// For a thread that is about to do something other than the next read.
  void hand_over(Lock& lock);

  const RelayPlan plan_;
  std::stop_source ended_;

  CriticalSection section_;  // Guards all below. It is never held during a part of a step.
  std::vector<Slot> slots_;
  Ticket oldest_ = 0;                                // The next to be delivered.
  Ticket next_ = 0;                                  // The next to be read.
  Ticket end_ = std::numeric_limits<Ticket>::max();  // One past the final step.
  std::size_t parked_bytes_ = 0;
  bool reading_ = false;
  bool delivering_ = false;

  std::vector<Seat> seats_;
  std::size_t turn_ = 0;  // The seat that a rotation reads next.

  std::deque<Worker> workers_;
  std::vector<std::size_t> resting_;  // The threads that sleep or doze, latest last.
  std::size_t called_ = 0;
  bool dozing_ = false;
  Ticket next_at_last_doze_ = 0;
  platform::Duration surplus_{};  // By how much recent steps were worth sharing.
};

inline Relay::Relay(std::size_t threads, const RelayPlan& plan)
    : plan_(plan), slots_(plan.window), seats_(threads), workers_(threads) {
  for (std::size_t seat = 0; seat < threads; ++seat) {
    seats_[seat].previous = (seat + threads - 1) % threads;
    seats_[seat].next = (seat + 1) % threads;
  }
  resting_.reserve(threads);
}

inline Status Relay::run(std::size_t thread, const std::stop_token& token) {
  const auto end_all = [this]() noexcept { platform::request_stop(ended_); };
  const platform::StopCallback<decltype(end_all)> on_stop(token, end_all);
  const std::stop_token ended = ended_.get_token();

  for (Lock lock(section_);;) {
    if (!delivering_ && slots_[slot_of(oldest_)].finished) {  // RELAY4
      if (const Status status = deliver_oldest(lock); status != Status::ok) {
        end_all();
        return status;
      }
    } else if (ended.stop_requested()) {
      // The queue closes only if every thread says so, and so also the one that ended the relay.
      return token.stop_requested() ? Status::stopped : Status::closed;
    } else if (read_is_due() && (plan_.seating != Seating::pinned || turn_ == thread)) {
      run_step(plan_.seating == Seating::any ? thread : turn_, ended, lock);
    } else {
      rest(thread, ended, lock);
    }
  }
}

inline std::size_t Relay::slot_of(Ticket ticket) const noexcept {
  return static_cast<std::size_t>(ticket % slots_.size());
}

inline bool Relay::read_is_due() const noexcept {
  const bool has_room = next_ - oldest_ < slots_.size() && parked_bytes_ < plan_.parked_bytes;
  const bool has_seat = plan_.seating == Seating::any || !seats_[turn_].busy;  // RELAY2
  return !reading_ && next_ < end_ && has_room && has_seat;
}

// Working.

inline void Relay::run_step(std::size_t seat, const std::stop_token& ended, Lock& lock) {
  const Ticket ticket = next_++;
  const std::size_t slot = slot_of(ticket);
  reading_ = seats_[seat].busy = true;
  turn_ = seats_[seat].next;
  lock.unlock();
  const Sequel sequel = read(slot, seat, ended);

  lock.lock();
  reading_ = false;
  note(sequel, seat, ticket);
  const bool timed = surplus_.count() != 0 || ticket % kCheapStepsPerTiming == 0;
  hand_over(lock);
  const platform::TimePoint start = timed ? platform::now() : platform::TimePoint();
  const Finished finished = finish(slot, seat);
  const platform::TimePoint stop = timed ? platform::now() : start;

  lock.lock();
  seats_[seat].busy = false;
  if (finished.sequel != sequel) note(finished.sequel, seat, ticket);
  slots_[slot] = {.finished = true, .bytes = finished.bytes};
  parked_bytes_ += finished.bytes;
  const platform::Duration work =
      stop - start + kToDeliverAnItem * static_cast<platform::Duration::rep>(finished.items);
  surplus_ = std::clamp(surplus_ + work - kWorthSharing, platform::Duration(), kMostSurplus);
}

inline void Relay::note(Sequel sequel, std::size_t seat, Ticket ticket) noexcept {
  if (sequel == Sequel::goes_on) return;
  const Seat& leaving = seats_[seat];
  if (sequel == Sequel::broke || plan_.seating == Seating::any) {
    end_ = std::min(end_, ticket + 1);
  } else if (leaving.next == seat) {
    end_ = std::min(end_, next_);
  } else {
    seats_[leaving.previous].next = leaving.next;
    seats_[leaving.next].previous = leaving.previous;
    if (turn_ == seat) turn_ = leaving.next;
  }
}

/// Unless it returns `ok`, the lock is released and nothing is delivered ever again.
inline Status Relay::deliver_oldest(Lock& lock) {
  const std::size_t slot = slot_of(oldest_);
  const bool is_final = oldest_ + 1 == end_;
  delivering_ = true;
  hand_over(lock);
  if (const Status status = deliver(slot, is_final); status != Status::ok) return status;

  lock.lock();
  delivering_ = false;
  parked_bytes_ -= std::exchange(slots_[slot], {}).bytes;
  ++oldest_;
  return Status::ok;
}

// Resting (RELAY5).

inline void Relay::rest(std::size_t thread, const std::stop_token& ended, Lock& lock) {
  // Once a doze has passed without a read, all sleep: an idle stage costs nothing.
  const auto is_moving = [&] { return std::exchange(next_at_last_doze_, next_) != next_; };
  const bool dozes = plan_.seating != Seating::pinned && !dozing_ && is_moving();
  Worker& worker = workers_[thread];
  worker.activity = dozes ? Activity::dozing : Activity::asleep;
  dozing_ = dozing_ || dozes;
  resting_.push_back(thread);
  do {
    hand_over(lock);
    worker.chime.await(dozes ? Wait(kDoze, ended) : Wait(ended));
    lock.lock();
  } while (worker.activity == Activity::dozing && surplus_.count() == 0 && is_moving());
  worker.activity == Activity::called ? void(--called_) : stop_resting(thread);
  worker.activity = Activity::working;
}

inline void Relay::stop_resting(std::size_t thread) noexcept {
  if (workers_[thread].activity == Activity::dozing) dozing_ = false;
  resting_.erase(std::prev(std::find(resting_.rbegin(), resting_.rend(), thread).base()));
}

inline void Relay::hand_over(Lock& lock) {
  const auto whom_to_call = [&]() -> std::optional<std::size_t> {
    if (resting_.empty() || !read_is_due()) return std::nullopt;
    if (plan_.seating == Seating::pinned) {
      return workers_[turn_].activity == Activity::asleep ? std::optional(turn_) : std::nullopt;
    }
    if (called_ != 0 || (dozing_ && surplus_.count() == 0)) return std::nullopt;
    return resting_.back();
  };
  const std::optional<std::size_t> thread = whom_to_call();
  if (!thread) return lock.unlock();

  Worker& worker = workers_[*thread];
  stop_resting(*thread);
  worker.activity = Activity::called;
  ++called_;
  lock.unlock();
  worker.chime.ring();
}

}  // namespace sluice::detail
