#include "check/watchdog.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>

#include <fcntl.h>
#include <unistd.h>

#include "check/libc.hpp"
#include "check/signals.hpp"

namespace sluice::check {
namespace {

constexpr std::chrono::seconds kLongestBlock{3};
constexpr std::chrono::seconds kLongestSilentRun{10};  // Of CPU time.

bool is_asleep(pid_t process, pid_t thread) {
  std::array<char, 512> text{};
  std::snprintf(text.data(), text.size(), "/proc/%d/task/%d/stat", process, thread);
  const int fd = libc::open(text.data(), O_RDONLY | O_CLOEXEC);
  text = {};
  const bool has_read = libc::read(fd, text.data(), text.size() - 1) > 0;
  libc::close(fd);
  const char* const name_end = std::strrchr(text.data(), ')');
  return has_read && name_end != nullptr && name_end[2] == 'S';
}

std::chrono::nanoseconds cpu_time_of(pid_t process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void Watchdog::inspect(Progress& progress) {
  const pid_t process = progress.process;
  if (process == 0 || progress.verdict != 0) return;
  if (process != process_ || progress.steps != steps_) {
    process_ = process;
    steps_ = progress.steps;
    cpu_time_ = cpu_time_of(process);
    blocked_ = {};
    return;
  }
  if (is_asleep(process, progress.running)) blocked_ += kPeriod;
  const auto ran = cpu_time_of(process) - cpu_time_;
  if (blocked_ >= 2 * kLongestBlock || ran >= kLongestSilentRun + kLongestBlock) {
    kill(process, SIGKILL);
  } else if (!progress.hangs() && (blocked_ >= kLongestBlock || ran >= kLongestSilentRun)) {
    progress.hung_process = process;
    tgkill(process, progress.running,
           blocked_ >= kLongestBlock ? blocked_signal() : runaway_signal());
  }
}

}  // namespace sluice::check
