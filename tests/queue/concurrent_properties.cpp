// Generated programs on real threads: every history is linearizable, no wake-up is lost, and every
// element is destroyed once.

#include <array>
#include <map>
#include <ostream>
#include <string>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "queue/generators.hpp"
#include "queue/program.hpp"
#include "support/linearizability.hpp"

namespace sluice::test {

static std::ostream& operator<<(std::ostream& out, const Program& program) {
  constexpr std::array kPatience{"", " briefly", " until stopped", " for ever"};
  out << program.config;
  for (const Script& script : program.threads) {
    out << "\nthread:";
    for (const Step& step : script) {
      out << ' ' << step.request << kPatience.at(static_cast<std::size_t>(step.patience));
      if (step.stall_at != 0) out << ", stalling in move " << step.stall_at;
      out << (step.then_stop ? "; stop;" : ";");
    }
  }
  return out << "\nat a standstill: " << name(program.ending);
}

namespace {

rc::Gen<Step> steps(const QueueConfig& config) {
  return rc::gen::exec([config] {
    Step step{.request = {*ops(config, 14)}};
    if (is_batch(step.request.op)) step.request.count = *between(0, 4);
    step.patience = static_cast<Patience>(*between(0, 3));
    step.stall_at = *rc::gen::element(0, 0, 1, 1, 2, 3);
    step.then_stop = *between(0, 15) == 15;
    return step;
  });
}

/// Only the first thread pushes, and only the second pops.
void give_each_side_one_thread(std::vector<Script>& threads) {
  for (std::size_t i = 0; i < threads.size(); ++i) {
    for (Step& step : threads[i]) {
      Op& op = step.request.op;
      if (i == 0 && is_pop(op)) op = is_batch(op) ? Op::push_many : Op::push;
      if (i == 1 && is_push(op)) op = is_batch(op) ? Op::pop_exactly : Op::pop;
      if (i > 1 && (is_push(op) || is_pop(op))) step.request = {Op::is_closed};
    }
  }
}

/// At most 4 threads of 6 calls, which with the draining stays within the checker's limit.
rc::Gen<Program> programs(const QueueConfig& kind) {
  return rc::gen::exec([kind] {
    Program program{*configs(kind, 5), {}, *rc::gen::element(Op::close, Op::cancel)};
    program.threads.resize(*between(2, 4));
    for (Script& script : program.threads) {
      script = *rc::gen::container<Script>(*between(1, 6), steps(kind));
    }
    if (kind.sharing == Sharing::one_each_side) give_each_side_one_thread(program.threads);
    return program;
  });
}

/// What is wrong with one run of the program, if anything.
std::string fault_in_a_run(const Program& program) {
  {
    Execution execution(program);
    const History& history = execution.history();
    if (!execution.oversleepers().empty()) {
      return "lost wake-up: " + execution.oversleepers() + describe(history);
    }
    if (!is_linearizable(program.config.spec(), history)) {
      return "not linearizable:\n" + describe(history);
    }
  }
  return Item::alive() == 0 ? "" : "an element was leaked or destroyed twice";
}

void check_some_schedules(const QueueConfig& kind) {
  // rapidcheck runs the smallest failing case again to report it, and may get another schedule.
  static std::map<std::string, std::string> faults;
  constexpr int kSchedules = 4;

  const Program program = *programs(kind);
  std::string& fault = faults[rc::toString(program)];
  for (int i = 0; i < kSchedules && fault.empty(); ++i) fault = fault_in_a_run(program);
  if (!fault.empty()) RC_FAIL(fault);
}

RC_GTEST_PROP(Concurrent, FifoQueueIsLinearizableAndLosesNoWakeUp, ()) {
  check_some_schedules(kFifoQueue);
}

RC_GTEST_PROP(Concurrent, ShuffleQueueIsLinearizableAndLosesNoWakeUp, ()) {
  check_some_schedules(kShuffleQueue);
}

RC_GTEST_PROP(Concurrent, SpscQueueIsLinearizableAndLosesNoWakeUp, ()) {
  check_some_schedules(kSpscQueue);
}

RC_GTEST_PROP(Concurrent, UnboundedQueueIsLinearizableAndLosesNoWakeUp, ()) {
  check_some_schedules(kUnboundedQueue);
}

}  // namespace
}  // namespace sluice::test
