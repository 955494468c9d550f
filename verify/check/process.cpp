#include "check/process.hpp"

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/report.hpp"
#include "check/scheduler.hpp"

namespace sluice::check {
namespace {

constinit Region child_stack{};

// The child takes over its parent's thread descriptor. fork() would renew these two in it.
constinit pid_t* cached_thread_id = nullptr;
constinit Region robust_mutex_list{};

template <class T>
const T* glibc_symbol(const char* name) {
  return static_cast<const T*>(dlsym(RTLD_DEFAULT, name));
}

/// The kernel writes to a thread's rseq area, so the snapshot must not. Without one, glibc asks the
/// kernel which processor it is on.
void unregister_rseq() {
  constexpr unsigned kSmallestArea = 32;
  constexpr int kUnregister = 1;
  constexpr unsigned kSignature = 0x5305'3053;
  const auto* const offset = glibc_symbol<std::ptrdiff_t>("__rseq_offset");
  const auto* const size = glibc_symbol<unsigned>("__rseq_size");
  if (offset == nullptr || size == nullptr) return;  // glibc 2.34 registers none.
  syscall(SYS_rseq, static_cast<char*>(__builtin_thread_pointer()) + *offset,
          std::max(*size, kSmallestArea), kUnregister, kSignature);
}

void die_with(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) end_process(kCannotCheck);
}

}  // namespace

void prepare_processes() {
  child_stack = allocate_stack(8 * kPage);
  unregister_rseq();
  syscall(SYS_get_robust_list, 0, &robust_mutex_list.begin, &robust_mutex_list.size);
  // How glibc describes a field to debuggers: its size, its count and its offset.
  const auto* const field = glibc_symbol<std::uint32_t>("_thread_db_pthread_tid");
  if (field == nullptr) refuse("the C library does not say where it keeps a thread's id");
  cached_thread_id = static_cast<pid_t*>(pointer_to(pthread_self() + field[2]));
}

pid_t fork_child() {
  const pid_t parent = getpid();
  const pid_t child = checked(fork(), "fork()");
  if (child == 0) die_with(parent);
  return child;
}

int run_in_child(detail::FunctionRef<void()> body) {
  auto start = [body, parent = getpid()] {
    die_with(parent);
    *cached_thread_id = gettid();
    syscall(SYS_set_robust_list, robust_mutex_list.begin, robust_mutex_list.size);
    body();
    return kCannotCheck;
  };
  const pid_t child =
      clone([](void* call) { return (*static_cast<decltype(start)*>(call))(); },
            pointer_to(child_stack.end()), CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
  in_program = self = nullptr;  // The child's main thread had these thread-locals.
  int status = 0;
  checked(waitpid(checked(child, "clone()"), &status, 0), "waitpid()");
  return status;
}

}  // namespace sluice::check
