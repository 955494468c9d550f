// Three levels of processes. The supervisor shows progress and the verdict. Each of its workers
// takes schedules in turn and watches them. A schedule is a fork of its worker, made before the
// program's first constructor, so each starts from the same state and leaves nothing behind.

#include "check/supervisor.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <limits>
#include <optional>

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/report.hpp"
#include "check/settings.hpp"
#include "check/signals.hpp"

namespace sluice::check {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::steady_clock;

constexpr std::uint64_t kNoSchedule = std::numeric_limits<std::uint64_t>::max();

constexpr auto kWatchdogPeriod = 500ms;
constexpr auto kLongestBlock = 3s;
constexpr auto kLongestSilentRun = 10s;  // Of CPU time.
constexpr auto kProgressPeriod = 5s;
constexpr unsigned kSchedulesPerProcessor = 128;

struct Worker {
  Progress progress;
  std::uint64_t failed_schedule = kNoSchedule;
  int status = 0;
  // Files in memory, which hold what the latest schedule wrote.
  int out = -1;
  int err = -1;
  int report = -1;
};

/// In memory that all the processes share.
struct Run {
  std::atomic<std::uint64_t> next_schedule{settings.first};
  std::atomic<bool> has_failed{false};
  std::atomic<std::uint64_t> schedules{0};
  std::atomic<std::uint64_t> steps{0};
  std::atomic<unsigned> most_threads{0};
  std::optional<verify::BoundedSearch> bounded;
  std::array<Worker, Settings::kMostJobs> workers;
};

template <class T>
T checked(T result, const char* call) {
  if (result < 0) refuse("%s failed: %s", call, strerrordesc_np(errno));
  return result;
}

sigset_t only_sigchld() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return set;
}

/// The status of a child that ends within about `period`.
std::optional<int> await_child(pid_t child, std::chrono::nanoseconds period) {
  const sigset_t set = only_sigchld();
  const timespec timeout{period / 1s, (period % 1s).count()};
  int status = 0;
  if (waitpid(child, &status, WNOHANG) > 0) return status;
  sigtimedwait(&set, nullptr, &timeout);
  if (waitpid(child, &status, WNOHANG) > 0) return status;
  return std::nullopt;
}

/// Returns 0 in a child that cannot outlive its parent.
pid_t fork_child() {
  const pid_t parent = getpid();
  const pid_t child = checked(fork(), "fork()");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) end_process(kCannotCheck);
  }
  return child;
}

/// A baton passes several times faster on one processor than between two. The choice is made again
/// now and then, so that runs side by side can spread out.
class Pinning {
 public:
  Pinning() { sched_getaffinity(0, sizeof allowed_, &allowed_); }

  void unpin() { sched_setaffinity(0, sizeof allowed_, &allowed_); }

  static void pin(pid_t process = 0) {
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(static_cast<std::size_t>(std::max(sched_getcpu(), 0)), &here);
    sched_setaffinity(process, sizeof here, &here);
  }

 private:
  cpu_set_t allowed_{};
};

bool is_asleep(pid_t process, pid_t thread) {
  std::array<char, 512> text{};
  std::snprintf(text.data(), text.size(), "/proc/%d/task/%d/stat", process, thread);
  const int fd = open(text.data(), O_RDONLY | O_CLOEXEC);
  text = {};
  const bool has_read = read(fd, text.data(), text.size() - 1) > 0;
  close(fd);
  const char* const name_end = std::strrchr(text.data(), ')');
  return has_read && name_end != nullptr && name_end[2] == 'S';
}

std::chrono::nanoseconds cpu_time_of(pid_t process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

struct Ending {
  int wait_status;
  int signal_sent;  // By the watchdog, or 0.
};

/// A schedule that takes no step is asked for its report, and killed if it does not begin one. A
/// loaded machine cannot cause that: the schedule must be asleep, or use CPU time.
Ending watch(pid_t child, const Progress& progress) {
  std::uint64_t steps = kNoSchedule;
  std::chrono::nanoseconds cpu_time{};
  std::chrono::nanoseconds blocked{};
  int sent = 0;
  for (;;) {
    if (const auto status = await_child(child, kWatchdogPeriod)) return {*status, sent};
    if (progress.verdict != 0) continue;
    if (std::exchange(steps, progress.steps) != steps) {
      cpu_time = cpu_time_of(child);
      blocked = {};
      continue;
    }
    blocked += is_asleep(child, progress.running) ? kWatchdogPeriod : 0ms;
    const auto ran = cpu_time_of(child) - cpu_time;
    if (blocked >= 2 * kLongestBlock || ran >= kLongestSilentRun + kLongestBlock) {
      kill(child, SIGKILL);
    } else if (sent == 0 && (blocked >= kLongestBlock || ran >= kLongestSilentRun)) {
      sent = blocked >= kLongestBlock ? blocked_signal() : runaway_signal();
      tgkill(child, progress.running, sent);
    }
  }
}

/// The exit status that a schedule's end calls for. Reports what the schedule could not.
int judge(Ending ending, const Progress& progress, std::uint64_t number) {
  if (progress.has_reported) return progress.verdict;
  int status = progress.verdict;
  if (status == 0 && ending.signal_sent != 0) {
    status = kCannotCheck;
    dprintf(report_fd,
            "sluice-check: error: schedule %" PRIu64
            " hangs in code that the checker "
            "does not model\n",
            number);
  } else if (status == 0 && ending.wait_status != 0) {
    status = kFaultFound;
    const bool exited = WIFEXITED(ending.wait_status);
    dprintf(report_fd, "sluice-check: %s %d in schedule %" PRIu64 "\n",
            exited ? "exit status" : "crash by signal",
            exited ? WEXITSTATUS(ending.wait_status) : WTERMSIG(ending.wait_status), number);
  }
  if (status != 0) print_replay(number);
  return status;
}

void count(Run& run, const Progress& progress) {
  ++run.schedules;
  run.steps += progress.steps;
  unsigned most = run.most_threads;
  while (most < progress.threads &&
         !run.most_threads.compare_exchange_weak(most, progress.threads)) {
  }
}

Schedule begin_schedule(Run& run, Progress& progress, std::uint64_t number) {
  // Made in both kinds of search, so that it takes the same room.
  verify::Search* search = make<verify::StallingSearch<kMaxThreads>>(number);
  if (run.bounded) search = &*run.bounded;
  search->begin_schedule();
  const sigset_t set = only_sigchld();
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  return {.number = number, .search = search, .progress = &progress};
}

/// Gives each schedule all of a standard input that is a file.
void reopen_input() {
  const int fd = open("/proc/self/fd/0", O_RDONLY);
  if (fd < 0) return;
  dup2(fd, STDIN_FILENO);
  close(fd);
}

/// Returns only in a schedule's process.
Schedule work(Run& run, Worker& worker, std::uint64_t last) {
  dup2(worker.out, STDOUT_FILENO);
  dup2(worker.err, STDERR_FILENO);
  report_fd = worker.report;
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  struct stat input{};
  const bool reads_a_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);

  Pinning pinning;
  for (unsigned done = 0; !run.has_failed; ++done) {
    const std::uint64_t number = run.next_schedule++;
    if (number > last) break;
    std::construct_at(&worker.progress);
    const bool moves = done % kSchedulesPerProcessor == 0;
    if (moves) pinning.unpin();
    const pid_t child = fork_child();
    if (child == 0) {
      if (moves) Pinning::pin(), Pinning::pin(getppid());
      if (reads_a_file) reopen_input();
      return begin_schedule(run, worker.progress, number);
    }

    worker.status = judge(watch(child, worker.progress), worker.progress, number);
    count(run, worker.progress);
    if (worker.status != 0) {
      worker.failed_schedule = number;
      run.has_failed = true;
      break;
    }
    checked(ftruncate(worker.out, 0) | ftruncate(worker.err, 0), "ftruncate()");
    if (run.bounded && !run.bounded->end_schedule()) break;
  }
  end_process(0);
}

int memory_file() {
  const int fd = checked(memfd_create("sluice-check", MFD_CLOEXEC), "memfd_create()");
  fcntl(fd, F_SETFL, O_APPEND);
  return fd;
}

/// Ends the last line, if the file does not.
void copy_lines(int from, int to) {
  std::array<char, kPage> bytes{};
  char last = '\n';
  off_t offset = 0;
  for (ssize_t size = 0; (size = pread(from, bytes.data(), bytes.size(), offset)) > 0;) {
    if (write(to, bytes.data(), static_cast<std::size_t>(size)) < 0) return;
    last = bytes[static_cast<std::size_t>(size) - 1];
    offset += size;
  }
  if (last != '\n') dprintf(to, "\n");
}

void print_totals(const Run& run, const char* state, WallClock::time_point start) {
  const std::chrono::duration<double> time = WallClock::now() - start;
  dprintf(STDERR_FILENO,
          "sluice-check: %s: %" PRIu64 " schedules, %u threads, %" PRIu64 " steps, %.1f s\n", state,
          run.schedules.load(), run.most_threads.load(), run.steps.load(), time.count());
}

void print_extent(verify::Extent extent) {
  const char* const text = extent == verify::Extent::sampled
                               ? "stopped early, with schedules left within"
                           : extent == verify::Extent::to_the_bound ? "is complete up to"
                                                                    : "is complete, and never met";
  dprintf(STDERR_FILENO, "sluice-check: the search %s its bound of %" PRIu64 "\n", text,
          *settings.bound);
}

/// Waits for the workers. Ends the process if a schedule failed.
void supervise(const Run& run, WallClock::time_point start) {
  const std::span workers = std::span(run.workers).first(settings.jobs);
  auto next_progress = start + kProgressPeriod;
  bool has_lost_a_worker = false;
  for (std::size_t running = workers.size(); running != 0;) {
    if (const auto status = await_child(-1, 1s)) {
      --running;
      has_lost_a_worker |= *status != 0;
    } else if (WallClock::now() >= next_progress && !run.has_failed) {
      print_totals(run, "so far", start);
      next_progress = WallClock::now() +
                      std::max<WallClock::duration>(kProgressPeriod, (next_progress - start) / 8);
    }
  }

  // Schedules are handed out in order, so this one is the same with any number of workers.
  const Worker& first = *std::ranges::min_element(workers, {}, &Worker::failed_schedule);
  if (first.status != 0) {
    copy_lines(first.out, STDOUT_FILENO);
    copy_lines(first.err, STDERR_FILENO);
    copy_lines(first.report, STDERR_FILENO);
    print_totals(run, first.status == kFaultFound ? "FAILED" : "NOT CHECKED", start);
    end_process(first.status);
  }
  if (!has_lost_a_worker) return;
  for (const Worker& worker : workers) copy_lines(worker.report, STDERR_FILENO);
  refuse("a worker process died");
}

std::uint64_t last_schedule() {
  // A bounded search finds a schedule by going through those before it.
  if (settings.replay) return settings.bound ? *settings.replay - 1 : 0;
  if (settings.bound && !settings.schedules) return kNoSchedule - 1;
  return settings.first - 1 + settings.schedules.value_or(Settings::kUsualSchedules);
}

}  // namespace

Schedule fork_schedules() {
  void* const shared =
      mmap(nullptr, sizeof(Run), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  checked(shared == MAP_FAILED ? -1 : 0, "mmap()");
  Run& run = *new (shared) Run;
  if (settings.bound) run.bounded.emplace(static_cast<unsigned>(*settings.bound));

  const auto start = WallClock::now();
  if (const std::uint64_t last = last_schedule(); last != 0) {
    std::signal(SIGCHLD, SIG_DFL);
    const sigset_t set = only_sigchld();
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    std::fflush(nullptr);
    for (Worker& worker : std::span(run.workers).first(settings.jobs)) {
      worker.out = memory_file();
      worker.err = memory_file();
      worker.report = memory_file();
      if (fork_child() == 0) return work(run, worker, last);
    }
    supervise(run, start);
  }

  if (settings.replay) {
    if (run.bounded && run.bounded->extent() != verify::Extent::sampled) {
      refuse("the bounded search has only %" PRIu64 " schedules", run.schedules.load());
    }
    Pinning::pin();
    return begin_schedule(run, *std::construct_at(&run.workers[0].progress), *settings.replay);
  }
  if (run.bounded) print_extent(run.bounded->extent());
  print_totals(run, "passed", start);
  end_process(0);
}

}  // namespace sluice::check
