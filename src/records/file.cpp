#include "file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <limits>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace sluice::detail {
namespace {

auto uninterrupted(auto system_call) {
  for (;;) {
    const auto result = system_call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

int open_flags(File::Mode mode) noexcept {
  switch (mode) {
    case File::Mode::replace: return O_WRONLY | O_CREAT | O_TRUNC;
    case File::Mode::append: return O_WRONLY | O_CREAT | O_APPEND;
    case File::Mode::update: return O_RDWR;
    case File::Mode::read: break;
  }
  return O_RDONLY;
}

/// A pipe, for a stop to write to while poll() watches it.
struct StopPipe {
  StopPipe() = default;
  StopPipe(const StopPipe&) = delete;
  StopPipe& operator=(const StopPipe&) = delete;
  ~StopPipe() {
    for (const int end : ends) {
      if (end >= 0) ::close(end);
    }
  }

  [[nodiscard]] bool open() noexcept {
#ifdef __APPLE__  // It has no pipe2().
    const auto keep_from_exec = [](int end) { return ::fcntl(end, F_SETFD, FD_CLOEXEC) == 0; };
    return ::pipe(ends.data()) == 0 && std::ranges::all_of(ends, keep_from_exec);
#else
    return ::pipe2(ends.data(), O_CLOEXEC) == 0;
#endif
  }

  std::array<int, 2> ends{-1, -1};
};

int milliseconds_until(platform::TimePoint deadline) noexcept {
  if (deadline == platform::kNever) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - platform::now());
  return static_cast<int>(
      std::clamp<std::int64_t>(left.count(), 0, std::numeric_limits<int>::max()));
}

}  // namespace

File::File(const std::filesystem::path& path, Mode mode) : path_(path.string()) {
  first_bytes_.reserve(kFirstBytes);  // So that no read can fail once it has its bytes.
  std::error_code left_to_open;
  may_idle_ = mode == Mode::read && std::filesystem::is_other(path, left_to_open);
  if (mode == Mode::read && !may_idle_) position_ = 0;
  const int flags = open_flags(mode) | O_CLOEXEC | (may_idle_ ? O_NONBLOCK : 0);
  descriptor_ = uninterrupted([&] { return ::open(path_.c_str(), flags, 0666); });
  if (descriptor_ < 0) fail(mode == Mode::replace ? "cannot create" : "cannot open");
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::size_t File::read_some(std::span<char> room, const Until& until) {
  ssize_t count = 0;
  do {
    if (may_idle_) await_input(until);  // First, as a pipe with no writer yet would read as ended.
    count = uninterrupted([&] {
      return position_
                 ? ::pread(descriptor_, room.data(), room.size(), static_cast<off_t>(*position_))
                 : ::read(descriptor_, room.data(), room.size());
    });
  } while (count < 0 && may_idle_ && errno == EAGAIN);
  if (count < 0) fail("cannot read");
  const std::string_view arrived(room.data(), static_cast<std::size_t>(count));
  if (position_) *position_ += arrived.size();
  first_bytes_ += arrived.substr(0, kFirstBytes - first_bytes_.size());
  return arrived.size();
}

void File::await_input(const Until& until) const {
  StopPipe stop;
  const auto is_ready_within = [&](int milliseconds) {
    std::array<pollfd, 2> watched{{{descriptor_, POLLIN, 0}, {stop.ends[0], POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), milliseconds) < 0 && errno != EINTR) {
      fail("cannot read");
    }
    return watched[0].revents != 0;
  };
  if (is_ready_within(0)) return;

  if (until.can_stop() && !stop.open()) fail("cannot read");
  const auto wake = [&] { uninterrupted([&] { return ::write(stop.ends[1], "!", 1); }); };
  until.watch(wake, [&] {
    do {
      if (const Status status = until.status(); status != Status::ok) throw Interrupted{status};
    } while (!is_ready_within(milliseconds_until(until.deadline())));
  });
}

std::optional<std::uint64_t> File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("cannot read");
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return static_cast<std::uint64_t>(status.st_size);
}

void File::seek(std::uint64_t position) {
  if (::lseek(descriptor_, static_cast<off_t>(position), SEEK_SET) < 0) fail("cannot seek");
  if (position_) position_ = position;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count =
        uninterrupted([&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
    if (count < 0) fail("cannot write");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail("cannot write");
}

void File::fail(const char* action) const {
  const std::error_code error(errno, std::generic_category());
  throw std::filesystem::filesystem_error(action, path_, error);
}

}  // namespace sluice::detail
