// What all the back ends share.

#include <array>
#include <bit>
#include <random>

#include <sluice/platform/native.hpp>

#include "packed_error.hpp"

namespace sluice::platform {

#if defined(__SANITIZE_THREAD__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wtsan"
#endif
void fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

std::uintptr_t pack_error(std::exception_ptr error) noexcept {
  return PackedError::pack(std::move(error));
}

std::exception_ptr copy_packed_error(std::uintptr_t packed) noexcept {
  return PackedError::copy(packed);
}

void drop_packed_error(std::uintptr_t packed) noexcept { PackedError::drop(packed); }

const void* ask_thread_identity() noexcept {
  struct Mark {};
  return &per_thread<Mark>();
}

std::uint64_t fresh_seed() {
  std::random_device entropy;
  return std::bit_cast<std::uint64_t>(std::array{entropy(), entropy()});
}

}  // namespace sluice::platform
