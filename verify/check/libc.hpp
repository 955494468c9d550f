#pragma once

// The checker's own input and output. A test may replace `read` or `close` with a mock, so these go
// by glibc's other names for them.

#include <cstddef>

#include <poll.h>
#include <sys/types.h>

namespace sluice::check::libc {

int open(const char* path, int flags, ...) __asm__("__open");
int close(int fd) __asm__("__close");
int dup2(int from, int to) __asm__("__dup2");
int fcntl(int fd, int command, ...) __asm__("__fcntl");
int poll(pollfd* fds, nfds_t count, int timeout) __asm__("__poll");
ssize_t read(int fd, void* data, std::size_t size) __asm__("__read");
ssize_t pread(int fd, void* data, std::size_t size, off_t offset) __asm__("__pread64");
ssize_t write(int fd, const void* data, std::size_t size) __asm__("__write");

}  // namespace sluice::check::libc
