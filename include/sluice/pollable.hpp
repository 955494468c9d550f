#pragma once

#include <cstdint>
#include <utility>

#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export

namespace sluice {
namespace detail {

/// Makes a descriptor readable. That stays open while a late notifier may still write to it.
class DescriptorWaker final : public SharedWaker {
 public:
  bool wake() noexcept override {
    signalled_.fetch_add(1, std::memory_order_relaxed);  // First, so that no signal goes unnoticed.
    descriptor_.signal();
    return true;
  }

  // For the owner.
  [[nodiscard]] int fd() const noexcept { return descriptor_.fd(); }
  [[nodiscard]] bool may_be_readable() const noexcept {
    return signalled_.load(std::memory_order_relaxed) != drained_;
  }
  void drain() noexcept { drained_ += descriptor_.drain(); }

 private:
  platform::Descriptor descriptor_;
  platform::Atomic<std::uint64_t> signalled_{0};
  std::uint64_t drained_ = 0;
};

}  // namespace detail

/// A queue's popping side as a file descriptor, for poll(), epoll, kqueue and event loops.
///
/// The descriptor starts readable. Whenever it is, call try_pop(); if polling is edge-triggered,
/// until that says `empty`. It is then readable again once there has been an element, or the queue
/// has ended. Only those two changes cost a system call.
///
/// One thread uses it at a time. It takes no wake-up from the queue's other consumers, so they may
/// get to an element first. The queue must outlive it.
template <PopQueue Queue>
class Pollable {
 public:
  using value_type = typename Queue::value_type;

  /// Throws std::system_error if there is no descriptor to be had.
  explicit Pollable(Queue& queue) : queue_(queue) { waker_->wake(); }
  ~Pollable() { leave(); }
  Pollable(const Pollable&) = delete;
  Pollable& operator=(const Pollable&) = delete;

  /// Only to wait on: neither read it nor close it.
  [[nodiscard]] int fd() const noexcept { return waker_->fd(); }

  /// As the queue's.
  Result<value_type> try_pop() noexcept {
    detail::PopOperation pop(queue_);
    if (pop.attempt() == detail::Outcome::blocked && !is_armed()) {
      leave();
      waker_->drain();
      detail::enlist_and_attempt(pop.event(), kWake, *waker_, seat_, [&] { return pop.attempt(); });
      if (seat_ == nullptr) waker_->wake();  // There may be more.
    }
    return pop.result();
  }

 private:
  static constexpr Event::Wake kWake = Event::Wake::always;

  [[nodiscard]] bool is_armed() const noexcept {
    return seat_ != nullptr && !seat_->is_called() && !waker_->may_be_readable();
  }
  void leave() noexcept { queue_.elements_event().abandon(std::exchange(seat_, nullptr), kWake); }

  Queue& queue_;
  detail::Held<detail::DescriptorWaker> waker_ = decltype(waker_)::make();
  detail::Seat* seat_ = nullptr;
};

}  // namespace sluice
