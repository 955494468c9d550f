#include <csignal>
#include <new>

#include <sluice/platform/process.hpp>

#if SLUICE_HAS_POSIX
#include <pthread.h>
#endif

namespace sluice::platform {

#if SLUICE_HAS_POSIX

void without_signals(const std::function<void()>& body) {
  struct Restore {
    ~Restore() { pthread_sigmask(SIG_SETMASK, &usual, nullptr); }
    sigset_t usual;
  } restore{};
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &restore.usual);
  body();
}

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  if (pthread_atfork(before, in_parent, in_child) != 0) throw std::bad_alloc();
}

#else

void without_signals(const std::function<void()>& body) { body(); }

void at_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

#endif

unsigned fork_depth() {
  static unsigned depth = 0;  // Written only while the child has one thread.
  [[maybe_unused]] static const bool counting = (at_fork(nullptr, nullptr, [] { ++depth; }), true);
  return depth;
}

}  // namespace sluice::platform
