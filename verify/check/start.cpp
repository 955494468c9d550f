// The checker takes over where the C library would start the program: after the constructors of
// shared libraries, and before those of the executable.

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <span>
#include <string_view>

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <ucontext.h>
#include <unistd.h>

#include "check/heap.hpp"
#include "check/hook.hpp"
#include "check/instrumentation.hpp"
#include "check/memory_model.hpp"
#include "check/report.hpp"
#include "check/scheduler.hpp"
#include "check/settings.hpp"
#include "check/signals.hpp"
#include "check/supervisor.hpp"

extern "C" sluice::check::Symbol __start_sluice_check_originals[];
extern "C" sluice::check::Symbol __stop_sluice_check_originals[];

namespace sluice::check {
namespace {

using Main = int(int, char**, char**);
using Procedure = void();

constexpr std::size_t kMainStack = 16 * kMiB;

constinit struct {
  Main* main;
  int argc;
  char** argv;
  Procedure* init;
  Procedure* fini;
  Procedure* loader_fini;
  void* stack_end;
} program{};

constinit Region main_stack{};
constinit ucontext_t main_context{};

void find_originals() {
  for (Symbol& symbol : std::span(__start_sluice_check_originals, __stop_sluice_check_originals)) {
    symbol.address = dlsym(RTLD_NEXT, symbol.name);
    if (symbol.address == nullptr) {
      refuse("%s is in no shared library. The checker needs glibc and libstdc++ as such.",
             symbol.name);
    }
  }
}
[[gnu::used, gnu::section(".preinit_array")]] constinit Procedure* find_originals_first =
    find_originals;

/// Executes the program again without address randomisation, as a debugger would, and with every
/// symbol bound at once. A sandbox may forbid that; the heap and the stacks are at fixed addresses
/// anyway.
void restart_at_fixed_addresses() {
  const auto persona = static_cast<unsigned long>(personality(0xffff'ffff));
  if ((persona & ADDR_NO_RANDOMIZE) != 0 || getauxval(AT_SECURE) != 0) return;
  if (personality(persona | ADDR_NO_RANDOMIZE) < 0) return;
  if ((personality(0xffff'ffff) & ADDR_NO_RANDOMIZE) == 0) return;
  setenv("LD_BIND_NOW", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  execv(static_cast<const char*>(pointer_to(getauxval(AT_EXECFN))), program.argv);
}

/// Build tools ask a GoogleTest program for its tests, and must get the answer.
bool only_lists_tests() {
  return std::ranges::any_of(
      command_line, [](std::string_view argument) { return argument == "--gtest_list_tests"; });
}

/// A death test may execute the program again. That runs unchecked, as a fork does.
bool is_a_death_tests_child() {
  return std::ranges::any_of(command_line, [](std::string_view argument) {
    return argument.starts_with("--gtest_internal_run_death_test=");
  });
}

void prepare_standard_streams() {
  // With a buffer from the heap, whose size depends on the file, a replay would have other
  // addresses.
  static std::array<char, BUFSIZ> input;
  static std::array<char, BUFSIZ> output;
  std::setvbuf(stdin, input.data(), _IOFBF, input.size());
  std::setvbuf(stdout, output.data(), _IOLBF, output.size());
  static_cast<void>(make<std::ios_base::Init>());  // Once, and not in every schedule.
}

/// A process that the program forks runs unchecked.
void leave_schedule() {
  if (self == nullptr) return;
  in_program = self = nullptr;
  schedule = {};
  report_fd = STDERR_FILENO;
  stop_handling_signals();
}

void end_schedule(int status, const Call& call) {
  if (!call) return;
  if (status != 0)
    fail(format("exit status %d", status).c_str(), "The program ended with a status other than 0.");
  if (settings.replay && !only_lists_tests()) {
    dprintf(report_fd,
            "sluice-check: passed: schedule %" PRIu64 ", %u threads, %" PRIu64 " steps\n",
            schedule.number, schedule.progress->threads.load(), schedule.progress->steps.load());
  }
}

void after_destructors(int status, void* /*unused*/) {
  const Call call(nullptr);
  std::cout.flush();  // Its Init is never destroyed.
  std::fflush(nullptr);
  end_schedule(status, call);
  if (call) end_process(0);
}

int run_main(int argc, char** argv, char** environment) {
  {
    const Call call(nullptr);
    require_instrumentation();
  }
  const int status = program.main(argc, argv, environment);
  if (const Call call(nullptr); call) step();  // Detached threads may run before the destructors.
  return status;
}

void start_schedule() {
  open_heap();
  become_main_thread(main_stack);
  setcontext(&main_context);
}

}  // namespace

SLUICE_DEFINE(void, _exit, int status) {
  const Call call;
  end_schedule(status, call);
  end_process(status);
}

SLUICE_DEFINE(void, _Exit, int status) {
  const Call call;
  end_schedule(status, call);
  end_process(status);
}

SLUICE_HOOK(int, __libc_start_main, Main* main, int argc, char** argv, Procedure* init,
            Procedure* fini, Procedure* loader_fini, void* stack_end) {
  program = {main, argc, argv, init, fini, loader_fini, stack_end};
  read_settings();
  restart_at_fixed_addresses();
  for (const Region region : {kHeap, kFreedBits, kArena}) map(region);
  command_line = *make<Vector<char*>>(argv, argv + argc);  // The program may edit its own.
  if (is_a_death_tests_child()) {
    return original___libc_start_main(main, argc, argv, init, fini, loader_fini, stack_end);
  }
  if (only_lists_tests()) settings = {.replay = 1};
  find_standard_libraries();
  prepare_memory_model();
  prepare_standard_streams();
  // Otherwise GoogleTest would go on after a failure, and the report would be of its last test.
  setenv("GTEST_BREAK_ON_FAILURE", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  on_exit(after_destructors, nullptr);
  pthread_atfork(nullptr, nullptr, leave_schedule);
  main_stack = allocate_stack(kMainStack);
  handle_signals();

  // On a stack whose addresses do not depend on the size of the environment.
  getcontext(&main_context);
  main_context.uc_stack = {pointer_to(main_stack.begin), 0, main_stack.size};
  main_context.uc_link = nullptr;
  makecontext(
      &main_context,
      [] {
        original___libc_start_main(run_main, program.argc, program.argv, program.init, program.fini,
                                   program.loader_fini, program.stack_end);
      },
      0);
  run_schedules(start_schedule, stack_end);
}

}  // namespace sluice::check
