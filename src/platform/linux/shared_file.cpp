// Files in memory: memfd, and the tmpfs that shm_open() uses.

#include <algorithm>
#include <cerrno>
#include <climits>
#include <limits>
#include <stdexcept>
#include <string>

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <sluice/platform/interprocess.hpp>

#include "files.hpp"

namespace sluice::platform {
namespace {

constexpr const char* kSharedFolder = "/dev/shm";

std::string path_of_name(std::string_view name) {
  const std::string_view file = name.substr(name.starts_with('/') ? 1 : 0);
  if (file.empty() || file.size() > NAME_MAX || file == "." || file == ".." ||
      file.find('/') != file.npos || file.find('\0') != file.npos) {
    throw std::invalid_argument("sluice: '" + std::string(name) +
                                "' is no name for shared memory, which is a slash and then 1 to "
                                "255 characters other than a slash");
  }
  return std::string(kSharedFolder).append("/").append(file);
}

[[noreturn]] void refuse_size(int error, std::uint64_t size, const std::string& why = {}) {
  throw_system_error(error,
                     "cannot reserve " + std::to_string(size) + " bytes of shared memory" + why);
}

/// It checks beforehand, as fallocate() would first take all the memory that there is.
void require_room(std::uint64_t size, std::uint64_t room, const std::string& where) {
  if (size <= room) return;
  refuse_size(ENOSPC, size, ", as " + where + " has room for " + std::to_string(room));
}

void set_size_and_mode(int fd, std::uint64_t size, unsigned mode) {
  struct sysinfo machine{};
  if (sysinfo(&machine) == 0) {
    const std::uint64_t units = std::uint64_t{machine.totalram} + machine.totalswap;
    require_room(size, units * machine.mem_unit, "the machine");
  }
  if (fchmod(fd, mode) != 0) throw_system_error(errno, "cannot set the mode of shared memory");
  if (ftruncate64(fd, static_cast<off64_t>(size)) != 0) refuse_size(errno, size);
}

struct stat64 status_of(int fd) {
  struct stat64 status{};
  if (fstat64(fd, &status) != 0) throw_system_error(errno, "cannot examine shared memory");
  return status;
}

}  // namespace

SharedFile SharedFile::anonymous(std::uint64_t size, unsigned mode) {
  SharedFile file(memfd_create("sluice", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file.fd_ < 0) throw_system_error(errno, "cannot create shared memory");
  set_size_and_mode(file.fd_, size, mode);
  if (fcntl(file.fd_, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw_system_error(errno, "cannot fix the size of shared memory");
  }
  file.map();
  return file;
}

SharedFile SharedFile::draft(std::uint64_t size, unsigned mode) {
  SharedFile file(open64(kSharedFolder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (file.fd_ < 0) throw_system_error(errno, "cannot create a file in /dev/shm");
  // A tmpfs without a limit reports no blocks at all.
  if (struct statvfs64 folder{}; fstatvfs64(file.fd_, &folder) == 0 && folder.f_blocks != 0) {
    require_room(size, folder.f_bavail * folder.f_frsize, kSharedFolder);
  }
  set_size_and_mode(file.fd_, size, mode);
  file.map();
  return file;
}

std::optional<SharedFile> SharedFile::open(std::string_view name) {
  const std::string path = path_of_name(name);
  SharedFile file(open64(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (file.fd_ < 0) {
    if (const int error = errno; error != ENOENT) throw_system_error(error, "cannot open " + path);
    return std::nullopt;
  }
  file.map();
  return file;
}

SharedFile SharedFile::duplicate(int fd) {
  SharedFile file(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (const int error = errno; file.fd_ < 0) {
    throw_system_error(error, "cannot use descriptor " + std::to_string(fd));
  }
  file.map();
  return file;
}

bool SharedFile::remove(std::string_view name) {
  const std::string path = path_of_name(name);
  if (unlink(path.c_str()) == 0) return true;
  if (const int error = errno; error != ENOENT) throw_system_error(error, "cannot remove " + path);
  return false;
}

SharedFile::~SharedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  if (fd_ < 0) return;
  // close() could act on a pthread_cancel(), and ThreadSanitizer would not see a bare system call.
  int cancelling = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  close(fd_);
  pthread_setcancelstate(cancelling, nullptr);
}

void SharedFile::reserve(std::uint64_t size) const {
  // A signal makes the kernel undo the whole call, so under a profiler a long one would never end.
  constexpr std::uint64_t kStep = 1 << 20;
  constexpr std::uint64_t kBlock = 512;
  if (static_cast<std::uint64_t>(status_of(fd_).st_blocks) * kBlock >= bytes_.size()) return;
  for (std::uint64_t done = 0; done < size;) {
    const std::uint64_t step = std::min(kStep, size - done);
    if (fallocate64(fd_, 0, static_cast<off64_t>(done), static_cast<off64_t>(step)) == 0) {
      done += step;
    } else if (errno != EINTR) {
      refuse_size(errno, bytes_.size());
    }
  }
}

bool SharedFile::publish(std::string_view name) const {
  const std::string path = path_of_name(name);
  const std::string draft = path_of_descriptor(fd_);
  if (linkat(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  if (const int error = errno; error != EEXIST) {
    throw_system_error(error, "cannot link " + draft + " to " + path);
  }
  return false;
}

void SharedFile::map() {
  const struct stat64 status = status_of(fd_);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return;
  const std::string failure = "cannot map " + std::to_string(status.st_size) + " bytes";
  if (std::cmp_greater(status.st_size, std::numeric_limits<std::ptrdiff_t>::max())) {
    throw_system_error(ENOMEM, failure);
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd_, 0);
  if (start == MAP_FAILED) throw_system_error(errno, failure);
  bytes_ = {static_cast<std::byte*>(start), size};
}

}  // namespace sluice::platform
