#include "support/out_of_memory.hpp"

#include <atomic>
#include <cstdlib>
#include <limits>
#include <new>

#include <gtest/gtest.h>

#include <sluice/exception_types.hpp>

#include "support/aligned_malloc.hpp"

namespace {

// The allocations of all threads are numbered from 1. Those in this interval fail.
std::atomic<long> allocations = 0;
std::atomic<long> first_failure = 0;
std::atomic<long> last_failure = 0;

constexpr std::size_t kLargeBlock = std::size_t{128} << 10;
std::atomic<void*> latest_large_block = nullptr;
std::atomic<long> large_frees = 0;

bool may_allocate() {
  const long number = ++allocations;
  return number < first_failure || number > last_failure;
}

}  // namespace

void* operator new(std::size_t size) {
  if (may_allocate()) {
    void* const block = std::malloc(size);
    if (size >= kLargeBlock) latest_large_block = block;
    if (block != nullptr) return block;
  }
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}
SLUICE_SLOW_PATH void operator delete(void* block) noexcept {
  if (void* large = block; block && latest_large_block.compare_exchange_strong(large, nullptr)) {
    ++large_frees;
  }
  std::free(block);
}
SLUICE_SLOW_PATH void operator delete(void* block, std::size_t) noexcept { operator delete(block); }

void* operator new(std::size_t size, std::align_val_t alignment) {
  if (may_allocate()) {
    void* const block = sluice::test::aligned_malloc(size, static_cast<std::size_t>(alignment));
    if (block != nullptr) return block;
  }
  throw std::bad_alloc();
}
SLUICE_SLOW_PATH void operator delete(void* block, std::align_val_t) noexcept {
  sluice::test::aligned_free(block);
}
void operator delete(void* block, std::size_t, std::align_val_t alignment) noexcept {
  operator delete(block, alignment);
}
// A sanitizer's array forms would not come here by themselves.
void* operator new[](std::size_t size, std::align_val_t alignment) {
  return operator new(size, alignment);
}
void operator delete[](void* block, std::align_val_t alignment) noexcept {
  operator delete(block, alignment);
}
void operator delete[](void* block, std::size_t, std::align_val_t alignment) noexcept {
  operator delete(block, alignment);
}

namespace sluice::test {

long large_blocks_freed() { return large_frees; }

void fail_each_allocation(bool program()) {
  const auto reaches = [&](long first, long last) {
    bool right = true;
    allocations = 0;
    first_failure = first;
    last_failure = last;
    const std::exception_ptr error = detail::exception_from([&] { right = program(); });
    last_failure = 0;
    const bool reached = allocations >= first;
    EXPECT_TRUE(error ? reached && ExceptionTypes::of<std::bad_alloc>().match(error) : right)
        << "with allocations " << first << " to " << last << " failing";
    return reached;
  };
  long first = 1;
  while (reaches(first, first) && reaches(first, std::numeric_limits<long>::max())) ++first;
  EXPECT_GT(first, 1) << "operator new was not replaced";
}

}  // namespace sluice::test
