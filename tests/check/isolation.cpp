// Each schedule starts from the same state, whatever the ones before it did. A right program checks
// that something is untouched, and then changes it. Its twin does that twice.

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "twins.hpp"

namespace isolation {

using twins::concurrently;
using twins::expect;

constexpr std::size_t kPage = 4096;
constexpr std::size_t kMiB = 256 * kPage;

/// Keeps the optimiser from knowing that the memory is constant, or uninitialised.
char* opaque(void* memory) {
  __asm__("" : "+r"(memory));
  return static_cast<char*>(memory);
}

void mark(volatile char& byte) {
  expect(byte != '!');
  byte = '!';
}

#define ONLY_ONCE(name)        \
  void name##_once();          \
  TWINS(name, "abort") {       \
    name##_once();             \
    if (faulty) name##_once(); \
  }                            \
  void name##_once()

// NOLINTBEGIN(concurrency-mt-unsafe)
ONLY_ONCE(statics_start_afresh) {
  static char initialised = 'a';
  static std::array<char, kMiB> large;
  thread_local char own = 0;
  mark(initialised), mark(large[kMiB / 2]), mark(own);
}

ONLY_ONCE(arguments_and_environment_start_afresh) {
  mark(*program_invocation_short_name);  // In argv[0].
  expect(std::getenv("ISOLATION") == nullptr && setenv("ISOLATION", "1", 1) == 0);
}
// NOLINTEND(concurrency-mt-unsafe)

ONLY_ONCE(the_heap_starts_afresh) {
  static char* const block = static_cast<char*>(std::calloc(1, kMiB));
  mark(block[0]), mark(block[kMiB - 1]);
}

[[gnu::noinline]] void mark_the_stack() {
  std::array<char, kMiB> frame;
  mark(*opaque(frame.data()));
}

ONLY_ONCE(stacks_start_afresh) {
  concurrently(mark_the_stack);
  mark_the_stack();
}

ONLY_ONCE(new_mappings_are_removed) {
  void* const address = reinterpret_cast<void*>(std::uintptr_t{1} << 32);
  expect(mmap(address, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
              0) == address);
}

ONLY_ONCE(the_program_break_moves_back) {
  static char* const block = static_cast<char*>(sbrk(kMiB));
  mark(block[kMiB - 1]);
}

ONLY_ONCE(an_unmapped_page_comes_back) {
  alignas(kPage) static std::array<char, kPage> page;
  expect(msync(page.data(), kPage, MS_ASYNC) == 0);  // It is mapped.
  mark(page[0]);
  expect(munmap(page.data(), kPage) == 0);
}

ONLY_ONCE(protection_is_lifted) {
  static void* const page = std::aligned_alloc(kPage, kPage);
  expect(getcwd(static_cast<char*>(page), kPage) != nullptr);  // It is writable.
  expect(mprotect(page, kPage, PROT_READ) == 0);
}

ONLY_ONCE(patched_constants_come_back) {
  alignas(kPage) static constinit const std::array<const void*, kPage / 8> table{&kPage};
  char* const page = opaque(const_cast<const void**>(table.data()));
  expect(mprotect(page, kPage, PROT_READ | PROT_WRITE) == 0);
  mark(page[kPage - 1]);
  expect(mprotect(page, kPage, PROT_READ) == 0);
}

ONLY_ONCE(descriptors_are_closed) {
  constexpr int kUnused = 900;
  expect(fcntl(STDERR_FILENO, F_DUPFD, kUnused) == kUnused);
}

ONLY_ONCE(the_process_is_dumpable_again) {
  expect(prctl(PR_GET_DUMPABLE) == 1 && prctl(PR_SET_DUMPABLE, 0) == 0);
}

// A replay must print the same.
TWINS(numbers_are_as_in_a_replay, "abort") {
  const int error = setenv("ISOLATION", "1", 1);  // NOLINT(concurrency-mt-unsafe)
  const auto block = std::make_unique<int>();
  std::printf("block %p, descriptor %d\n", static_cast<void*>(block.get()), dup(STDIN_FILENO));
  expect(error == 0 && !faulty);
}

TWINS(the_main_thread_is_a_whole_pthread, "abort") {
  void* robust_list = nullptr;
  std::size_t size = 0;
  expect(syscall(SYS_get_robust_list, 0, &robust_list, &size) == 0 && robust_list != nullptr);
  concurrently([=, main = pthread_self()] {
    std::array<char, 16> name{};  // Found by the thread's id.
    expect(pthread_getname_np(main, name.data(), faulty ? 1 : name.size()) == 0);
  });
}

}  // namespace isolation
