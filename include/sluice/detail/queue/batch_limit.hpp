#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <limits>

#include <sluice/detail/queue/capacity.hpp>

namespace sluice::detail {

/// Ends a batch that moves "what there is now", however fast the other side keeps up. Once the
/// batch has moved as much as one step can, it reads how much more there is, and stops at that.
class BatchLimit {
 public:
  explicit BatchLimit(std::size_t capacity) noexcept : first_step_(largest_hold(capacity)) {}

  /// How many of `wanted` the batch may still move, when it has moved `done`.
  [[nodiscard]] std::size_t allowed(std::size_t done, std::size_t wanted,
                                    std::invocable auto measure) noexcept {
    if (total_ == kUnknown && done >= first_step_) total_ = done + measure();
    return std::min(wanted, total_ - done);
  }

 private:
  static constexpr std::size_t kUnknown = std::numeric_limits<std::size_t>::max();

  std::size_t first_step_;
  std::size_t total_ = kUnknown;
};

}  // namespace sluice::detail
