// Three levels of processes. The supervisor watches for hangs, and shows progress and the verdict.
// Its workers are forks of it, made before the program's first constructor, and take schedules in
// turn. A schedule is a child that runs in its worker's memory, which the worker then restores. All
// else, such as descriptors and signal handlers, is the child's own, and ends with it.

#include "check/supervisor.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <limits>
#include <optional>
#include <span>

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/libc.hpp"
#include "check/process.hpp"
#include "check/report.hpp"
#include "check/settings.hpp"
#include "check/snapshot.hpp"
#include "check/watchdog.hpp"

namespace sluice::check {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::steady_clock;

constexpr std::uint64_t kNoSchedule = std::numeric_limits<std::uint64_t>::max();

constexpr auto kProgressPeriod = 5s;
constexpr unsigned kSchedulesPerProcessor = 128;

/// The exit status of a worker that could not restore its memory. A new fork takes its place.
constexpr int kNeedsReplacing = 3;

struct Worker {
  pid_t process = 0;  // Or 0, once it has ended.
  Progress progress;
  Watchdog watchdog;
  std::uint64_t failed_schedule = kNoSchedule;
  int wait_status = 0;  // Of that schedule.
  // Files in memory, which hold what the latest schedule wrote.
  int out = -1;
  int err = -1;
  int report = -1;
};

/// In memory that all the processes share.
struct Run {
  StartSchedule* start_schedule = nullptr;
  const void* stack_end = nullptr;
  std::uint64_t last_schedule = 0;
  std::atomic<std::uint64_t> next_schedule{settings.first};
  std::atomic<bool> is_over{false};
  std::atomic<std::uint64_t> schedules{0};
  std::atomic<std::uint64_t> steps{0};
  std::atomic<unsigned> most_threads{0};
  std::optional<verify::BoundedSearch> bounded;
  std::array<Worker, Settings::kMostJobs> workers;
};

sigset_t only_sigchld() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return set;
}

/// Returns when a child may have ended, or after `period`.
void await_sigchld(std::chrono::nanoseconds period) {
  const sigset_t set = only_sigchld();
  const timespec timeout{period / 1s, (period % 1s).count()};
  sigtimedwait(&set, nullptr, &timeout);
}

/// Keeps a worker on one processor, where threads switch several times faster. It chooses again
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

/// The exit status that a worker's failed schedule calls for. Reports what the schedule could not.
int judge(const Worker& worker) {
  int status = worker.progress.verdict;
  if (worker.progress.has_reported) return status;
  if (status == 0 && worker.progress.hangs()) {
    status = kCannotCheck;
    dprintf(report_fd,
            "sluice-check: error: schedule %" PRIu64
            " hangs in code that the checker does not model\n",
            worker.failed_schedule);
  } else if (status == 0) {
    status = kFaultFound;
    const bool exited = WIFEXITED(worker.wait_status);
    dprintf(report_fd, "sluice-check: %s %d in schedule %" PRIu64 "\n",
            exited ? "exit status" : "crash by signal",
            exited ? WEXITSTATUS(worker.wait_status) : WTERMSIG(worker.wait_status),
            worker.failed_schedule);
  }
  print_replay(worker.failed_schedule);
  return status;
}

void add_to_totals(Run& run, const Progress& progress) {
  ++run.schedules;
  run.steps += progress.steps;
  unsigned most = run.most_threads;
  while (most < progress.threads &&
         !run.most_threads.compare_exchange_weak(most, progress.threads)) {
  }
}

void run_schedule(Run& run, Progress& progress, std::uint64_t number) {
  verify::Search* search = run.bounded ? &*run.bounded : nullptr;
  if (search == nullptr) search = make<verify::StallingSearch<kMaxThreads>>(number);
  search->begin_schedule();
  const sigset_t set = only_sigchld();
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  progress.process = getpid();
  schedule = {.number = number, .search = search, .progress = &progress};
  run.start_schedule();
}

/// Gives each schedule all of a standard input that is a file.
void reopen_input() {
  const int fd = libc::open("/proc/self/fd/0", O_RDONLY);
  if (fd < 0) return;
  libc::dup2(fd, STDIN_FILENO);
  libc::close(fd);
}

[[noreturn]] void work(Run& run, Worker& worker) {
  libc::dup2(worker.out, STDOUT_FILENO);
  libc::dup2(worker.err, STDERR_FILENO);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  struct stat input{};
  const bool reads_a_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
  take_snapshot(run.stack_end);  // After the fork, whose handlers may have changed the memory.

  Pinning pinning;
  for (unsigned done = 0; !run.is_over; ++done) {
    const std::uint64_t number = run.next_schedule++;
    if (number > run.last_schedule) break;
    std::construct_at(&worker.progress);
    const bool moves = done % kSchedulesPerProcessor == 0;
    if (moves) pinning.unpin();
    report_fd = worker.report;
    worker.wait_status = run_in_child([&] {
      if (moves) Pinning::pin(), Pinning::pin(getppid());
      if (reads_a_file) reopen_input();
      run_schedule(run, worker.progress, number);
    });

    add_to_totals(run, worker.progress);
    if (worker.wait_status != 0 || worker.progress.verdict != 0 || worker.progress.hangs()) {
      worker.failed_schedule = number;
      run.is_over = true;
      break;
    }
    checked(ftruncate(worker.out, 0) | ftruncate(worker.err, 0), "ftruncate()");
    if (run.bounded && !run.bounded->end_schedule()) break;
    if (!restore_snapshot()) end_process(kNeedsReplacing);
  }
  end_process(0);
}

void start_worker(Run& run, Worker& worker) {
  const pid_t process = fork_child();
  if (process == 0) work(run, worker);
  worker.process = process;
}

int memory_file() {
  constexpr int kLowest = 256;  // The program's descriptors get the numbers that a replay has.
  const int low = checked(memfd_create("sluice-check", 0), "memfd_create()");
  const int fd = checked(libc::fcntl(low, F_DUPFD_CLOEXEC, kLowest), "fcntl()");
  libc::close(low);
  libc::fcntl(fd, F_SETFL, O_APPEND);
  return fd;
}

/// Ends the last line, if the file does not.
void copy_lines(int from, int to) {
  std::array<char, kPage> bytes{};
  char last = '\n';
  off_t offset = 0;
  for (ssize_t size = 0; (size = libc::pread(from, bytes.data(), bytes.size(), offset)) > 0;) {
    if (libc::write(to, bytes.data(), static_cast<std::size_t>(size)) < 0) return;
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

/// Waits until every worker has ended. Returns true if one of them died.
bool await_workers(Run& run, std::span<Worker> workers, WallClock::time_point start) {
  auto next_inspection = start;
  auto next_progress = start + kProgressPeriod;
  bool has_lost_a_worker = false;
  for (std::size_t running = workers.size(); running != 0;) {
    int status = 0;
    const pid_t ended = checked(waitpid(-1, &status, WNOHANG), "waitpid()");
    if (const auto worker = std::ranges::find(workers, ended, &Worker::process); ended == 0) {
      await_sigchld(Watchdog::kPeriod);
    } else if (worker == workers.end()) {
      continue;  // A child that a shared library, or the shell before exec, left to this process.
    } else if (WIFEXITED(status) && WEXITSTATUS(status) == kNeedsReplacing) {
      start_worker(run, *worker);
    } else {
      worker->process = 0;
      --running;
      has_lost_a_worker |= status != 0;
    }

    const auto time = WallClock::now();
    if (time >= next_inspection) {
      for (Worker& worker : workers) {
        if (worker.process != 0) worker.watchdog.inspect(worker.progress);
      }
      next_inspection = time + Watchdog::kPeriod;
    }
    if (time >= next_progress && !run.is_over) {
      print_totals(run, "so far", start);
      next_progress = time + std::max<WallClock::duration>(kProgressPeriod, (time - start) / 8);
    }
  }
  return has_lost_a_worker;
}

/// Runs the schedules. Ends the process if one fails.
void supervise(Run& run, WallClock::time_point start) {
  const std::span workers = std::span(run.workers).first(settings.jobs);
  for (Worker& worker : workers) {
    worker.out = memory_file();
    worker.err = memory_file();
    worker.report = memory_file();
    start_worker(run, worker);
  }
  const bool has_lost_a_worker = await_workers(run, workers, start);

  // Schedules are handed out in order, so this one is the same with any number of workers.
  const Worker& first = *std::ranges::min_element(workers, {}, &Worker::failed_schedule);
  if (first.failed_schedule != kNoSchedule) {
    copy_lines(first.out, STDOUT_FILENO);
    copy_lines(first.err, STDERR_FILENO);
    copy_lines(first.report, STDERR_FILENO);
    const int status = judge(first);
    print_totals(run, status == kFaultFound ? "FAILED" : "NOT CHECKED", start);
    end_process(status);
  }
  if (!has_lost_a_worker) return;
  for (const Worker& worker : workers) copy_lines(worker.report, STDERR_FILENO);
  refuse("a worker process died");
}

std::uint64_t last_schedule() {
  // A bounded search finds a schedule by going through those before it.
  if (settings.replay) return settings.bound ? *settings.replay - 1 : 0;
  if (settings.bound && !settings.schedules) return kNoSchedule - 1;
  return settings.first - 1 + settings.schedules.value_or(Settings::kDefaultSchedules);
}

}  // namespace

void run_schedules(StartSchedule* start_schedule, const void* stack_end) {
  void* const shared =
      mmap(nullptr, sizeof(Run), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  checked(shared == MAP_FAILED ? -1 : 0, "mmap()");
  Run& run = *new (shared) Run;
  run.start_schedule = start_schedule;
  run.stack_end = stack_end;
  run.last_schedule = last_schedule();
  if (settings.bound) run.bounded.emplace(static_cast<unsigned>(*settings.bound));

  std::fflush(nullptr);
  prepare_processes();

  const auto start = WallClock::now();
  if (run.last_schedule != 0) {
    std::signal(SIGCHLD, SIG_DFL);
    const sigset_t set = only_sigchld();
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    supervise(run, start);
  }

  if (settings.replay) {
    if (run.bounded && run.bounded->extent() != verify::Extent::sampled) {
      refuse("the bounded search has only %" PRIu64 " schedules", run.schedules.load());
    }
    take_snapshot(stack_end);  // It moves the arena, as it did for the schedule that is replayed.
    Pinning::pin();
    run_schedule(run, *std::construct_at(&run.workers[0].progress), *settings.replay);
  }
  if (run.bounded) print_extent(run.bounded->extent());
  print_totals(run, "passed", start);
  end_process(0);
}

}  // namespace sluice::check
