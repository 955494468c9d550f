// The program's heap. Most schedules never use an address twice, so that every use after free
// shows. The others reuse a freed block at once, as a real allocator does, to expose ABA bugs.

#include "check/heap.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <optional>
#include <utility>

#include <sys/mman.h>

#include "check/hook.hpp"
#include "check/report.hpp"
#include "check/scheduler.hpp"
#include "check/shadow.hpp"

extern "C" {
void* __libc_memalign(std::size_t alignment, std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void __libc_free(void* memory);
}

namespace sluice::check {
namespace {

constexpr std::size_t kUnit = 16;
constexpr std::size_t kLargestReused = 1024;
constexpr std::size_t kSmallestReturned = 64 * kPage;  // To the kernel, when it is freed.
constexpr unsigned kReuseOdds = 4;

struct Header {
  std::size_t size;
  std::uintptr_t canary;  // The block's address, inverted.
};
static_assert(sizeof(Header) == kUnit);

struct FreedBlock {
  Region memory;
  unsigned thread;
  Place place;
  FreedBlock* older;
  FreedBlock* next_reusable;
};

constinit struct {
  std::uintptr_t top = 0;  // Zero until the heap is open.
  FreedBlock* last_freed = nullptr;
  std::optional<bool> reuses;
  std::array<FreedBlock*, kLargestReused / kUnit + 1> reusable{};
} heap;

Header& header_of(const void* block) {
  return *static_cast<Header*>(pointer_to(address_of(block) - sizeof(Header)));
}

std::uint8_t& freed_bits_of(std::uintptr_t address) {
  return *static_cast<std::uint8_t*>(
      pointer_to(kFreedBits.begin + (address - kHeap.begin) / kUnit / 8));
}

bool is_freed(std::uintptr_t address) {
  return kHeap.contains(address) && (freed_bits_of(address) >> (address / kUnit % 8) & 1) != 0;
}

void flip_freed(Region memory) {
  for (std::uintptr_t address = memory.begin; address != memory.end();) {
    const bool whole_byte = address % (8 * kUnit) == 0 && memory.end() - address >= 8 * kUnit;
    freed_bits_of(address) ^=
        static_cast<std::uint8_t>(whole_byte ? 0xff : 1U << (address / kUnit % 8));
    address += whole_byte ? 8 * kUnit : kUnit;
  }
}

[[noreturn]] void fail_for_freed(std::uintptr_t address, const char* use) {
  const FreedBlock* block = heap.last_freed;
  while (!block->memory.contains(address)) block = block->older;
  fail_after(block->place, "use after free",
             "T%u's %s of %p is in a block that T%u freed here:", self->number, use,
             pointer_to(address), block->thread);
}

void* reuse(std::size_t size) {
  FreedBlock*& first = heap.reusable[size / kUnit];
  if (first == nullptr) return nullptr;
  const Region memory = std::exchange(first, first->next_reusable)->memory;
  flip_freed(memory);
  return std::memset(pointer_to(memory.begin), 0, size);
}

/// Zeroed.
void* allocate_block(std::size_t size, std::size_t alignment = kUnit) {
  const Call call;
  if (heap.top == 0) {
    return alignment <= kUnit ? __libc_calloc(1, size) : __libc_memalign(alignment, size);
  }
  // A real system would refuse so large a block, and a program may test that.
  if (size > kHeap.size / 4 || alignment > kGiB) return errno = ENOMEM, nullptr;
  size = round_up(std::max(size, kUnit), kUnit);
  if (call && size <= kLargestReused && alignment <= kUnit) {
    if (void* const block = reuse(size)) return block;
  }
  const std::uintptr_t begin = round_up(heap.top + sizeof(Header), std::max(alignment, kUnit));
  if (begin + size > kHeap.end())
    refuse("a schedule allocates more than %zu GiB", kHeap.size / kGiB);
  heap.top = begin + size;
  header_of(pointer_to(begin)) = {size, ~begin};
  return pointer_to(begin);
}

void mark_freed(Region memory) {
  heap.last_freed =
      make<FreedBlock>(FreedBlock{memory, self->number, self->place, heap.last_freed, nullptr});
  flip_freed(memory);
  if (memory.size >= kSmallestReturned) {
    const std::uintptr_t first_page = round_up(memory.begin, kPage);
    madvise(pointer_to(first_page), memory.end() / kPage * kPage - first_page, MADV_DONTNEED);
  }
  if (!schedule.is_concurrent || memory.size > kLargestReused) return;
  if (!heap.reuses) heap.reuses = schedule.search->deviate(kReuseOdds);
  if (!*heap.reuses) return;
  heap.last_freed->next_reusable =
      std::exchange(heap.reusable[memory.size / kUnit], heap.last_freed);
}

void free_block(void* block, const Call& call) {
  if (!kHeap.contains(address_of(block))) return __libc_free(block);
  if (!call) return;
  if (header_of(block).canary != ~address_of(block)) {
    fail("invalid free", "T%u frees %p, which is not the start of a block.", self->number, block);
  }
  const Region memory{address_of(block), header_of(block).size};
  check_not_freed(memory, "second free");
  // The standard library orders its frees by reference counts that the checker cannot see.
  if (!is_in_standard_library(self->place.pc)) access(block, memory.size, AccessKind::free);
  forget(memory);
  mark_freed(memory);
}

/// For the environment. Its size differs in a replay, and must not move the program's blocks.
int with_heap_closed(auto call) {
  const std::uintptr_t top = std::exchange(heap.top, 0);
  const int result = call();
  heap.top = top;
  return result;
}

}  // namespace

void open_heap() { heap.top = kHeap.begin; }

void check_not_freed(Region memory, const char* use) {
  if (heap.last_freed == nullptr) return;
  if (is_freed(memory.begin)) fail_for_freed(memory.begin, use);
  if (is_freed(memory.end() - 1)) fail_for_freed(memory.end() - 1, use);
}

SLUICE_DEFINE(void*, malloc, std::size_t size) { return allocate_block(size); }

SLUICE_DEFINE(void*, calloc, std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  return allocate_block(__builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes);
}

SLUICE_DEFINE(void*, memalign, std::size_t alignment, std::size_t size) {
  return allocate_block(size, alignment);
}

SLUICE_DEFINE(void*, aligned_alloc, std::size_t alignment, std::size_t size) {
  return allocate_block(size, alignment);
}

SLUICE_DEFINE(int, posix_memalign, void** block, std::size_t alignment, std::size_t size) {
  if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* const fresh = allocate_block(size, alignment);
  if (fresh == nullptr) return ENOMEM;
  *block = fresh;
  return 0;
}

SLUICE_DEFINE(void, free, void* block) { free_block(block, Call()); }

SLUICE_HOOK(std::size_t, malloc_usable_size, void* block) {
  return kHeap.contains(address_of(block)) ? header_of(block).size
                                           : original_malloc_usable_size(block);
}

SLUICE_DEFINE(void*, realloc, void* block, std::size_t size) {
  if (block == nullptr) return allocate_block(size);
  void* const fresh = size == 0 ? nullptr : allocate_block(size);
  if (size != 0 && fresh == nullptr) return nullptr;
  const Call call;
  if (fresh != nullptr) std::memcpy(fresh, block, std::min(size, hook_malloc_usable_size(block)));
  free_block(block, call);
  return fresh;
}

SLUICE_HOOK(int, setenv, const char* name, const char* value, int replace) {
  const Call call;
  return with_heap_closed([&] { return original_setenv(name, value, replace); });
}

SLUICE_HOOK(int, putenv, char* entry) {
  const Call call;
  return with_heap_closed([&] { return original_putenv(entry); });
}

// The original would take memory for all the address space that the checker has reserved.
SLUICE_DEFINE(int, mlockall, int /*flags*/) { return 0; }

SLUICE_HOOK(int, munmap, void* pages, std::size_t size) {
  if (const Call call; call) {
    access(pages, size, AccessKind::free);
    forget({address_of(pages), size});
  }
  return original_munmap(pages, size);
}

}  // namespace sluice::check
