// The snapshot divides the address space into parts, each with its own way of being restored. The
// kernel's list of mappings then shows whether that was enough.

#include "check/snapshot.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check/arena.hpp"
#include "check/hook.hpp"
#include "check/libc.hpp"

namespace sluice::check {
namespace {

/// Copying a mapping of this size costs less than one page fault in it.
constexpr std::size_t kSmallMapping = 16 * kPage;

/// Copying more than this takes longer than a fork.
constexpr std::size_t kMostCopied = 16 * kMiB;

enum class Undo {
  copy,     ///< From the snapshot.
  discard,  ///< Pages that were never written, so the kernel gives zeros or the file's bytes again.
  unmap,    ///< A gap between mappings.
};

struct Part {
  Region memory;
  Undo undo;
};

using MapsBuffer = std::array<char, kMiB>;

/// The text of /proc/self/maps, or none if it cannot be read whole.
std::string_view read_maps(MapsBuffer& buffer) {
  const int fd = libc::open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  std::size_t size = 0;
  ssize_t more = 0;
  while ((more = libc::read(fd, buffer.data() + size, buffer.size() - size)) > 0) {
    size += static_cast<std::size_t>(more);
  }
  libc::close(fd);
  return {buffer.data(), more == 0 && size != buffer.size() ? size : 0};
}

/// It lies at the start of kSnapshot, and the copied bytes follow it.
class Snapshot {
 public:
  void take(std::uintptr_t stack_end) {
    const Region inherited = end_inherited_allocations();
    maps_ = read_maps(maps_then_);
    is_whole_ = !maps_.empty();
    program_break_ = syscall(SYS_brk, 0);
    dumpable_ = prctl(PR_GET_DUMPABLE);  // The kernel keeps it with the address space.
    std::uintptr_t previous_end = 0;
    for (std::size_t line = 0; line != maps_.size(); line = maps_.find('\n', line) + 1) {
      char* rest = nullptr;  // A line begins "BEGIN-END rwxp".
      const std::uintptr_t begin = std::strtoull(&maps_[line], &rest, 16);
      const std::uintptr_t end = std::strtoull(rest + 1, &rest, 16);
      if (static_cast<std::intptr_t>(begin) < 0) break;  // The kernel's own.
      add(between(std::exchange(previous_end, end), begin), Undo::unmap);
      if (rest[2] != 'w' || rest[4] != 'p' || kSnapshot.contains(begin)) continue;
      if (between(begin, end).contains(stack_end)) {
        add(between(stack_end, end), Undo::copy);
      } else if (!between(kHeap.begin, kArena.end()).contains(begin)) {
        add_pages(between(begin, end));
      }
    }
    // These are too large to go through page by page, and no schedule has used them yet.
    add(inherited, Undo::copy);
    for (const Region region : {kHeap, kFreedBits}) {
      add({region.begin, kUsualHeap}, Undo::copy);
      add(between(region.begin + kUsualHeap, region.end()), Undo::discard);
    }
    if (!is_whole_) return;
    for_each_copy(
        [](void* memory, void* copy, std::size_t size) { std::memcpy(copy, memory, size); });
  }

  [[nodiscard]] bool restore() {
    if (!is_whole_ || syscall(SYS_brk, program_break_) != program_break_) return false;
    if (prctl(PR_GET_DUMPABLE) != dumpable_) return false;
    for (const auto& [memory, undo] : parts()) {
      void* const pages = pointer_to(memory.begin);
      if (undo == Undo::unmap && syscall(SYS_munmap, pages, memory.size) != 0) return false;
      if (undo == Undo::discard && madvise(pages, memory.size, MADV_DONTNEED) != 0) return false;
    }
    if (read_maps(maps_now_) != maps_) return false;
    for_each_copy(
        [](void* memory, void* copy, std::size_t size) { std::memcpy(memory, copy, size); });
    return true;
  }

 private:
  [[nodiscard]] std::span<Part> parts() { return std::span(parts_).first(part_count_); }

  void add(Region memory, Undo undo) {
    if (memory.size == 0) return;
    if (undo == Undo::copy) is_whole_ &= (copied_bytes_ += memory.size) <= kMostCopied;
    if (part_count_ != 0 && parts().back().undo == undo &&
        parts().back().memory.end() == memory.begin) {
      parts().back().memory.size += memory.size;
    } else if (part_count_ != parts_.size()) {
      parts_[part_count_++] = {memory, undo};
    } else {
      is_whole_ = false;
    }
  }

  /// A page that is neither present nor swapped out has never been written.
  void add_pages(Region mapping) {
    if (mapping.size <= kSmallMapping) return add(mapping, Undo::copy);
    constexpr std::uint64_t kPresentOrSwapped = std::uint64_t{3} << 62;
    const int fd = libc::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    std::array<std::uint64_t, 512> entries{};
    for (std::size_t i = 0; i != mapping.size / kPage && is_whole_; ++i) {
      const std::uintptr_t page = mapping.begin + i * kPage;
      if (i % entries.size() == 0) {
        const auto offset = static_cast<off_t>(page / kPage * sizeof entries[0]);
        is_whole_ &= libc::pread(fd, entries.data(), sizeof entries, offset) == sizeof entries;
      }
      const bool is_used = (entries[i % entries.size()] & kPresentOrSwapped) != 0;
      add({page, kPage}, is_used ? Undo::copy : Undo::discard);
    }
    libc::close(fd);
  }

  void for_each_copy(auto visit) {
    std::uintptr_t copy = address_of(this + 1);
    for (const auto& [memory, undo] : parts()) {
      if (undo != Undo::copy) continue;
      copy = round_up(copy, kPage);
      visit(pointer_to(memory.begin), pointer_to(copy), memory.size);
      copy += memory.size;
    }
  }

  bool is_whole_ = false;
  std::string_view maps_;
  long program_break_ = 0;
  int dumpable_ = 0;
  std::size_t copied_bytes_ = 0;
  std::size_t part_count_ = 0;
  std::array<Part, 1U << 16> parts_;
  MapsBuffer maps_then_;
  MapsBuffer maps_now_;
};

Snapshot& snapshot() { return *static_cast<Snapshot*>(pointer_to(kSnapshot.begin)); }

/// The snapshot has no copy of read-only memory, and the list of mappings does not show that some
/// was writable for a while, as when a mock patches a function.
constinit bool has_unprotected_memory = false;

}  // namespace

void take_snapshot(const void* stack_end) {
  has_unprotected_memory = false;
  map(kSnapshot);
  (new (&snapshot()) Snapshot)->take(address_of(stack_end));
}

bool restore_snapshot() { return !has_unprotected_memory && snapshot().restore(); }

SLUICE_HOOK(int, mprotect, void* pages, std::size_t size, int protection) {
  has_unprotected_memory |= (protection & PROT_WRITE) != 0;
  return original_mprotect(pages, size, protection);
}

}  // namespace sluice::check
