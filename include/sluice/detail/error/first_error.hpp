#pragma once

#include <cstdint>
#include <exception>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Keeps the first exception it is offered. One CAS both decides the winner and publishes it, so
/// nobody ever waits for a winner that is suspended, and nothing is allocated.
class FirstError {
 public:
  FirstError() noexcept = default;
  ~FirstError() { reset(); }
  FirstError(const FirstError&) = delete;
  FirstError& operator=(const FirstError&) = delete;

  /// Keeps `error` if it is the first to be offered, even if it is null. Wait-free.
  void offer(std::exception_ptr error) noexcept {
    const std::uintptr_t packed = platform::pack_error(std::move(error));
    std::uintptr_t none = 0;
    // [first-error] release: hands the exception to get().
    if (!packed_.compare_exchange_strong(none, packed, std::memory_order_release)) {
      platform::drop_packed_error(packed);
    }
  }

  /// Null if nothing was offered. Wait-free.
  [[nodiscard]] std::exception_ptr get() const noexcept {
    // [first-error] acquire: pairs with offer().
    const std::uintptr_t packed = packed_.load(std::memory_order_acquire);
    return packed == 0 ? nullptr : platform::copy_packed_error(packed);
  }

  /// Must not race with any other call.
  void reset() noexcept {
    const std::uintptr_t packed = packed_.exchange(0, std::memory_order_relaxed);
    if (packed != 0) platform::drop_packed_error(packed);
  }

 private:
  platform::Atomic<std::uintptr_t> packed_{0};
};

}  // namespace sluice::detail
