#include "check/arena.hpp"

#include <cstring>

#include <sys/mman.h>

#include "check/report.hpp"

namespace sluice::check {
namespace {

constexpr std::size_t kHugePage = 2 * kMiB;

constinit std::uintptr_t arena_top = kArena.begin;
constinit std::uintptr_t stacks_top = kStacks.begin;

}  // namespace

void map(Region region) {
  void* const wanted = pointer_to(region.begin);
  if (mmap(wanted, region.size, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != wanted) {
    refuse(
        "cannot reserve %zu MiB of address space; is it limited, as by ulimit -v, or is "
        "a sanitizer linked?",
        region.size / kMiB);
  }
  madvise(wanted, region.size, MADV_NOHUGEPAGE);  // Each schedule would have to zero them.
  madvise(wanted, region.size, MADV_DONTDUMP);
}

Region end_inherited_allocations() {
  const Region inherited = between(kArena.begin, arena_top);
  arena_top = round_up(arena_top, kHugePage);
  madvise(pointer_to(arena_top), kArena.end() - arena_top, MADV_HUGEPAGE);
  return inherited;
}

void* allocate(std::size_t size) {
  const std::uintptr_t begin = arena_top;
  arena_top += round_up(size, alignof(std::max_align_t));
  if (arena_top > kArena.end() - kGiB) {
    arena_top = begin;  // The rest is for the report.
    refuse("the program uses more memory than the checker can follow");
  }
  explicit_bzero(pointer_to(begin), size);  // memset() would count as the program's access.
  return pointer_to(begin);
}

Region allocate_stack(std::size_t size) {
  const Region stack{stacks_top + kPage, round_up(size, kPage)};
  if (stack.end() > kStacks.end()) {
    refuse("a schedule's threads need more than %zu GiB of stacks", kStacks.size / kGiB);
  }
  map(stack);
  stacks_top = stack.end();
  return stack;
}

}  // namespace sluice::check
