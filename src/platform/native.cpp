#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <random>
#include <system_error>

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sluice/platform/native.hpp>

namespace sluice::platform {
namespace {

// In the Itanium C++ ABI an exception_ptr is one aligned, reference-counted pointer, so it can be
// relocated as bytes and its lowest bit is free.
static_assert(sizeof(std::exception_ptr) == sizeof(std::uintptr_t));
constexpr std::uintptr_t kPacked = 1;

// Holds an exception_ptr without ever dropping its reference.
union BorrowedError {
  explicit BorrowedError(std::exception_ptr owned) noexcept : error(std::move(owned)) {}
  explicit BorrowedError(std::uintptr_t packed) noexcept : error() {
    const std::uintptr_t pointer = packed & ~kPacked;
    std::memcpy(static_cast<void*>(&error), &pointer, sizeof pointer);
  }
  ~BorrowedError() {}  // NOLINT(modernize-use-equals-default): the union would delete it

  std::exception_ptr error;
};

timespec to_timespec(TimePoint time) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {.tv_sec = seconds.time_since_epoch().count(), .tv_nsec = (time - seconds).count()};
}

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

// Registering takes milliseconds once a process has a second thread, so it is done at the start.
std::atomic<bool> has_membarrier{membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)};

}  // namespace

#if defined(__SANITIZE_THREAD__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wtsan"
#endif
void fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

bool can_fence_all_threads() noexcept { return has_membarrier.load(std::memory_order_relaxed); }

void fence_all_threads() noexcept {
  if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) return;
  // A sandbox has been set up since. Later queues fence on both sides. For the caller's, the other
  // side's store is given far longer than any processor keeps one to itself.
  has_membarrier.store(false, std::memory_order_relaxed);
  fence();
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::uintptr_t pack_error(std::exception_ptr error) noexcept {
  const BorrowedError kept(std::move(error));
  std::uintptr_t pointer = 0;
  std::memcpy(&pointer, static_cast<const void*>(&kept.error), sizeof pointer);
  return pointer | kPacked;
}

std::exception_ptr copy_packed_error(std::uintptr_t packed) noexcept {
  const BorrowedError borrowed(packed);  // Named, or its reference would be moved out.
  return borrowed.error;
}

void drop_packed_error(std::uintptr_t packed) noexcept { BorrowedError(packed).error = nullptr; }

void park(Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) noexcept {
  // The BITSET form takes an absolute time on CLOCK_MONOTONIC, which is steady_clock's.
  const timespec until = to_timespec(deadline);
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void unpark(Atomic<std::uint32_t>* word, unsigned count) noexcept {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, nullptr, nullptr, 0);
}

void* map_pages(std::size_t bytes) noexcept {
  void* const pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

void unmap_pages(void* pages, std::size_t bytes) noexcept { munmap(pages, bytes); }

// By syscall(), as read(), write() and close() could act on a pthread_cancel() inside a push or a
// pop.

Descriptor::Descriptor() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (fd_ < 0) throw std::system_error(errno, std::generic_category(), "sluice: eventfd");
}

Descriptor::~Descriptor() { syscall(SYS_close, fd_); }

void Descriptor::signal() const noexcept {
  const std::uint64_t one = 1;
  syscall(SYS_write, fd_, &one, sizeof one);
}

std::uint64_t Descriptor::drain() const noexcept {
  std::uint64_t signals = 0;
  syscall(SYS_read, fd_, &signals, sizeof signals);
  return signals;
}

std::uint64_t fresh_seed() {
  std::random_device entropy;
  return std::bit_cast<std::uint64_t>(std::array{entropy(), entropy()});
}

}  // namespace sluice::platform
