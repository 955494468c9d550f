#pragma once

// A small concurrent program, and its run on real threads.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <latch>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "support/any_queue.hpp"
#include "support/item.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {

enum class Patience { none, brief, until_stopped, endless };

struct Step {
  Request request;
  Patience patience = Patience::none;
  int stall_at = 0;        ///< The move in which the thread dozes off; 0 for none.
  bool then_stop = false;  ///< Fires the token of the `until_stopped` calls afterwards.
};

using Script = std::vector<Step>;

struct Program {
  QueueConfig config;
  std::vector<Script> threads;
  Op ending = Op::close;  ///< Made once every thread has finished or fallen asleep.
};

/// Runs a program to the end, drains the queue, and records every call.
class Execution {
 public:
  explicit Execution(const Program& program)
      : config_(program.config), queue_(AnyQueue::make(config_)) {
    std::latch start(std::ssize(program.threads));
    for (const Script& script : program.threads) {
      Worker& worker = workers_.emplace_back();
      worker.number = static_cast<unsigned>(workers_.size());
      worker.thread = std::make_unique<WatchedThread>([&, this] { work(worker, script, start); });
    }

    await_standstill();
    record(supervisor_, {program.ending, 1, 1});
    do {
      await_standstill();
    } while (record(supervisor_, {Op::try_pop_many, config_.unbounded ? 64 : config_.capacity}) ==
             Status::ok);
    report_sleepers([](const Step& /*step*/) { return false; });
    stop_.request_stop();
    rescue_.request_stop();
    record(supervisor_, {Op::cause});

    for (Worker& worker : workers_) {
      worker.thread->join();
      history().insert(history().end(), worker.calls.begin(), worker.calls.end());
    }
    std::ranges::sort(history(), {}, &Call::begin);
  }

  [[nodiscard]] History& history() { return supervisor_.calls; }
  /// The calls that were found asleep although they could have gone on.
  [[nodiscard]] const std::string& oversleepers() const { return oversleepers_; }

 private:
  struct Worker {
    unsigned number = 0;
    History calls;
    std::atomic<const Step*> current{nullptr};
    std::unique_ptr<WatchedThread> thread;
  };

  void work(Worker& worker, const Script& script, std::latch& start) {
    int moves_to_stall = 0;
    const OnMove on_move([&] {
      moves_.fetch_add(1, std::memory_order_relaxed);
      if (--moves_to_stall == 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
    });
    start.arrive_and_wait();
    int value = static_cast<int>(worker.number) * 1000;
    for (const Step& step : script) {
      worker.current = &step;
      moves_to_stall = step.stall_at;
      record(worker, {step.request.op, step.request.count, value += 100}, wait_for(step.patience));
      if (step.then_stop) stop_.request_stop();
    }
  }

  Status record(Worker& worker, const Request& request, const Wait& wait = {}) {
    const std::uint64_t begin = ++clock_;
    Call call = queue_->perform(request, wait);
    call.end = ++clock_;
    call.begin = begin;
    call.thread = worker.number;
    return worker.calls.emplace_back(std::move(call)).status;
  }

  [[nodiscard]] Wait wait_for(Patience patience) const {
    if (patience == Patience::endless) return rescue_.get_token();
    if (patience == Patience::until_stopped) return stop_.get_token();
    return std::chrono::microseconds(patience == Patience::brief ? 150 : 0);
  }

  /// Until nothing will happen without the supervisor. One look could miss a thread that is woken
  /// by another that then sleeps, so it takes two, with no call or move in between.
  void await_standstill() {
    const auto at_rest = [](const Worker& worker) {
      if (worker.thread->finished()) return true;
      const Step* const step = worker.current;
      return step != nullptr && step->patience > Patience::brief && worker.thread->asleep();
    };
    poll_until([&] {
      const std::uint64_t activity = clock_ + moves_;
      return std::ranges::all_of(workers_, at_rest) && std::ranges::all_of(workers_, at_rest) &&
             activity == clock_ + moves_;
    });
    report_sleepers([this](const Step& step) { return has_reason_to_sleep(step); });
  }

  void report_sleepers(const std::function<bool(const Step&)>& is_excused) {
    for (const Worker& worker : workers_) {
      if (worker.thread->finished() || is_excused(*worker.current)) continue;
      oversleepers_ +=
          "thread " + std::to_string(worker.number) + " at time " + std::to_string(clock_) + "\n";
    }
  }

  [[nodiscard]] bool has_reason_to_sleep(const Step& step) {
    if (step.patience == Patience::until_stopped && stop_.stop_requested()) return false;
    return config_.spec().must_wait(step.request.op, step.request.count, queue_->size());
  }

  QueueConfig config_;
  std::unique_ptr<AnyQueue> queue_;
  std::stop_source stop_;
  std::stop_source rescue_;  // Turns a lost wake-up into a failure that can shrink, not a hang.
  std::atomic<std::uint64_t> clock_{0};
  std::atomic<std::uint64_t> moves_{0};
  std::string oversleepers_;
  Worker supervisor_;
  std::deque<Worker> workers_;
};

}  // namespace sluice::test
