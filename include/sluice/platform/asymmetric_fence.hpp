#pragma once

#include <sluice/platform/platform.hpp>

namespace sluice::platform {

/// Orders a store before a load in each of two threads, so that one of them sees the other's store.
/// The rare side calls heavy(), a system-wide fence. The frequent side needs only compiler_fence().
///
/// Where the system has no such fence, this one is symmetric: both sides call fence(). A bit in a
/// word that the frequent side loads anyway then sends that side to a slow path with a fence().
/// So the fast path never tests for the fallback.
class AsymmetricFence {
 public:
  /// Symmetric, whatever the system offers.
  AsymmetricFence() noexcept = default;
  [[nodiscard]] static AsymmetricFence if_available() noexcept {
    AsymmetricFence made;
    made.is_system_wide_ = can_fence_all_threads();
    return made;
  }

  /// Whether the frequent side should be sent to its slow path.
  [[nodiscard]] bool is_symmetric() const noexcept {
    return !is_system_wide_ || !can_fence_all_threads();
  }

  /// Returns whether the fence was system-wide, and so serves every other AsymmetricFence too.
  bool heavy() const noexcept {
    is_system_wide_ ? fence_all_threads() : fence();
    return is_system_wide_;
  }

 private:
  bool is_system_wide_ = false;
};

}  // namespace sluice::platform
