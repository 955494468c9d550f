#include <filesystem>
#include <map>
#include <system_error>
#include <tuple>

#include <sys/stat.h>

#include <sluice/detail/runners/locked_table.hpp>
#include <sluice/records/detail/pipe_claims.hpp>

namespace sluice::detail {
namespace {

struct ClaimedPipes {
  // By both name and inode, as the system reuses each for other pipes.
  std::map<std::tuple<QueueIdentity, std::string, ino_t>, const PipeClaims*> owners;
};

}  // namespace

/// Makes the table now, as that may throw and clear() must not.
PipeClaims::PipeClaims() { const LockedTable<ClaimedPipes> pipes; }

void PipeClaims::claim(QueueIdentity names, const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  const LockedTable<ClaimedPipes> pipes;
  if (pipes->owners.try_emplace({names, path, status.st_ino}, this).second) return;
  throw std::filesystem::filesystem_error(
      "a pipe cannot be read again, so it serves one epoch only (num_epochs = 1)", path,
      std::make_error_code(std::errc::invalid_seek));
}

void PipeClaims::clear() noexcept {
  const LockedTable<ClaimedPipes> pipes;
  std::erase_if(pipes->owners, [&](const auto& entry) { return entry.second == this; });
}

}  // namespace sluice::detail
