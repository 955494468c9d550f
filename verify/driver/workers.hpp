#pragma once

// A failed simulation cannot be cleaned up after, and a mutant may crash or hang, so each job gets
// a process of its own.

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <system_error>
#include <type_traits>
#include <vector>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sluice::verify {

/// Calls `job(i, result)` for each i below `count`, `at_once` at a time. If a job dies, its result
/// is whatever it had written by then.
template <class Result, class Job>
  requires std::is_trivially_copyable_v<Result>
[[nodiscard]] std::vector<Result> run_in_processes(std::size_t count, std::size_t at_once,
                                                   Job job) {
  if (count == 0) return {};
  const std::size_t bytes = count * sizeof(Result);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  auto* shared = static_cast<Result*>(memory);
  std::uninitialized_value_construct_n(shared, count);

  std::fflush(nullptr);
  for (std::size_t i = 0; i != count; ++i) {
    if (i >= at_once) wait(nullptr);
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (child == 0) {
      [&]() noexcept { job(i, shared[i]); }();
      std::fflush(nullptr);
      _exit(0);
    }
  }
  while (wait(nullptr) > 0) {
  }

  std::vector<Result> results(shared, shared + count);
  munmap(memory, bytes);
  return results;
}

}  // namespace sluice::verify
