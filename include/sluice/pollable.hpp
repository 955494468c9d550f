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
/// The descriptor starts readable. Whenever it is readable, call try_pop(); if polling is
/// edge-triggered, repeat until that returns `empty`. The descriptor then stops being readable,
/// until an element arrives or the queue ends. Only those two changes cost a system call.
///
/// One thread uses it at a time. It takes no wake-up from the queue's other consumers, so they may
/// get to an element first. The queue must outlive it.
template <PopQueue Queue>
class Pollable {
 public:
  /// The type of an element.
  using value_type = typename Queue::value_type;

  /// Opens a descriptor for `queue`. Throws std::system_error if the system refuses one.
  explicit Pollable(Queue& queue) : queue_(queue) { waker_.wake(); }
  ~Pollable() {
    leave();
    waker_.release();
  }
  Pollable(const Pollable&) = delete;
  Pollable& operator=(const Pollable&) = delete;

  /// The descriptor to wait on. Do not read it or close it.
  [[nodiscard]] int fd() const noexcept { return waker_.fd(); }

  /// Calls the queue's try_pop() and returns its result. After `empty`, wait for fd() again.
  Result<value_type> try_pop() noexcept(noexcept(std::declval<Queue&>().try_pop())) {
    detail::PopOperation pop(queue_);
    if (pop.attempt() == detail::Outcome::blocked && !is_armed()) {
      leave();
      waker_.drain();
      detail::enlist_and_attempt(pop.event(), detail::Wake::always, waker_, entry_,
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
