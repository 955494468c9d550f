#include "file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <limits>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace sluice::detail {
namespace {

auto retry_on_eintr(auto system_call) {
  for (;;) {
    const auto result = system_call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

constexpr int kWriteFlags = O_WRONLY | O_APPEND | O_CLOEXEC;

bool is_same_file(const struct stat& one, const struct stat& other) noexcept {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

int milliseconds_until(platform::TimePoint deadline) noexcept {
  if (deadline == platform::kNever) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - platform::now());
  return static_cast<int>(
      std::clamp<std::int64_t>(left.count(), 0, std::numeric_limits<int>::max()));
}

}  // namespace

void File::OwnedFd::reset(int other) noexcept {
  if (const int old = std::exchange(number, other); old >= 0) ::close(old);
}

File::File(const std::filesystem::path& path, Mode mode) : path_(path.string()) {
  first_bytes_.reserve(kFirstBytes);  // So that no read can fail once it has its bytes.
  std::error_code ignored;
  may_block_ = mode == Mode::read && std::filesystem::is_other(path, ignored);
  if (mode == Mode::read && !may_block_) position_ = 0;
  const int flags = mode == Mode::write ? kWriteFlags | O_CREAT
                                        : O_RDONLY | O_CLOEXEC | (may_block_ ? O_NONBLOCK : 0);
  descriptor_.reset(retry_on_eintr([&] { return ::open(path_.c_str(), flags, 0666); }));
  if (descriptor_.number < 0) fail(mode == Mode::write ? "cannot create" : "cannot open");
  if (mode == Mode::read || !size()) return;

  location_ = std::filesystem::canonical(path, ignored);  // Empty, if it has no name.
  // A writer may have replaced the file between the opening and the lock.
  if (!try_lock() || was_replaced()) {
    throw std::filesystem::filesystem_error(
        "another writer has the file open", path_,
        std::make_error_code(std::errc::device_or_resource_busy));
  }
  end_ = *size();
}

File::~File() { unlock(); }

/// Succeeds on a file system without locks, as some clusters have.
bool File::try_lock() {
  const int result = retry_on_eintr([&] { return ::flock(descriptor_.number, LOCK_EX | LOCK_NB); });
  if (result != 0) return errno != EWOULDBLOCK;
  locked_by_ = ::getpid();
  return true;
}

/// Closing is not enough: a forked child would keep the lock for as long as it lives.
void File::unlock() noexcept {
  if (const pid_t owner = std::exchange(locked_by_, 0); owner != 0 && owner == ::getpid()) {
    ::flock(descriptor_.number, LOCK_UN);
  }
}

std::size_t File::read_some(std::span<char> room, const ReadWait& limit) {
  if (peeked_ == 0) return read_from_system(room, limit);
  const std::size_t count =
      first_bytes_.copy(room.data(), room.size(), first_bytes_.size() - peeked_);
  peeked_ -= count;
  return count;
}

std::string_view File::peek_first_bytes(const ReadWait& limit) {
  std::array<char, kFirstBytes> room{};
  while (peeked_ < kFirstBytes) {
    const std::size_t count = read_from_system(std::span(room).subspan(peeked_), limit);
    if (count == 0) break;
    peeked_ += count;
  }
  return first_bytes_;
}

std::size_t File::read_from_system(std::span<char> room, const ReadWait& limit) {
  ssize_t count = 0;
  do {
    if (may_block_) await_input(limit);  // First, as a pipe with no writer yet would read as ended.
    count = retry_on_eintr([&] {
      return position_ ? ::pread(descriptor_.number, room.data(), room.size(),
                                 static_cast<off_t>(*position_))
                       : ::read(descriptor_.number, room.data(), room.size());
    });
  } while (count < 0 && may_block_ && errno == EAGAIN);
  if (count < 0) fail("cannot read");
  const std::string_view arrived(room.data(), static_cast<std::size_t>(count));
  if (position_) *position_ += arrived.size();
  first_bytes_ += arrived.substr(0, kFirstBytes - first_bytes_.size());
  return arrived.size();
}

void File::await_input(const ReadWait& limit) const {
  std::optional<platform::Descriptor> stop;  // A stop request makes it readable, which ends poll().
  const auto is_ready_within = [&](int milliseconds) {
    std::array<pollfd, 2> watched{
        {{descriptor_.number, POLLIN, 0}, {stop ? stop->fd() : -1, POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), milliseconds) < 0 && errno != EINTR) {
      fail("cannot read");
    }
    return watched[0].revents != 0;
  };
  if (is_ready_within(0)) return;

  try {
    if (limit.can_stop()) stop.emplace();
  } catch (const std::system_error& error) {
    throw std::filesystem::filesystem_error("cannot read", path_, error.code());
  }
  const auto wake = [&] { stop->signal(); };
  limit.with_stop_callback(wake, [&] {
    do {
      if (const Status status = limit.status(); status != Status::ok) throw Interrupted{status};
    } while (!is_ready_within(milliseconds_until(limit.deadline())));
  });
}

std::optional<std::uint64_t> File::size() const {
  struct stat status{};
  if (::fstat(descriptor_.number, &status) != 0) fail("cannot read");
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return static_cast<std::uint64_t>(status.st_size);
}

bool File::was_replaced() const {
  struct stat ours{};
  struct stat named{};
  return ::fstat(descriptor_.number, &ours) == 0 && S_ISREG(ours.st_mode) &&
         ::stat(location_.empty() ? path_.c_str() : location_.c_str(), &named) == 0 &&
         S_ISREG(named.st_mode) && !is_same_file(ours, named);
}

void File::seek(std::uint64_t position) {
  position_ = position;
  peeked_ = 0;
  if (position < first_bytes_.size()) first_bytes_.resize(static_cast<std::size_t>(position));
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count =
        retry_on_eintr([&] { return ::write(descriptor_.number, bytes.data(), bytes.size()); });
    if (count < 0) fail("cannot write");
    bytes.remove_prefix(static_cast<std::size_t>(count));
    end_ += static_cast<std::uint64_t>(count);
  }
}

void File::clear() {
  if (end_ == 0) return;
  if (retry_on_eintr([&] { return ::ftruncate(descriptor_.number, 0); }) != 0) fail("cannot empty");
  end_ = 0;
}

bool File::reclaim() {
  if (location_.empty() || was_replaced() || was_written_by_another()) return false;
  descriptor_.reset(retry_on_eintr([&] { return ::open(location_.c_str(), kWriteFlags); }));
  // The lock is free once every process has closed the descriptor that they shared.
  return descriptor_.number >= 0 && try_lock() && locked_by_ == ::getpid() &&
         !was_written_by_another();
}

void File::copy_access_from(const File& original) {
  struct stat status{};
  if (::fstat(original.descriptor_.number, &status) != 0) original.fail("cannot read");
  // Only root may give a file away, but a member of its group may keep that.
  [[maybe_unused]] const bool owned =
      ::fchown(descriptor_.number, status.st_uid, status.st_gid) == 0 ||
      ::fchown(descriptor_.number, static_cast<uid_t>(-1), status.st_gid) == 0;
  if (::fchmod(descriptor_.number, status.st_mode & 0777) != 0) fail("cannot set permissions");
}

void File::replace(File& original) {
  if (retry_on_eintr([&] { return ::fsync(descriptor_.number); }) != 0) fail("cannot write");
  if (std::rename(location_.c_str(), original.location_.c_str()) != 0)
    original.fail("cannot replace");
  path_.swap(original.path_);
  location_.swap(original.location_);
}

void File::close() {
  unlock();
  if (::close(std::exchange(descriptor_.number, -1)) != 0 && errno != EINTR) fail("cannot write");
}

void File::fail(const char* action) const {
  const std::error_code error(errno, std::generic_category());
  throw std::filesystem::filesystem_error(action, path_, error);
}

}  // namespace sluice::detail
