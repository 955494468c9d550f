#pragma once

// Holds a thread still in the middle of a call on an AnyQueue.

#include <atomic>
#include <cerrno>
#include <csignal>
#include <latch>

#ifdef __linux__
#include <pthread.h>
#endif

#include "support/any_queue.hpp"
#include "support/thread_probe.hpp"

namespace sluice::test {

/// Good for one suspension of one thread, and must outlive it.
class Suspension {
 public:
  /// Suspends the calling thread, unless release() has been called.
  void hold_this_thread() {
    held_ = true;
    released_.wait();
  }

  /// Whether the calling thread's next calls are ones to be interrupted.
  void arm(bool armed) { armed_ = armed; }

#ifdef __linux__
  /// The portable back end parks under a mutex, which a signal might catch it holding.
  [[nodiscard]] static bool can_interrupt() { return kParksOnFutex; }

  /// On the thread to be suspended, before interrupt().
  void adopt_this_thread() {
    static_cast<void>(Item::alive());  // A thread's first use of an Item may allocate.
    own = this;
    thread_ = pthread_self();
    adopted_.count_down();
  }

  /// Sends a signal that suspends the thread if it is armed and inside the library. Elsewhere it
  /// might hold the allocator's lock.
  void interrupt() {
    [[maybe_unused]] static const auto previous = std::signal(SIGUSR1, [](int) {
      const int error = errno;
      if (is_in_queue_call && own->armed_) own->hold_this_thread();
      errno = error;
    });
    adopted_.wait();
    pthread_kill(thread_, SIGUSR1);
  }
#else
  [[nodiscard]] static bool can_interrupt() { return false; }
  void adopt_this_thread() {}
  void interrupt() {}
#endif

  [[nodiscard]] bool has_begun() const { return held_; }
  void release() { released_.count_down(); }

 private:
#ifdef __linux__
  static inline constinit thread_local Suspension* own = nullptr;

  pthread_t thread_{};
  std::latch adopted_{1};
#endif
  std::atomic<bool> armed_{false};
  std::atomic<bool> held_{false};
  std::latch released_{1};
};

}  // namespace sluice::test
