#pragma once

// Linux shows in /proc who sleeps on a futex. The other back ends tell an observer instead, so that
// a test can act once a thread really waits.

#include <cstdint>

#include <sluice/platform/native.hpp>

namespace sluice::platform {

/// Called by a thread as it parks, and with a null word as it resumes.
using ParkingObserver = void (*)(const Atomic<std::uint32_t>* word, std::uint32_t expected);

/// Returns whether this back end will call it.
SLUICE_API bool observe_parking(ParkingObserver observer) noexcept;

/// A back end keeps one alive while it sleeps, which tells the observer.
class ObservedSleep {
 public:
  static inline std::atomic<ParkingObserver> observer{nullptr};

  ObservedSleep(const Atomic<std::uint32_t>& word, std::uint32_t expected) noexcept {
    if (observer_ != nullptr) observer_(&word, expected);
  }
  ~ObservedSleep() {
    if (observer_ != nullptr) observer_(nullptr, 0);
  }
  ObservedSleep(const ObservedSleep&) = delete;
  ObservedSleep& operator=(const ObservedSleep&) = delete;

 private:
  ParkingObserver observer_ = observer.load(std::memory_order_relaxed);
};

/// A longer sleep is cut short, as park() may be, so that no system's arithmetic overflows.
inline constexpr std::chrono::hours kLongestSleep{24};

}  // namespace sluice::platform
