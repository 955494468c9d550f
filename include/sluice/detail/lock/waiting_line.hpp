#pragma once

#include <cstdint>

#include <sluice/detail/lock/ticket_lock.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Threads asleep in order of arrival, any of which may leave. Their spots live on their stacks.
//
// W1. The links are read and written only under `guard_`. A thread learns that it is first under
//     `guard_` too, so it then sees all that those before it did before they left.
// W2. A spot's bell changes when it becomes first or is interrupted, and never changes back. A
//     thread that sleeps on a silent bell therefore misses neither.
class WaitingLine {
 public:
  /// The word a thread sleeps on. Its address may be given to unpark() after the thread has left.
  using Bell = platform::Atomic<std::uint32_t>;

  class Spot {
   public:
    /// Returns at once if the spot has become first or has been interrupted.
    void sleep(platform::TimePoint deadline) noexcept { platform::park(bell_, kSilent, deadline); }

    void interrupt() noexcept {
      bell_.fetch_or(kInterrupted, std::memory_order_relaxed);
      platform::unpark(&bell_, 1);
    }

    [[nodiscard]] bool interrupted() const noexcept {
      return (bell_.load(std::memory_order_relaxed) & kInterrupted) != 0;
    }

   private:
    friend WaitingLine;

    Bell bell_{kSilent};
    platform::Plain<Spot*> ahead_;
    platform::Plain<Spot*> behind_;
  };

  void join(Spot& spot) noexcept;
  [[nodiscard]] bool is_first(const Spot& spot) noexcept;

  /// Returns the bell of the thread that this makes first, if any. The caller must unpark it.
  [[nodiscard]] Bell* leave(Spot& spot) noexcept;

 private:
  static constexpr std::uint32_t kSilent = 0;
  static constexpr std::uint32_t kFirst = 1U << 0;
  static constexpr std::uint32_t kInterrupted = 1U << 1;

  platform::Plain<Spot*> last_;
  TicketLock guard_;
};

}  // namespace sluice::detail
