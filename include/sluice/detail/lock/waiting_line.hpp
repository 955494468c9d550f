#pragma once

#include <utility>

#include <sluice/detail/lock/combiner.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Threads asleep in order of arrival, any of which may leave. Their spots live on their stacks.
/// The links are read and written only in jobs of the combiner.
class WaitingLine {
 public:
  class Spot {
   public:
    explicit Spot(Parker& parker) noexcept : parker_(parker) {}

    [[nodiscard]] bool is_first() const noexcept {
      // [first] acquire: pairs with leave(), and sees all that those ahead did before they left.
      return first_.load(std::memory_order_acquire);
    }

   private:
    friend WaitingLine;

    Parker& parker_;
    platform::Atomic<bool> first_{false};
    platform::Plain<Spot*> ahead_;
    platform::Plain<Spot*> behind_;
  };

  void join(Spot& spot) noexcept {
    links_.run([&] {
      Spot* const ahead = std::exchange(last_.write(), &spot);
      spot.ahead_.write() = ahead;
      if (ahead != nullptr) ahead->behind_.write() = &spot;
      if (ahead == nullptr) spot.first_.store(true, std::memory_order_relaxed);
    });
  }

  /// Returns the parker of the thread that this makes first, if any. The caller must have it woken.
  [[nodiscard]] Parker* leave(Spot& spot) noexcept {
    Parker* next = nullptr;
    links_.run([&] {
      Spot* const ahead = spot.ahead_.read();
      Spot* const behind = spot.behind_.read();
      (behind != nullptr ? behind->ahead_ : last_).write() = ahead;
      if (ahead != nullptr) {
        ahead->behind_.write() = behind;
      } else if (behind != nullptr) {
        behind->first_.store(true, std::memory_order_release);  // [first]
        next = &behind->parker_;
      }
    });
    return next;
  }

 private:
  platform::Plain<Spot*> last_;
  Combiner links_;
};

}  // namespace sluice::detail
