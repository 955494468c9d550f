#pragma once

// The address space of a schedule, and the checker's own memory in it. The addresses are fixed, so
// that a replay has the same pointers as the schedule that it repeats.

#include <cstddef>
#include <cstdint>
#include <new>
#include <string>
#include <utility>
#include <vector>

namespace sluice::check {

struct Region {
  std::uintptr_t begin;
  std::size_t size;

  [[nodiscard]] constexpr std::uintptr_t end() const { return begin + size; }
  [[nodiscard]] constexpr bool contains(std::uintptr_t address) const {
    return address - begin < size;
  }
};

inline constexpr std::size_t kPage = 4096;
inline constexpr std::size_t kMiB = std::size_t{1} << 20;
inline constexpr std::size_t kGiB = std::size_t{1} << 30;

[[nodiscard]] constexpr Region between(std::uintptr_t begin, std::uintptr_t end) {
  return {begin, end - begin};
}

// Most schedules use no more than this of the program's heap, and of the bits that mark its freed
// blocks. The rest of each begins at a boundary of page tables, so the kernel sees at once that it
// is empty.
inline constexpr std::size_t kUsualHeap = 16 * kPage;

inline constexpr Region kHeap{0x2000'4000'0000 - kUsualHeap, 256 * kGiB};
inline constexpr Region kFreedBits{0x2080'4000'0000 - kUsualHeap, kHeap.size / 128};
inline constexpr Region kArena{0x2081'0000'0000, 64 * kGiB};
inline constexpr Region kStacks{kArena.end(), 128 * kGiB};
inline constexpr Region kSnapshot{kStacks.end() + kGiB, 64 * kGiB};

[[nodiscard]] inline std::uintptr_t address_of(const volatile void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}
[[nodiscard]] inline void* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);
}
[[nodiscard]] constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

/// Makes a region accessible, without taking memory for it.
void map(Region region);

/// Returns what has been allocated so far, which every schedule inherits. The schedules' own
/// allocations go on huge pages after that, and need no restoring.
[[nodiscard]] Region end_inherited_allocations();

/// Zeroed. It is never freed, but the next schedule allocates the same memory again.
[[nodiscard]] void* allocate(std::size_t size);

/// With an unmapped page below it.
[[nodiscard]] Region allocate_stack(std::size_t size);

template <class T, class... Args>
[[nodiscard]] T* make(Args&&... args) {
  return new (allocate(sizeof(T))) T(std::forward<Args>(args)...);
}

/// Keeps the checker's containers off the program's heap. It also makes their types differ from the
/// program's. The linker keeps one copy of each inline function, so a shared type could leave the
/// program with the checker's uninstrumented copy.
template <class T>
struct ArenaAllocator {
  using value_type = T;

  ArenaAllocator() = default;
  template <class U>
  ArenaAllocator(ArenaAllocator<U> /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(check::allocate(count * sizeof(T))); }
  void deallocate(T* /*memory*/, std::size_t /*count*/) {}
  bool operator==(const ArenaAllocator&) const = default;
};

template <class T>
using Vector = std::vector<T, ArenaAllocator<T>>;
using String = std::basic_string<char, std::char_traits<char>, ArenaAllocator<char>>;

}  // namespace sluice::check
