#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>

#include <sluice/critical_section.hpp>
#include <sluice/detail/lock/binary_semaphore.hpp>
#include <sluice/input/item_bytes.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

inline constexpr std::size_t kNoByteLimit = std::numeric_limits<std::size_t>::max();

/// The limit that a `capacity_bytes` option sets. Throws std::invalid_argument.
SLUICE_API std::size_t checked_byte_limit(const std::string& stage,
                                          std::optional<std::size_t> capacity_bytes,
                                          bool items_are_measurable);

/// item_bytes(), or 0 for a type that is not Measurable and so cannot have a limit in bytes.
template <class T>
[[nodiscard]] std::size_t bytes_or_zero(const T& item) {
  if constexpr (Measurable<T>) {
    return item_bytes(item);
  } else {
    return 0;
  }
}

template <class Items>
[[nodiscard]] std::size_t total_bytes(const Items& items) {
  std::size_t bytes = 0;
  for (const auto& item : items) bytes += bytes_or_zero(item);
  return bytes;
}

/// Counts the bytes in a queue. Producers charge them, and consumers refund them without a lock.
/// The count is relaxed: the semaphore makes a refund visible to the producer that waits for it.
class ByteBudget {
 public:
  explicit ByteBudget(std::size_t limit) : limit_(limit) {}

  /// Producers charge one at a time, under this lock, so small items cannot starve a large one.
  [[nodiscard]] CriticalSection& producer_lock() noexcept { return producer_lock_; }

  /// Returns false, and charges nothing, if `bytes` do not fit and `may_overdraw` is not set.
  [[nodiscard]] bool charge(std::size_t bytes, bool may_overdraw = false) noexcept {
    const std::size_t held = held_.load(std::memory_order_relaxed);
    if (!may_overdraw && bytes > limit_ - std::min(held, limit_)) return false;
    held_.fetch_add(bytes, std::memory_order_relaxed);
    return true;
  }
  /// Waits until there has been a refund since the last call. Returns false once closed.
  [[nodiscard]] bool await_refund() noexcept { return refunds_.acquire() == Status::ok; }

  void refund(std::size_t bytes) noexcept {
    std::size_t held = held_.load(std::memory_order_relaxed);
    // Stop at zero: an item that shares its memory may have grown since it was charged.
    while (!held_.compare_exchange_weak(held, held - std::min(held, bytes),
                                        std::memory_order_relaxed)) {
    }
    refunds_.release();
  }
  void close() noexcept { refunds_.close(); }

 private:
  const std::size_t limit_;
  CriticalSection producer_lock_;
  platform::Atomic<std::size_t> held_{0};
  BinarySemaphore refunds_;
};

}  // namespace sluice::detail
