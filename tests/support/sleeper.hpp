#pragma once

// Lets a test act once another thread really waits, instead of after a guessed delay.

#include <atomic>
#include <chrono>
#include <functional>
#include <stdexcept>
#include <thread>
#include <utility>

#include <sluice/status.hpp>

#include "support/thread_probe.hpp"

namespace sluice::test {

/// Sleeps between looks, because a yield gives away a whole time slice on a busy machine.
inline void poll_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

/// A thread that knows whether it is asleep in platform::park().
class WatchedThread {
 public:
  explicit WatchedThread(std::function<void()> body)
      : thread_([this, body = std::move(body)] {
          probe_.adopt_this_thread();
          body();
          finished_ = true;
        }) {}

  [[nodiscard]] bool finished() const { return finished_; }

  [[nodiscard]] bool asleep() const { return probe_.asleep(); }

  void join() { thread_.join(); }

 private:
  ThreadProbe probe_;
  std::atomic<bool> finished_{false};
  std::jthread thread_;
};

/// A blocking call on a thread of its own.
class Sleeper {
 public:
  /// Returns once the call is asleep, and throws if it finishes instead.
  explicit Sleeper(std::function<Status()> call)
      : thread_([this, call = std::move(call)] { status_ = call(); }) {
    if (!still_waits()) throw std::logic_error("the call returned without waiting");
  }

  /// Lets the call react to what has happened so far, and says whether it went back to sleep.
  [[nodiscard]] bool still_waits() const {
    poll_until([this] { return thread_.finished() || thread_.asleep(); });
    return !thread_.finished();
  }

  [[nodiscard]] Status result() {
    thread_.join();
    return status_;
  }

 private:
  Status status_{};
  WatchedThread thread_;
};

}  // namespace sluice::test
