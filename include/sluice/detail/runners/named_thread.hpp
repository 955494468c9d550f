#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <sluice/detail/runners/readership.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice {
class Coordinator;
}

namespace sluice::detail {

/// A thread that any of its owners may join: a runner and its coordinator can go in either order.
class NamedThread : public std::enable_shared_from_this<NamedThread> {
 public:
  /// `readership` is that of the runner which it works for, if any.
  NamedThread(std::string name, Coordinator& coordinator, std::shared_ptr<Readership> readership)
      : name_(std::move(name)), coordinator_(coordinator), readership_(std::move(readership)) {}

  /// Null on a thread that no coordinator started.
  [[nodiscard]] SLUICE_API static NamedThread*& current() noexcept;

  /// Called once, before the thread is shared. An owner must join it before letting go.
  template <class Body>
  void start(Body body) {
    thread_ = platform::Thread([self = shared_from_this(), body = std::move(body)]() mutable {
      current() = self.get();
      body();
    });
  }

  void join() {
    const std::scoped_lock lock(joining_);
    if (thread_.joinable()) thread_.join();
  }

  /// For an owner's destructor, which runs on the thread itself if that calls exit().
  void join_or_orphan() {
    if (is_current()) {
      orphaned_ = true;
    } else {
      join();
    }
  }

  /// For a thread that is back from its user's code. If an owner was destroyed there, by anything
  /// but exit(), there is nothing to go back to, and this aborts with a message.
  SLUICE_API static void require_owners() noexcept;

  [[nodiscard]] bool is_current() const noexcept { return current() == this; }

  /// The thread's word that join() would not wait long.
  void mark_ended() noexcept {
    ended_.store(true, std::memory_order_seq_cst);  // [ended] a joiner sees this or is woken.
  }
  [[nodiscard]] bool has_ended() const noexcept {
    return ended_.load(std::memory_order_seq_cst);  // [ended]
  }

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// For the thread itself, until it has ended.
  [[nodiscard]] Coordinator& coordinator() const noexcept { return coordinator_; }
  [[nodiscard]] Readership* readership() const noexcept { return readership_.get(); }

 private:
  const std::string name_;
  Coordinator& coordinator_;
  const std::shared_ptr<Readership> readership_;
  platform::Atomic<bool> ended_{false};
  bool orphaned_ = false;  // The thread's own.
  platform::Mutex joining_;
  platform::Thread thread_;
};

}  // namespace sluice::detail
