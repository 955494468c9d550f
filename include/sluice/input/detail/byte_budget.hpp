#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>

#include <sluice/critical_section.hpp>
#include <sluice/guarded.hpp>
#include <sluice/input/detail/chime.hpp>
#include <sluice/input/item_bytes.hpp>
#include <sluice/platform/compiler.hpp>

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

/// Counts the bytes in a queue. Its producers charge them, and its consumers refund them.
class ByteBudget {
 public:
  explicit ByteBudget(std::size_t limit) : limit_(limit) {}

  /// Producers come through it one at a time, so that small items cannot starve a large one.
  [[nodiscard]] CriticalSection& door() noexcept { return door_; }

  /// False if `bytes` do not fit, unless they are to be charged `regardless`.
  [[nodiscard]] bool charge(std::size_t bytes, bool regardless = false) {
    return held_.execute([&](std::size_t& held) {
      if (!regardless && bytes > limit_ - std::min(held, limit_)) return false;
      held += bytes;
      return true;
    });
  }
  /// Waits for a refund since the last such wait. False once closed.
  [[nodiscard]] bool await_refund() noexcept { return refunds_.await() == Status::ok; }

  void refund(std::size_t bytes) {
    // What an item shares with its maker may have grown since it was charged.
    held_.execute([&](std::size_t& held) { held -= std::min(held, bytes); });
    refunds_.ring();
  }
  void close() noexcept { refunds_.close(); }

 private:
  const std::size_t limit_;
  CriticalSection door_;
  Guarded<std::size_t> held_;
  Chime refunds_;
};

}  // namespace sluice::detail
