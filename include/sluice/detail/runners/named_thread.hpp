#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <sluice/detail/runners/consumer_tracker.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice {
class Coordinator;
}

namespace sluice::detail {

/// A thread that each of its owners may join, so that a runner and its coordinator can be destroyed
/// in either order.
class NamedThread : public std::enable_shared_from_this<NamedThread> {
 public:
  /// `consumers` belongs to the runner that the thread works for, and is null for other threads.
  NamedThread(std::string name, Coordinator& coordinator,
              std::shared_ptr<ConsumerTracker> consumers)
      : name_(std::move(name)), coordinator_(coordinator), consumers_(std::move(consumers)) {}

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

  /// For an owner's destructor. That runs on this very thread if the thread calls exit(), and then
  /// cannot join it.
  void join_or_orphan() {
    if (is_current()) {
      orphaned_ = true;
    } else {
      join();
    }
  }

  /// A thread calls this when the user's code returns. If that code destroyed one of the thread's
  /// owners, the thread cannot go on, and this aborts with a message.
  SLUICE_API static void abort_if_orphaned() noexcept;

  [[nodiscard]] bool is_current() const noexcept { return current() == this; }

  /// The thread calls this last, to say that join() would not wait long.
  void mark_ended() noexcept {
    ended_.store(true, std::memory_order_seq_cst);  // [ended] a joiner sees this or is woken.
  }
  [[nodiscard]] bool has_ended() const noexcept {
    return ended_.load(std::memory_order_seq_cst);  // [ended]
  }

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// Only the thread itself may call this, and only before mark_ended().
  [[nodiscard]] Coordinator& coordinator() const noexcept { return coordinator_; }
  [[nodiscard]] ConsumerTracker* consumers() const noexcept { return consumers_.get(); }

 private:
  const std::string name_;
  Coordinator& coordinator_;
  const std::shared_ptr<ConsumerTracker> consumers_;
  platform::Atomic<bool> ended_{false};
  bool orphaned_ = false;  // Only the thread itself touches it.
  platform::Mutex joining_;
  platform::Thread thread_;
};

}  // namespace sluice::detail
