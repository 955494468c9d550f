// Where there are descriptors but no eventfd, a pipe holds one byte for each signal.

#include <sluice/platform/native.hpp>

#if SLUICE_HAS_POSIX

#include <array>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

namespace sluice::platform {

Descriptor::Descriptor() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "sluice: pipe");
  }
  for (const int end : ends) {  // Not every system has pipe2().
    fcntl(end, F_SETFD, FD_CLOEXEC);
    fcntl(end, F_SETFL, O_NONBLOCK);
  }
  fd_ = ends[0];
  writing_fd_ = ends[1];
}

Descriptor::~Descriptor() {
  close(writing_fd_);
  close(fd_);
}

void Descriptor::signal() const noexcept {
  [[maybe_unused]] const ssize_t written = write(writing_fd_, "", 1);  // A full pipe is readable.
}

std::uint64_t Descriptor::drain() const noexcept {
  std::array<char, 256> bytes;
  for (std::uint64_t signals = 0;;) {
    const ssize_t count = read(fd_, bytes.data(), bytes.size());
    if (count > 0) signals += static_cast<std::uint64_t>(count);
    if (count != std::ssize(bytes)) return signals;
  }
}

}  // namespace sluice::platform

#endif
