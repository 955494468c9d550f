#include <filesystem>
#include <map>
#include <mutex>
#include <system_error>
#include <tuple>

#include <sys/stat.h>

#include <sluice/platform/platform.hpp>
#include <sluice/platform/process.hpp>
#include <sluice/records/detail/pipe_claims.hpp>

namespace sluice::detail {
namespace {

struct ClaimedPipes {
  /// A forked child must not inherit the mutex from a thread that it lacks.
  ClaimedPipes() {
    const auto unlock = [] { platform::per_process<ClaimedPipes>().mutex.unlock(); };
    platform::at_fork([] { platform::per_process<ClaimedPipes>().mutex.lock(); }, unlock, unlock);
  }

  platform::Mutex mutex;
  // By both name and inode, as the system reuses each for other pipes.
  std::map<std::tuple<QueueIdentity, std::string, ino_t>, const PipeClaims*> owners;
};

}  // namespace

/// Making the table may fail, which clear() must not.
PipeClaims::PipeClaims() { static_cast<void>(platform::per_process<ClaimedPipes>()); }

void PipeClaims::claim(QueueIdentity names, const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  auto& pipes = platform::per_process<ClaimedPipes>();
  const std::scoped_lock lock(pipes.mutex);
  if (pipes.owners.try_emplace({names, path, status.st_ino}, this).second) return;
  throw std::filesystem::filesystem_error(
      "a pipe cannot be read again, so it serves one epoch only (num_epochs = 1)", path,
      std::make_error_code(std::errc::invalid_seek));
}

void PipeClaims::clear() noexcept {
  auto& pipes = platform::per_process<ClaimedPipes>();
  const std::scoped_lock lock(pipes.mutex);
  std::erase_if(pipes.owners, [&](const auto& entry) { return entry.second == this; });
}

}  // namespace sluice::detail
