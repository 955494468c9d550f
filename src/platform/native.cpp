// What all the back ends share.

#include <array>
#include <bit>
#include <random>

#include <sluice/platform/cache_hints.hpp>
#include <sluice/platform/native.hpp>

#include "packed_error.hpp"

#if SLUICE_HAS_POSIX
#include <pthread.h>
#endif
#if defined(__GNUC__) && defined(__x86_64__)
#include <cpuid.h>
#endif

namespace sluice::platform {
namespace {

bool is_amd() noexcept {
#if defined(__GNUC__) && defined(__x86_64__)
  // Not __builtin_cpu_is(), which needs a symbol that some toolchains' run-time libraries lack.
  unsigned leaves = 0;
  unsigned vendor = 0;
  unsigned unused = 0;
  return __get_cpuid(0, &leaves, &vendor, &unused, &unused) != 0 && vendor == signature_AMD_ebx;
#else
  return false;
#endif
}

/// Asked once, when first needed: static queues are made before this file's initialisers may run.
enum class Stalls : std::uint8_t { unknown, no, yes };
constinit std::atomic<Stalls> stalls{Stalls::unknown};

}  // namespace

bool shared_lines_stall_writes() noexcept {
  if (stalls.load(std::memory_order_relaxed) == Stalls::unknown) {
    assume_shared_lines_stall_writes(is_amd());
  }
  return stalls.load(std::memory_order_relaxed) == Stalls::yes;
}

void assume_shared_lines_stall_writes(bool stall) noexcept {
  stalls.store(stall ? Stalls::yes : Stalls::no, std::memory_order_relaxed);
}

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
#if SLUICE_HAS_POSIX
  return std::bit_cast<const void*>(pthread_self());
#else
  struct Mark {};
  return &per_thread<Mark>();
#endif
}

// A hash table from identities to numbers. Nothing is ever removed, since the system gives a new
// thread the stack, and so the identity, of one that has ended.
std::size_t thread_number() noexcept {
  constexpr std::size_t kTableSize = 1024;
  constexpr std::size_t kMostProbes = 32;
  struct ThreadRecord {
    std::atomic<const void*> owner;
    std::atomic<std::size_t> number;
  };
  static constinit std::array<ThreadRecord, kTableSize> table{};
  static constinit std::atomic<std::size_t> handed_out{0};

  const void* const self = thread_identity();
  const std::size_t home = thread_hash() % kTableSize;
  for (std::size_t probe = 0; probe != kMostProbes; ++probe) {
    ThreadRecord& record = table[(home + probe) % kTableSize];
    const void* owner = record.owner.load(std::memory_order_relaxed);
    if (owner == nullptr &&
        record.owner.compare_exchange_strong(owner, self, std::memory_order_relaxed)) {
      owner = self;
      record.number.store(handed_out.fetch_add(1, std::memory_order_relaxed),
                          std::memory_order_relaxed);
    }
    if (owner == self) return record.number.load(std::memory_order_relaxed);
  }
  return home;
}

std::uint64_t fresh_seed() {
  std::random_device entropy;
  return std::bit_cast<std::uint64_t>(std::array{entropy(), entropy()});
}

}  // namespace sluice::platform
