#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>

#include <sluice/critical_section.hpp>
#include <sluice/input/detail/chime.hpp>
#include <sluice/input/item_bytes.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

inline constexpr std::size_t kNoByteLimit = std::numeric_limits<std::size_t>::max();

/// The limit that a `capacity_bytes` option sets. Throws std::invalid_argument.
SLUICE_API std::size_t checked_byte_limit(const std::string& stage,
                                          std::optional<std::size_t> capacity_bytes,
                                          bool items_are_measurable);

/// For code that compiles for every item, but runs only under a limit.
template <class T>
[[nodiscard]] std::size_t measured(const T& item) {
  if constexpr (Measurable<T>) {
    return item_bytes(item);
  } else {
    return 0;
  }
}

template <class Items>
[[nodiscard]] std::size_t measured_sum(const Items& items) {
  std::size_t bytes = 0;
  for (const auto& item : items) bytes += measured(item);
  return bytes;
}

/// Counts the bytes in a queue. Its producers charge them, and its consumers refund them without a
/// lock. The count orders nothing: a refund reaches the producer that waits for it with the ring.
class ByteBudget {
 public:
  explicit ByteBudget(std::size_t limit) : limit_(limit) {}

  /// Producers come through it one at a time, so that small items cannot starve a large one.
  [[nodiscard]] CriticalSection& door() noexcept { return door_; }

  /// Inside the door. False if `bytes` do not fit, unless they are to be charged `regardless`.
  [[nodiscard]] bool charge(std::size_t bytes, bool regardless = false) noexcept {
    const std::size_t held = held_.load(std::memory_order_relaxed);
    if (!regardless && bytes > limit_ - std::min(held, limit_)) return false;
    held_.fetch_add(bytes, std::memory_order_relaxed);
    return true;
  }
  /// Waits for a refund since the last such wait. False once closed.
  [[nodiscard]] bool await_refund() noexcept { return refunds_.await() == Status::ok; }

  void refund(std::size_t bytes) noexcept {
    std::size_t held = held_.load(std::memory_order_relaxed);
    // What an item shares with its maker may have grown since it was charged.
    while (!held_.compare_exchange_weak(held, held - std::min(held, bytes),
                                        std::memory_order_relaxed)) {
    }
    refunds_.ring_afresh();
  }
  void close() noexcept { refunds_.close(); }

 private:
  const std::size_t limit_;
  CriticalSection door_;
  platform::Atomic<std::size_t> held_{0};
  Chime refunds_;
};

}  // namespace sluice::detail
