// Pipes, sockets and eventfds between the program's own threads.
//
// The descriptors are real, and a call is made only once it would not block. Until then its thread
// sleeps, and polls again after each call that might have made one ready. Any output happens
// before any later input, whatever their descriptors.

#include "check/descriptors.hpp"

#include <cerrno>
#include <chrono>

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/deadlines.hpp"
#include "check/hook.hpp"
#include "check/libc.hpp"
#include "check/memory_model.hpp"
#include "check/scheduler.hpp"

namespace sluice::check {
namespace {

/// Shared by all descriptors. Its address is also the key on which their waiters sleep.
constinit VectorClock any_descriptor;

bool has_child_process() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/// `poll_once` must not block, and returns 0 while nothing is ready.
int await_ready(TimePoint deadline, auto poll_once) {
  int ready = 0;
  while (step(), (ready = poll_once()) == 0) {
    if (deadline == kNever && no_other_thread_can_act() && has_child_process()) {
      // As in a death test. This takes no step, so a replay does not depend on the child's speed.
      while ((ready = poll_once()) == 0) usleep(100);
      break;
    }
    if (!sleep_on(&any_descriptor, {"on a file descriptor", nullptr, true}, deadline)) {
      ready = poll_once();  // A write from inside the C library, as by fflush(), wakes nobody.
      if (ready == 0) return 0;
      break;
    }
  }
  any_descriptor.acquire();
  observe(&any_descriptor, 0);
  return ready;
}

void await_event(int fd, short event, int flags) {
  await_ready(kNever, [&] {
    pollfd wanted{fd, event, 0};
    if (fd < 0 || (flags & MSG_DONTWAIT) != 0 || libc::poll(&wanted, 1, 0) != 0) return 1;
    return libc::fcntl(fd, F_GETFL) & O_NONBLOCK;
  });
}

void before_receiving(int fd, int flags) {
  await_event(fd, POLLIN, flags);
  note("reads a descriptor");
  wake(&any_descriptor);  // It makes room for a writer.
}

void before_sending(int fd, int flags) {
  step();
  pollfd wanted{fd, POLLOUT, 0};
  if (libc::poll(&wanted, 1, 0) == 0) await_event(fd, POLLOUT, flags);
  note("writes to a descriptor");
  any_descriptor.release();
  wake(&any_descriptor);
}

TimePoint deadline_in_ms(int timeout) {
  return timeout < 0 ? kNever : now() + std::chrono::milliseconds(timeout);
}

}  // namespace

void before_input(int fd) { before_receiving(fd, 0); }
void before_output(int fd) { before_sending(fd, 0); }

void before_change() {
  step();
  any_descriptor.release();
  wake(&any_descriptor);
}

// The Call lasts through the original, so that a signal finds the thread in a known place.
#define SLUICE_STEP_THEN_CALL(preparation, name, ...) \
  const Call call;                                    \
  if (call) preparation;                              \
  return original_##name(__VA_ARGS__)

SLUICE_HOOK(ssize_t, read, int fd, void* data, size_t size) {
  SLUICE_STEP_THEN_CALL(before_input(fd), read, fd, data, size);
}
SLUICE_HOOK(ssize_t, readv, int fd, const iovec* parts, int count) {
  SLUICE_STEP_THEN_CALL(before_input(fd), readv, fd, parts, count);
}
SLUICE_HOOK(ssize_t, recv, int fd, void* data, size_t size, int flags) {
  SLUICE_STEP_THEN_CALL(before_receiving(fd, flags), recv, fd, data, size, flags);
}
SLUICE_HOOK(ssize_t, recvfrom, int fd, void* data, size_t size, int flags, sockaddr* from,
            socklen_t* length) {
  SLUICE_STEP_THEN_CALL(before_receiving(fd, flags), recvfrom, fd, data, size, flags, from, length);
}
SLUICE_HOOK(ssize_t, recvmsg, int fd, msghdr* message, int flags) {
  SLUICE_STEP_THEN_CALL(before_receiving(fd, flags), recvmsg, fd, message, flags);
}
SLUICE_HOOK(int, eventfd_read, int fd, eventfd_t* value) {
  SLUICE_STEP_THEN_CALL(before_input(fd), eventfd_read, fd, value);
}

SLUICE_HOOK(ssize_t, write, int fd, const void* data, size_t size) {
  SLUICE_STEP_THEN_CALL(before_output(fd), write, fd, data, size);
}
SLUICE_HOOK(ssize_t, writev, int fd, const iovec* parts, int count) {
  SLUICE_STEP_THEN_CALL(before_output(fd), writev, fd, parts, count);
}
SLUICE_HOOK(ssize_t, send, int fd, const void* data, size_t size, int flags) {
  SLUICE_STEP_THEN_CALL(before_sending(fd, flags), send, fd, data, size, flags);
}
SLUICE_HOOK(ssize_t, sendto, int fd, const void* data, size_t size, int flags, const sockaddr* to,
            socklen_t length) {
  SLUICE_STEP_THEN_CALL(before_sending(fd, flags), sendto, fd, data, size, flags, to, length);
}
SLUICE_HOOK(ssize_t, sendmsg, int fd, const msghdr* message, int flags) {
  SLUICE_STEP_THEN_CALL(before_sending(fd, flags), sendmsg, fd, message, flags);
}
SLUICE_HOOK(int, eventfd_write, int fd, eventfd_t value) {
  SLUICE_STEP_THEN_CALL(before_output(fd), eventfd_write, fd, value);
}

SLUICE_HOOK(int, accept, int fd, sockaddr* from, socklen_t* length) {
  SLUICE_STEP_THEN_CALL(before_input(fd), accept, fd, from, length);
}
SLUICE_HOOK(int, accept4, int fd, sockaddr* from, socklen_t* length, int flags) {
  SLUICE_STEP_THEN_CALL(before_input(fd), accept4, fd, from, length, flags);
}
SLUICE_HOOK(int, connect, int fd, const sockaddr* to, socklen_t length) {
  SLUICE_STEP_THEN_CALL(before_change(), connect, fd, to, length);
}

SLUICE_HOOK(int, close, int fd) { SLUICE_STEP_THEN_CALL(before_change(), close, fd); }
SLUICE_HOOK(int, shutdown, int fd, int how) {
  SLUICE_STEP_THEN_CALL(before_change(), shutdown, fd, how);
}
SLUICE_HOOK(int, epoll_ctl, int epoll, int operation, int fd, epoll_event* event) {
  SLUICE_STEP_THEN_CALL(before_change(), epoll_ctl, epoll, operation, fd, event);
}

SLUICE_HOOK(int, poll, pollfd* fds, nfds_t count, int timeout) {
  const Call call;
  if (!call) return original_poll(fds, count, timeout);
  return await_ready(deadline_in_ms(timeout), [&] { return original_poll(fds, count, 0); });
}

SLUICE_HOOK(int, ppoll, pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask) {
  const Call call;
  if (!call) return original_ppoll(fds, count, timeout, mask);
  return await_ready(deadline_in(timeout), [&] { return original_poll(fds, count, 0); });
}

SLUICE_HOOK(int, epoll_wait, int epoll, epoll_event* events, int count, int timeout) {
  const Call call;
  if (!call) return original_epoll_wait(epoll, events, count, timeout);
  return await_ready(deadline_in_ms(timeout),
                     [&] { return original_epoll_wait(epoll, events, count, 0); });
}

SLUICE_HOOK(int, select, int count, fd_set* in, fd_set* out, fd_set* errors, timeval* timeout) {
  const Call call;
  if (!call) return original_select(count, in, out, errors, timeout);
  const std::array sets{in, out, errors};
  std::array<fd_set, sets.size()> wanted{};
  for (std::size_t i = 0; i != sets.size(); ++i) {
    if (sets[i] != nullptr) wanted[i] = *sets[i];
  }
  const timespec time =
      timeout == nullptr ? timespec{} : timespec{timeout->tv_sec, timeout->tv_usec * 1000};
  return await_ready(timeout == nullptr ? kNever : deadline_in(&time), [&] {
    for (std::size_t i = 0; i != sets.size(); ++i) {
      if (sets[i] != nullptr) *sets[i] = wanted[i];
    }
    timeval none{};
    return original_select(count, in, out, errors, &none);
  });
}

}  // namespace sluice::check
