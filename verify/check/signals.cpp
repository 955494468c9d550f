#include "check/signals.hpp"

#include <array>
#include <cstring>

#include <ucontext.h>

#include "check/report.hpp"
#include "check/scheduler.hpp"

namespace sluice::check {
namespace {

// The threads share it, as only one runs at a time.
constinit Region signal_stack{};

std::array<int, 8> handled_signals() {
  return {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, blocked_signal(), runaway_signal()};
}

void on_signal(int signal, siginfo_t* details, void* context) {
  in_program = nullptr;
  if (self != nullptr) {
    const auto ip = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
    self->place =
        with_uninstrumented_calls({self->frame, pointer_to(static_cast<std::uintptr_t>(ip) + 1)});
  }
  const unsigned thread = self != nullptr ? self->number : 0;
  if (signal == blocked_signal()) {
    refuse("T%u blocks in a call that the checker does not model", thread);
  }
  if (signal == runaway_signal()) {
    fail("livelock",
         "T%u runs on without any access that the checker can see. Its loop is endless, "
         "or is in\ncode that is not instrumented.",
         thread);
  }
  if (signal == SIGABRT)
    fail("abort", "T%u failed an assertion, or called abort() or std::terminate().", thread);
  if (signal == SIGTRAP)
    fail("failed assertion", "T%u raised SIGTRAP, as a failing test does.", thread);
  fail("crash", "T%u got SIG%s at address %p.", thread, sigabbrev_np(signal), details->si_addr);
}

}  // namespace

void handle_signals() {
  signal_stack = allocate_stack(kMiB);
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  for (const int signal : handled_signals()) sigaction(signal, &action, nullptr);
  receive_signals();
}

void stop_handling_signals() {
  for (const int signal : handled_signals()) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_sigaction == on_signal) std::signal(signal, SIG_DFL);
  }
}

void receive_signals() {
  const stack_t stack{pointer_to(signal_stack.begin), 0, signal_stack.size};
  sigaltstack(&stack, nullptr);
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : handled_signals()) sigaddset(&set, signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

}  // namespace sluice::check
