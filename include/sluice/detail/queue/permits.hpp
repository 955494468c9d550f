#pragma once

#include <cstddef>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A queue's room, as a counting semaphore that never waits. A push that takes a permit first
/// cannot lose the race for room afterwards.
//
// [permits] seq_cst: `full` agrees with real time, and a waiting push sees a permit or is woken.
class Permits {
 public:
  explicit Permits(std::size_t count) noexcept : count_(static_cast<std::ptrdiff_t>(count)) {}

  [[nodiscard]] bool any() const noexcept { return load() > 0; }
  [[nodiscard]] bool try_take() noexcept {
    for (std::ptrdiff_t count = load(); count > 0; count = load()) {
      if (count_.compare_exchange_strong(count, count - 1, std::memory_order_seq_cst))  // [permits]
        return true;
    }
    return false;
  }
  /// Takes one even if there is none. Relaxed: a try_take() that has not seen this fails its CAS.
  void take() noexcept { count_.fetch_sub(1, std::memory_order_relaxed); }
  void give(std::size_t count) noexcept {
    count_.fetch_add(static_cast<std::ptrdiff_t>(count), std::memory_order_seq_cst);  // [permits]
  }

 private:
  [[nodiscard]] std::ptrdiff_t load(platform::Caller = {}) const noexcept {
    return count_.load(std::memory_order_seq_cst);  // [permits]
  }

  platform::Atomic<std::ptrdiff_t> count_;
};

}  // namespace sluice::detail
