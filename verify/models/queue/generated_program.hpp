#pragma once

// A random program of queue calls for each schedule. Its history must be linearizable, and whenever
// everything has come to rest, each sleeping call must have a reason to sleep.

#include <array>
#include <chrono>
#include <exception>
#include <optional>
#include <span>
#include <stop_token>

#include "model.hpp"
#include "models/queue/queue_calls.hpp"
#include "support/history.hpp"
#include "support/linearizability.hpp"

namespace sluice::verify {

/// Calls are drawn from one of these, so repeats are weights.
namespace menu {
using enum test::Op;
inline constexpr std::array kSingles{try_push, try_push, push, try_pop, try_pop, pop};
inline constexpr std::array kBatches{try_push, push,         push_many, push_many,  push_many,
                                     try_pop,  try_pop_many, pop_up_to, pop_exactly};
inline constexpr std::array kEndings{try_push, push,      push,        push_many, try_pop,
                                     pop,      pop_up_to, pop_exactly, close,     close,
                                     cancel,   is_closed, cause};
}  // namespace menu

template <class Queue>
class GeneratedProgram {
 public:
  /// `queue` is empty and open.
  GeneratedProgram(Queue& queue, const test::Spec& spec, std::span<const test::Op> menu)
      : queue_(queue), spec_(spec), menu_(menu) {
    history_.reserve(32);
  }

  void run(unsigned threads, unsigned calls_each) {
    for (unsigned stored = choose(capacity() + 1); stored != 0; --stored) perform(Op::try_push);

    std::array<unsigned, kMaxThreads> started{};
    for (unsigned& thread : std::span(started).first(threads)) {
      thread = start_thread([this, calls_each] {
        for (unsigned i = 0; i != calls_each; ++i) perform(menu_[choose(unsigned(menu_.size()))]);
      });
    }
    const auto suspects = std::span(started).first(choose(3));
    for (const unsigned thread : suspects) allow_freezing(thread);
    for (const unsigned thread : suspects) {
      await_quiet();
      thaw(thread);
    }

    if (await_quiet()) expect_sleepers_to_have_reasons();
    perform(Op::cancel);
    for (const unsigned thread : std::span(started).first(threads)) join_thread(thread);
    while (perform(Op::try_pop) == Status::ok) {
    }
  }

  void expect_linearizable(test::Full full) {
    spec_.full = full;
    if (!test::is_linearizable(spec_, history_)) {
      fail("not linearizable at capacity " + std::to_string(capacity()) + ":\n" +
           test::describe(history_));
    }
  }

 private:
  using Op = test::Op;
  using Call = test::Call;

  [[nodiscard]] unsigned capacity() const { return static_cast<unsigned>(spec_.capacity); }

  Wait any_wait() {
    switch (choose(6)) {
      case 0: return std::chrono::milliseconds(0);
      case 1: return std::chrono::milliseconds(1);
      case 2: return stop_.get_token();
      default: return {};
    }
  }

  Status perform(Op op) {
    if (one_in(16)) stop_.request_stop();
    Call call{.op = op, .asked = is_batch(op) ? 1 + choose(3) : 1, .thread = this_thread()};
    note(name(op).data(), call.asked, {});
    in_progress_[call.thread] = &call;
    call.begin = ++clock_;
    if (is_push(op)) {
      perform_push(call);
    } else if (is_pop(op)) {
      perform_pop(call);
    } else {
      perform_other(call);
    }
    call.end = ++clock_;
    in_progress_[call.thread] = nullptr;
    return history_.emplace_back(std::move(call)).status;
  }

  void perform_push(Call& call) {
    while (call.values.size() != call.asked) call.values.push_back(++last_value_);
    if (call.op == Op::push_many) {
      const Transferred pushed = push_many(queue_, call.values, any_wait());
      call.status = pushed.status;
      call.values.resize(pushed.count);
      return;
    }
    const int value = call.values.front();
    call.status = call.op == Op::push ? push(queue_, value, any_wait()) : try_push(queue_, value);
    if (call.status != Status::ok) call.values.clear();
  }

  void perform_pop(Call& call) {
    if (!is_batch(call.op)) {
      call.status =
          keep(call.op == Op::pop ? queue_.pop(any_wait()) : queue_.try_pop(), call.values);
      return;
    }
    const Collect into{&call.values};
    const Transferred taken = call.op == Op::try_pop_many ? queue_.try_pop_many(into, call.asked)
                              : call.op == Op::pop_up_to
                                  ? queue_.pop_up_to(into, call.asked, any_wait())
                                  : queue_.pop_exactly(into, call.asked, any_wait());
    SLUICE_EXPECT(taken.count == call.values.size());
    call.status = taken.status;
  }

  void perform_other(Call& call) {
    if (call.op == Op::close) queue_.close();
    if (call.op == Op::is_closed && queue_.is_closed()) call.status = Status::closed;
    if (call.op == Op::cancel) {
      causes_.push_back(std::make_exception_ptr(0));
      call.cause = static_cast<int>(causes_.size());
      queue_.cancel(causes_.back());
    }
    if (call.op == Op::cause) {
      if (const std::exception_ptr cause = queue_.cause()) {
        call.cause = 1 + static_cast<int>(std::ranges::find(causes_, cause) - causes_.begin());
      }
    }
  }

  void expect_sleepers_to_have_reasons() {
    const std::size_t size = queue_.size();
    const bool a_push_waits = std::ranges::any_of(
        in_progress_, [](const Call* call) { return call != nullptr && is_push(call->op); });
    for (const Call* call : in_progress_) {
      if (call == nullptr) continue;
      reached("a call rests");
      const bool all_at_once =
          call->op == Op::pop_exactly && call->asked + spec_.floor <= capacity();
      const std::size_t needed = spec_.floor + (all_at_once ? call->asked : 1);
      SLUICE_EXPECT(is_push(call->op) ? size == capacity() : size < needed);
      SLUICE_EXPECT(a_push_waits || !queue_.is_closed());
    }
  }

  Queue& queue_;
  test::Spec spec_;
  std::span<const Op> menu_;
  std::stop_source stop_;
  std::vector<std::exception_ptr> causes_;
  std::array<const Call*, kMaxThreads> in_progress_{};
  test::History history_;
  std::uint64_t clock_ = 0;
  int last_value_ = 0;
};

}  // namespace sluice::verify
