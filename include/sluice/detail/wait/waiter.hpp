#pragma once

#include <cstddef>
#include <optional>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/event_count.hpp>
#include <sluice/detail/wait/outcome.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// What one side of a queue has learnt about spinning. Only speed depends on it, so its updates may
/// race and get lost.
///
/// Every look at the queue takes a cache line from the other side. In a stream it is best to stay
/// away and then find a backlog; for a lone message, to look all the time. So the interval between
/// looks grows while it is repaid with a backlog in proportion. It shrinks when it is not, or when
/// the backlog is so large that the other side was about to wait in its turn.
class alignas(platform::kCacheLine) Pace {
 public:
  /// Does the queue seem to have this much more of what the caller wants?
  using Backlog = FunctionRef<bool(std::size_t)>;

  explicit Pace(std::size_t capacity) noexcept : too_much_(capacity / 2 + 1) {}

  /// In pauses.
  [[nodiscard]] unsigned interval() const noexcept {
    return interval_.load(std::memory_order_relaxed);
  }
  /// After a look that succeeded.
  void adapt(unsigned interval, Backlog backlog) noexcept;

 private:
  std::size_t too_much_;
  platform::Atomic<unsigned> interval_{1};
};

/// The waiting of one blocking call, which may have to wait several times: it spins, then sleeps.
class Waiter {
 public:
  using Try = FunctionRef<Outcome()>;
  using Backlog = Pace::Backlog;

  Waiter(const Wait& wait, EventCount& event, Pace& pace,
         EventCount::Wake wake = EventCount::Wake::in_turn) noexcept
      : wait_(wait), event_(event), pace_(pace), wake_(wake) {}

  /// Repeats an attempt that has just failed. Returns `ok`, `timeout`, `stopped`, or `closed` for a
  /// queue that has ended in either way.
  [[nodiscard]] Status retry(Try attempt, Backlog backlog) noexcept;

 private:
  /// `ok` while the Wait allows more waiting.
  [[nodiscard]] Status permission() noexcept;
  [[nodiscard]] Outcome spin(Try attempt, Backlog backlog) noexcept;
  [[nodiscard]] Status sleep(Try attempt) noexcept;

  const Wait& wait_;
  EventCount& event_;
  Pace& pace_;
  EventCount::Wake wake_;
  std::optional<platform::TimePoint> deadline_;  // Fixed when the call first has to wait.
};

}  // namespace sluice::detail
