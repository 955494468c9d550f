#pragma once

#include <functional>

#include <sluice/detail/wait/waker.hpp>
#include <sluice/event.hpp>

namespace sluice::test {

/// Is enlisted for as long as it lives, and only counts its wake-ups. For tests with one thread.
class IdleWaiter final : detail::TaskWaker {
 public:
  IdleWaiter(Event& event, detail::Wake how) : event_(event), entry_(event.enlist(*this, how)) {}
  ~IdleWaiter() { static_cast<void>(event_.leave(entry_)); }

  int wakes = 0;
  std::function<void()> on_wake = [] {};

 private:
  bool wake() noexcept override { return ++wakes, on_wake(), true; }
  void add_ref() noexcept override {}
  void release() noexcept override {}

  Event& event_;
  detail::WaitEntry* entry_;
};

}  // namespace sluice::test
