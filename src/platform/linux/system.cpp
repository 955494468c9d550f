// The back end for Linux: futex, membarrier, mmap and eventfd.

#include <algorithm>
#include <cerrno>
#include <limits>
#include <system_error>

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <linux/posix_types.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sluice/platform/interprocess.hpp>
#include <sluice/platform/native.hpp>

#include "../parking.hpp"

namespace sluice::platform {
namespace {

// The C library's timespec may be wider than the system call's in a 32-bit program.
struct FutexTime {
  __kernel_long_t seconds;
  __kernel_long_t nanoseconds;
};

FutexTime to_futex_time(TimePoint time) noexcept {
  constexpr std::chrono::seconds kLatest{std::numeric_limits<__kernel_long_t>::max()};
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {static_cast<__kernel_long_t>(std::min(seconds.time_since_epoch(), kLatest).count()),
          static_cast<__kernel_long_t>((time - seconds).count())};
}

// `scope` is FUTEX_PRIVATE_FLAG, or 0 for a word that other processes map too.
void futex_wait(void* word, int scope, std::uint32_t expected, TimePoint deadline) noexcept {
  // The BITSET form takes an absolute time on CLOCK_MONOTONIC, which is steady_clock's.
  const FutexTime until = to_futex_time(deadline);
  syscall(SYS_futex, word, FUTEX_WAIT_BITSET | scope, expected,
          deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

bool futex_wake(void* word, int scope, unsigned count) noexcept {
  return syscall(SYS_futex, word, FUTEX_WAKE | scope, count, nullptr, nullptr, 0) > 0;
}

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

// Registering takes milliseconds once a process has a second thread, so it is done at the start.
std::atomic<bool> has_membarrier{membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)};

}  // namespace

bool can_fence_all_threads() noexcept { return has_membarrier.load(std::memory_order_relaxed); }

void fence_all_threads() noexcept {
  if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) return;
  // Some kernels, such as gVisor, forget the registration in a fork().
  if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
      membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    return;
  }
  // A sandbox has begun to refuse the call. From here on every AsymmetricFence says that it is
  // symmetric. But the caller's other side has not fenced, so wait far longer than any processor
  // keeps a store in its buffer.
  has_membarrier.store(false, std::memory_order_relaxed);
  fence();
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void park(Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) noexcept {
  futex_wait(&word, FUTEX_PRIVATE_FLAG, expected, deadline);
}

bool unpark(Atomic<std::uint32_t>* word, unsigned count) noexcept {
  return futex_wake(word, FUTEX_PRIVATE_FLAG, count);
}

void park_shared(Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) noexcept {
  futex_wait(&word, 0, expected, deadline);
}

bool unpark_shared(Atomic<std::uint32_t>& word, unsigned count) noexcept {
  return futex_wake(&word, 0, count);
}

std::uint32_t current_processor() noexcept {
  return static_cast<std::uint32_t>(sched_getcpu() + 1);  // That is -1 if it fails.
}

bool observe_parking(ParkingObserver /*observer*/) noexcept { return false; }

void* map_pages(std::size_t bytes) noexcept {
  void* const pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

void unmap_pages(void* pages, std::size_t bytes) noexcept { munmap(pages, bytes); }

// By syscall(): read(), write() and close() could act on a pthread_cancel() inside a push or pop.
// So is eventfd(), or ThreadSanitizer would see a descriptor opened twice and never closed.

Descriptor::Descriptor()
    : fd_(static_cast<int>(syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK))),
      writing_fd_(fd_) {
  if (fd_ < 0) throw std::system_error(errno, std::generic_category(), "sluice: eventfd");
}

Descriptor::~Descriptor() { syscall(SYS_close, fd_); }

void Descriptor::signal() const noexcept {
  const std::uint64_t one = 1;
  syscall(SYS_write, writing_fd_, &one, sizeof one);
}

std::uint64_t Descriptor::drain() const noexcept {
  std::uint64_t signals = 0;
  syscall(SYS_read, fd_, &signals, sizeof signals);
  return signals;
}

}  // namespace sluice::platform
