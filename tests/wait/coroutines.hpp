#pragma once

// The least that a user of async_pop() brings: a coroutine type and an executor.

#include <condition_variable>
#include <coroutine>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include <sluice/async.hpp>

namespace sluice::test {

/// Starts at once. Destroying it destroys the coroutine, finished or not.
class [[nodiscard]] Task {
 public:
  struct promise_type {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    static std::suspend_never initial_suspend() noexcept { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() noexcept {}
    static void unhandled_exception() noexcept { std::terminate(); }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() { destroy(); }

  [[nodiscard]] bool done() const noexcept { return handle_.done(); }
  void destroy() noexcept {
    if (handle_) std::exchange(handle_, {}).destroy();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) noexcept : handle_(handle) {}

  Handle handle_;
};

/// An executor that runs its work only when it is told to.
class Loop {
 public:
  void operator()(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    work_.push_back(std::move(work));
    posted_.notify_one();
  }

  /// Until there is no more. Returns how many pieces that was.
  std::size_t run() {
    std::size_t count = 0;
    for (; pending() != 0; ++count) run_one();
    return count;
  }
  void finish(const Task& task) {
    while (!task.done()) run_one();
  }
  /// Waits for it, if need be.
  void run_one() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !work_.empty(); });
    const std::function<void()> work = std::move(work_.front());
    work_.pop_front();
    lock.unlock();
    work();
  }

  [[nodiscard]] std::size_t pending() {
    const std::scoped_lock lock(mutex_);
    return work_.size();
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> work_;
};

/// A coroutine that pops one int.
class AsyncPop {
 public:
  AsyncPop(auto& queue, Loop& loop, std::stop_token token = {})
      : task(pop(queue, loop, std::move(token))) {}
  AsyncPop(AsyncPop&&) = delete;

  std::optional<Status> status;
  int value = 0;
  Task task;

 private:
  Task pop(auto& queue, Loop& loop, std::stop_token token) {
    const Result<int> popped = co_await async_pop(queue, loop, std::move(token));
    status = popped.status();
    if (popped) value = *popped;
  }
};

}  // namespace sluice::test
