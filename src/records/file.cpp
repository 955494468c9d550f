#include "file.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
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

}  // namespace

File::File(const std::filesystem::path& path, Mode mode) : path_(path.string()) {
  const int flags = mode == Mode::read ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
  descriptor_ = uninterrupted([&] { return ::open(path_.c_str(), flags | O_CLOEXEC, 0666); });
  if (descriptor_ < 0) fail(mode == Mode::read ? "cannot open" : "cannot create");
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::size_t File::read_some(std::span<char> room) {
  const auto count = uninterrupted([&] { return ::read(descriptor_, room.data(), room.size()); });
  if (count < 0) fail("cannot read");
  const std::string_view arrived(room.data(), static_cast<std::size_t>(count));
  first_bytes_ += arrived.substr(0, kFirstBytes - first_bytes_.size());
  return arrived.size();
}

std::optional<std::uint64_t> File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("cannot read");
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return static_cast<std::uint64_t>(status.st_size);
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
