#pragma once

// Lets a test act once another thread really waits, instead of after a guessed delay.

#include <atomic>
#include <chrono>
#include <fstream>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include <linux/futex.h>
#include <unistd.h>

#include <sluice/status.hpp>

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
          id_ = gettid();
          body();
          finished_ = true;
        }) {}

  [[nodiscard]] bool finished() const { return finished_; }

  /// A thread that has been woken still lists its system call until it gets a core, so the
  /// scheduler's state is read first.
  [[nodiscard]] bool asleep() const { return is_blocked() && is_in_park(); }

  void join() { thread_.join(); }

 private:
  [[nodiscard]] std::string listing(const std::string& name) const {
    std::ifstream file("/proc/self/task/" + std::to_string(id_) + "/" + name);
    std::string line;
    std::getline(file, line);
    return line;
  }

  [[nodiscard]] bool is_blocked() const {
    return listing("stat").find(") S ") != std::string::npos;
  }

  /// The sanitizers' own locks use another futex operation.
  [[nodiscard]] bool is_in_park() const {
    std::istringstream call(listing("syscall"));
    std::string number;
    std::string address;
    int operation = 0;
    call >> number >> address >> std::hex >> operation;
    return operation == FUTEX_WAIT_BITSET_PRIVATE;
  }

  std::atomic<pid_t> id_{0};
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
