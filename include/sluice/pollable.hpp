#pragma once

#include <utility>

#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/wait/descriptor_waker.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export

namespace sluice {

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
  /// The type of an element.
  using value_type = typename Queue::value_type;

  /// Throws std::system_error if there is no descriptor to be had.
  explicit Pollable(Queue& queue) : queue_(queue) { waker_.wake(); }
  ~Pollable() {
    leave();
    waker_.release();
  }
  Pollable(const Pollable&) = delete;
  Pollable& operator=(const Pollable&) = delete;

  /// Only to wait on: neither read it nor close it.
  [[nodiscard]] int fd() const noexcept { return waker_.fd(); }

  /// As the queue's.
  Result<value_type> try_pop() noexcept(noexcept(std::declval<Queue&>().try_pop())) {
    detail::PopOperation pop(queue_);
    if (pop.attempt() == detail::Outcome::blocked && !is_armed()) {
      leave();
      waker_.drain();
      detail::enlist_and_attempt(pop.event(), Event::Wake::always, waker_, entry_,
                                 [&] { return pop.attempt(); });
      if (entry_ == nullptr) waker_.wake();  // There may be more.
    }
    return pop.result();
  }

 private:
  [[nodiscard]] bool is_armed() const noexcept {
    return entry_ != nullptr && !entry_->is_notified() && !waker_.may_be_readable();
  }
  void leave() noexcept { queue_.elements_event().abandon(std::exchange(entry_, nullptr)); }

  Queue& queue_;
  detail::DescriptorWaker& waker_ = detail::DescriptorWaker::make();
  detail::WaitEntry* entry_ = nullptr;
};

}  // namespace sluice
