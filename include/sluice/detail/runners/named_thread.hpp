#pragma once

#include <mutex>
#include <string>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A thread that any of its owners may join: a runner and its coordinator can go in either order.
class NamedThread {
 public:
  explicit NamedThread(std::string name) : name_(std::move(name)) {}
  ~NamedThread() { join(); }

  /// Called once, before the thread is shared.
  template <class Body>
  void start(Body body) {
    thread_ = platform::Thread(std::move(body));
  }

  void join() {
    const std::scoped_lock lock(joining_);
    if (thread_.joinable()) thread_.join();
  }

  /// The thread's word that join() would not wait long. Only join() orders memory.
  void mark_ended() noexcept { ended_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool has_ended() const noexcept { return ended_.load(std::memory_order_relaxed); }

  [[nodiscard]] const std::string& name() const noexcept { return name_; }

 private:
  const std::string name_;
  platform::Atomic<bool> ended_{false};
  platform::Mutex joining_;
  platform::Thread thread_;
};

}  // namespace sluice::detail
