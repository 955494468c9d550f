#pragma once

#include <cstdint>
#include <stop_token>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// How a consumer pops a stage. Once a thread has left a loop and joins, it is done with the stage.
enum class PopKind { call, loop };

/// Records who has popped a runner's queue, so that Coordinator::join() can tell when no consumer
/// is left (STOP4). Only input stages record anything, as only they see their consumers. The
/// atomics publish no other data, so they are relaxed.
class ConsumerTracker {
 public:
  /// A thread of `coordinator` pops. Returns true if it is the first thread of any coordinator.
  bool note_thread_of(const void* coordinator) noexcept { return note(coordinator_, coordinator); }
  /// A thread that no coordinator started pops in a loop.
  void note_loop_on(const void* thread) noexcept { note(looping_thread_, thread); }
  /// Such a thread pops by a call, and so may pop again at any time.
  void note_outsider() noexcept {
    if (coordinator_.load(std::memory_order_relaxed) == kAnybody) return;
    coordinator_.store(kAnybody, std::memory_order_relaxed);
  }

  /// Whether there were consumers, and each was a thread of `coordinator` or a loop on `thread`.
  [[nodiscard]] bool has_only(const void* coordinator, const void* thread) const noexcept {
    const Consumer owner = coordinator_.load(std::memory_order_relaxed);
    const Consumer looping = looping_thread_.load(std::memory_order_relaxed);
    return (owner != kNobody || looping != kNobody) && is_nobody_or(owner, coordinator) &&
           is_nobody_or(looping, thread);
  }

  /// No consumer is left. From now on the runner treats a cancel as a stop, not as an error.
  void mark_all_gone() noexcept { all_gone_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool are_all_gone() const noexcept {
    return all_gone_.load(std::memory_order_relaxed);
  }
  /// The coordinator stops the runner through this, after mark_all_gone().
  [[nodiscard]] std::stop_source& stop_source() noexcept { return stop_source_; }

  /// The user has been given the error that ended the runner.
  void note_error_reported() noexcept { error_reported_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool was_error_reported() const noexcept {
    return error_reported_.load(std::memory_order_relaxed);
  }

 private:
  using Consumer = std::uintptr_t;  // The address of the only one so far, or one of these:
  static constexpr Consumer kNobody = 0;
  static constexpr Consumer kAnybody = 1;

  static bool is_nobody_or(Consumer known, const void* address) noexcept {
    return known == kNobody || known == reinterpret_cast<Consumer>(address);
  }

  /// Returns true if `address` is the first. A second one makes `seen` kAnybody.
  static bool note(platform::Atomic<Consumer>& seen, const void* address) noexcept {
    const auto consumer = reinterpret_cast<Consumer>(address);
    Consumer known = seen.load(std::memory_order_relaxed);
    if (known == kNobody &&
        seen.compare_exchange_strong(known, consumer, std::memory_order_relaxed)) {
      return true;
    }
    if (known != consumer && known != kAnybody) seen.store(kAnybody, std::memory_order_relaxed);
    return false;
  }

  platform::Atomic<Consumer> coordinator_{kNobody};
  platform::Atomic<Consumer> looping_thread_{kNobody};
  platform::Atomic<bool> all_gone_{false};
  platform::Atomic<bool> error_reported_{false};
  std::stop_source stop_source_;
};

}  // namespace sluice::detail
