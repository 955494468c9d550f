#include "support/counted_new.hpp"

#include <new>
#include <utility>

#include <sluice/platform/compiler.hpp>

#include "support/aligned_malloc.hpp"

namespace {

using sluice::test::bytes_allocated;
using sluice::test::next_allocation_fails;

void* allocate(std::size_t size, std::size_t alignment) {
  if (std::exchange(next_allocation_fails, false)) throw std::bad_alloc();
  bytes_allocated += size;
  void* const memory = sluice::test::aligned_malloc(size, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

// Not inlined, or g++ takes the free() for a mismatch.
void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
SLUICE_SLOW_PATH void operator delete(void* memory) noexcept { sluice::test::aligned_free(memory); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  operator delete(memory);
}
// A sanitizer's array forms would not come here by themselves.
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new[](std::size_t size, std::align_val_t alignment) {
  return operator new(size, alignment);
}
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept {
  operator delete(memory);
}
