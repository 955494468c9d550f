#pragma once

// The least that runs real coroutines in a model.

#include <coroutine>
#include <functional>
#include <list>
#include <utility>

#include "model.hpp"

namespace sluice::verify {

/// Starts at once, and is destroyed with this wherever it has got to.
class Task {
 public:
  struct promise_type {
    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    static std::suspend_never initial_suspend() noexcept { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { fail("a coroutine threw"); }
  };

  Task(Task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  ~Task() { destroy(); }

  [[nodiscard]] bool done() const { return coroutine_.done(); }
  void destroy() {
    if (coroutine_) std::exchange(coroutine_, nullptr).destroy();
  }

 private:
  explicit Task(std::coroutine_handle<> coroutine) : coroutine_(coroutine) {}

  std::coroutine_handle<> coroutine_;
};

/// An executor for any number of threads. It orders each post before its own work, and no more.
class EventLoop {
 public:
  EventLoop() = default;
  EventLoop(const EventLoop&) = delete;

  void operator()(std::function<void()> work) {
    step();
    ++posts;
    jobs_.push_back({std::move(work), {}});
    jobs_.back().posted.release();
    wake(this);
  }

  void run_what_is_there() {
    while (!jobs_.empty()) {
      Job job = std::move(jobs_.front());
      jobs_.pop_front();
      job.posted.acquire();
      job.work();
      wake(this);
    }
  }

  /// `is_over` changes only in work of this loop.
  void run_until(const std::function<bool()>& is_over) {
    for (run_what_is_there(); !is_over(); run_what_is_there()) sleep_on(this);
  }

  int posts = 0;

 private:
  struct Job {
    std::function<void()> work;
    VectorClock posted;
  };

  std::list<Job> jobs_;
};

}  // namespace sluice::verify
