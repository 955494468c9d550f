#pragma once

// A random program of queue calls for each schedule. Its history must be linearizable, so no call
// may fail for a reason that the rule of progress does not allow. And the program must come to
// rest, with no call that polls, outlives its Wait, or sleeps without a reason.

#include <algorithm>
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
using Menu = std::span<const test::Op>;
inline constexpr std::array kSingles{try_push, try_push, push, try_pop, try_pop, pop};
inline constexpr std::array kBatches{try_push,     try_push_many, pop_some,   push,
                                     push_many,    push_many,     push_many,  try_pop,
                                     try_pop_many, pop_up_to,     pop_exactly};
inline constexpr std::array kHandles{try_reserve, reserve, reserve, try_push, push,       push_many,
                                     try_borrow,  borrow,  borrow,  pop,      pop_exactly};
inline constexpr std::array kEndings{
    try_push, try_push_many, pop_some,    push,  push,  push_many, reserve,   try_reserve, try_pop,
    pop,      pop_up_to,     pop_exactly, close, close, cancel,    is_closed, cause};
inline constexpr std::array kPushes{try_push, try_push_many, push, push_many};
inline constexpr std::array kPops{try_pop,   pop_some,    pop,        try_pop_many,
                                  pop_up_to, pop_exactly, pop_exactly};
inline constexpr std::array kTransfers{
    try_push, try_push_many, pop_some,  push,        push_many,   push_many, try_pop,
    pop,      try_pop_many,  pop_up_to, pop_exactly, pop_exactly, reserve,   borrow};
inline constexpr std::array kOverwrites{push_overwrite,
                                        push_overwrite,
                                        push_overwrite,
                                        push_overwrite,
                                        push_overwrite,
                                        push,
                                        push,
                                        push_many,
                                        try_pop,
                                        try_pop,
                                        pop,
                                        pop_exactly,
                                        close};
}  // namespace menu

template <class Queue>
concept Overwriting = requires(Queue queue) { queue.push_overwrite(Tracked(0)); };
template <class Queue>
concept Reserving = requires(Queue queue) { queue.reserve(); };

/// `Queue(scale)` is an empty queue of Tracked that is small at about `scale` elements, and draws
/// the rest of its shape with choose(). Its spec() says what it promises.
template <class Queue>
class GeneratedProgram {
 public:
  GeneratedProgram() {
    history_.reserve(32);
    const unsigned few = choose(std::min(scale_, 4U) + 1);
    perform(Op::push_many, one_in(2) ? few : scale_ - few, Patience::none);
  }

  /// Up to two of the threads are frozen for a while, in the thick of the others' calls.
  void race(menu::Menu menu, unsigned threads, unsigned calls_each) {
    const unsigned suspects = choose(3);
    for (unsigned i = 0; i != threads; ++i) {
      const unsigned thread = start_calls(menu, calls_each, scale_ < kRoomy ? 3 : 6);
      if (i < suspects) allow_freezing(thread);
    }
    for (unsigned thread = 1; thread <= suspects; ++thread) {
      await_quiet();
      thaw(thread);
    }
    finish();
  }

  /// The victims are frozen first, and stay so while the others use the queue in every way. Nobody
  /// else has begun by then, and so the victims owe nobody a wake-up.
  void go_on_despite(unsigned victims, menu::Menu menu) {
    victims_ = victims;
    for (unsigned i = 0; i != victims; ++i) allow_freezing(start_calls(menu, 2, scale_));
    come_to_rest();
    for (unsigned thread = 1; thread <= victims; ++thread) freeze(thread);
    if (std::ranges::count(in_progress_, nullptr) + 3 == kMaxThreads) reached("three are frozen");

    bool fills = one_in(2);
    for (unsigned half_laps = choose(6); half_laps != 0; --half_laps, fills = !fills) {
      fills ? fill_up() : empty_out();
    }
    for (unsigned others = choose(3); others != 0; --others) start_calls(menu, 2, scale_);
    expect_rest(victims);
    if (one_in(4)) {
      stop_.request_stop();
      expect_rest(victims);
    }
    // More than will fit, so it is there to be woken for each cell that is released.
    if (one_in(2)) start([this] { perform(Op::push_many, scale_ + 1, Patience::endless); });
    for (; victims_ != 0; --victims_) {
      expect_rest(victims);
      thaw(victims_);
    }
    finish();
  }

 private:
  using Op = test::Op;
  using Call = test::Call;

  enum class Patience { none, brief, until_stopped, endless };

  struct Pending {
    Call call;
    Patience patience;
  };

  /// From this capacity on, a batch may hold several cells at a time.
  static constexpr unsigned kRoomy = 16;

  /// A queue that is never full says how much a program can afford to store in it.
  static unsigned draw_scale() {
    if constexpr (requires { Queue::kLargestScale; }) return 1 + choose(Queue::kLargestScale);
    return one_in(8) ? kRoomy + 8 * choose(2) : 1 + choose(5);
  }

  static Queue make_queue(unsigned scale) {
    if (one_in(4)) platform::refuse_to_fence_all_threads();
    return Queue(scale);
  }

  static Op any_of(menu::Menu menu) { return menu[choose(static_cast<unsigned>(menu.size()))]; }
  static Patience any_patience() { return static_cast<Patience>(std::min(choose(6), 3U)); }
  static Patience little_patience() { return static_cast<Patience>(choose(2)); }

  // The parts of a program. Threads are numbered from 1, in the order in which they start.

  unsigned start(std::function<void()> body) { return threads_ = start_thread(std::move(body)); }

  unsigned start_calls(menu::Menu menu, unsigned calls, unsigned longest) {
    return start([=, this] {
      for (unsigned i = 0; i != calls; ++i) {
        if (!is_victim(this_thread()) && one_in(16)) stop_.request_stop();
        const Op op = any_of(menu);
        perform(op, 1 + choose(longest), any_patience());
      }
    });
  }

  void fill_up() {
    perform(any_of(menu::kPushes), 2, Patience::none);
    perform(Op::push_many, scale_, little_patience());
    if (perform(Op::try_push) == Status::full && queue_.size() < spec_.capacity) {
      reached("held cells fill the queue");
    }
  }

  void empty_out() {
    for (int i = 0; i != 2; ++i) {
      const Op op = any_of(menu::kPops);
      const unsigned asked = 1 + choose(scale_);
      perform(op, asked, little_patience());
    }
    perform(Op::try_pop_many, scale_);
  }

  void finish() {
    expect_rest();
    perform(Op::cancel);
    for (unsigned thread = 1; thread <= threads_; ++thread) join_thread(thread);
    while (perform(Op::try_pop_many, scale_ + 1) == Status::ok) {
    }
    if (!test::is_linearizable(spec_, history_)) {
      fail("not linearizable at capacity " + std::to_string(spec_.capacity) + ", floor " +
           std::to_string(spec_.floor) + ":\n" + test::describe(history_));
    }
  }

  // Rest.

  [[nodiscard]] bool is_victim(unsigned thread) const { return thread != 0 && thread <= victims_; }

  /// A call that polls makes this a livelock.
  static void come_to_rest() {
    while (!await_quiet()) {
    }
  }

  /// The first `exempt` threads are frozen, or may be owed a wake-up by one that is.
  void expect_rest(unsigned exempt = 0) {
    come_to_rest();
    std::size_t held = 0;
    std::size_t woken_for = 0;  // A frozen pop may have been woken, in place of another.
    bool a_push_waits = false;
    for (const Pending* pending : in_progress_) {
      if (pending == nullptr) continue;
      const Call& call = pending->call;
      a_push_waits |= reserves(call.op) || (is_push(call.op) && may_wait(call.op));
      if (!is_victim(call.thread)) continue;
      held += spec_.most_held(call.op, call.asked);
      woken_for += is_pop(call.op) && may_wait(call.op) ? 1U : 0U;
    }

    // An SpscQueue's size() may lag, for a thread that neither side has synchronised with.
    if (spec_.sharing == test::Sharing::one_each_side) platform::fence_all_threads();
    const std::size_t size = queue_.size();
    for (const Pending* pending : std::span(in_progress_).subspan(1 + exempt)) {
      if (pending == nullptr) continue;
      const Call& call = pending->call;
      reached("a call rests");
      if (is_push(call.op) && size < spec_.capacity) reached("a push sleeps for a held cell");
      const std::size_t usable = is_push(call.op) ? size + held : size - std::min(size, woken_for);
      SLUICE_EXPECT(spec_.must_wait(call.op, call.asked, usable));
      SLUICE_EXPECT(a_push_waits || !queue_.is_closed());
      SLUICE_EXPECT(pending->patience == Patience::endless ||
                    (pending->patience == Patience::until_stopped && !stop_.stop_requested()));
    }
  }

  // Calls.

  [[nodiscard]] Wait wait_for(Patience patience) const {
    if (patience == Patience::endless) return {};
    if (patience == Patience::until_stopped) return stop_.get_token();
    return std::chrono::milliseconds(patience == Patience::brief ? 1 : 0);
  }

  [[nodiscard]] bool side_is_taken(Op op) const {
    return std::ranges::any_of(in_progress_, [op](const Pending* other) {
      return other != nullptr &&
             (is_push(op) ? is_push(other->call.op) : is_pop(op) && is_pop(other->call.op));
    });
  }

  /// Nothing if the call would be a misuse just now.
  std::optional<Status> perform(Op op, unsigned asked = 1, Patience patience = Patience::none) {
    if (!Reserving<Queue> && reserves(op)) op = Op::push;
    const bool takes_turns = spec_.sharing == test::Sharing::one_each_side;
    if (takes_turns && side_is_taken(op)) return std::nullopt;
    Pending pending{{.op = op, .asked = is_batch(op) ? asked : 1, .thread = this_thread()},
                    patience};
    Call& call = pending.call;
    note(name(op).data(), call.asked, {});
    in_progress_[call.thread] = &pending;
    if (takes_turns) earlier_calls_.acquire();
    call.begin = ++clock_;
    if (is_push(op)) {
      perform_push(call, wait_for(patience));
    } else if (is_pop(op)) {
      perform_pop(call, wait_for(patience));
    } else {
      perform_other(call);
    }
    call.end = ++clock_;
    if (takes_turns) earlier_calls_.release();
    in_progress_[call.thread] = nullptr;
    return history_.emplace_back(std::move(call)).status;
  }

  void perform_push(Call& call, const Wait& wait) {
    while (call.values.size() != call.asked) call.values.push_back(++last_value_);
    if (is_batch(call.op)) {
      const Transferred pushed = call.op == Op::push_many ? push_many(queue_, call.values, wait)
                                                          : try_push_many(queue_, call.values);
      call.status = pushed.status;
      call.values.resize(pushed.count);
      return;
    }
    const int value = call.values.front();
    if (call.op == Op::push) call.status = push(queue_, value, wait);
    if (call.op == Op::try_push) call.status = try_push(queue_, value);
    if constexpr (Reserving<Queue>) {
      if (call.op == Op::reserve) call.status = commit(queue_.reserve(wait), value);
      if (call.op == Op::try_reserve) call.status = commit(queue_.try_reserve(), value);
    }
    if constexpr (Overwriting<Queue>) {
      if (call.op == Op::push_overwrite) call.status = push_overwrite(queue_, value, call.dropped);
      if (!call.dropped.empty()) reached("an element is dropped");
      if (call.op == Op::push_overwrite && call.status == Status::full) reached("nothing to drop");
    }
    if (call.status != Status::ok) call.values.clear();
  }

  void perform_pop(Call& call, const Wait& wait) {
    if (call.op == Op::borrow || call.op == Op::try_borrow) {
      call.status =
          keep(may_wait(call.op) ? queue_.borrow(wait) : queue_.try_borrow(), call.values);
      return;
    }
    if (!is_batch(call.op)) {
      call.status = keep(call.op == Op::pop ? queue_.pop(wait) : queue_.try_pop(), call.values);
      return;
    }
    const Collect into{&call.values};
    const Transferred taken = call.op == Op::try_pop_many ? queue_.try_pop_many(into, call.asked)
                              : call.op == Op::pop_some   ? queue_.pop_some(into, call.asked, wait)
                              : call.op == Op::pop_up_to
                                  ? queue_.pop_up_to(into, call.asked, wait)
                                  : queue_.pop_exactly(into, call.asked, wait);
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

  const unsigned scale_ = draw_scale();
  Queue queue_ = make_queue(scale_);
  const test::Spec spec_ = queue_.spec();
  unsigned threads_ = 0;
  unsigned victims_ = 0;  ///< Threads 1 to this are frozen.
  std::stop_source stop_;
  std::vector<std::exception_ptr> causes_;
  std::array<const Pending*, kMaxThreads> in_progress_{};
  VectorClock earlier_calls_;
  test::History history_;
  std::uint64_t clock_ = 0;
  int last_value_ = 0;
};

/// `schedules` is for each model. `held_paths` are those that the frozen programs must reach.
template <class Queue>
bool add_generated_models(
    std::uint64_t schedules,
    const std::vector<std::string>& held_paths = {"three are frozen", "held cells fill the queue",
                                                  "a push sleeps for a held cell"},
    Where at = Where::current()) {
  using Program = GeneratedProgram<Queue>;
  const Options racing{.random = schedules, .reaches = {"a call rests"}};
  add_model(
      "single_calls_are_linearizable", [] { Program().race(menu::kSingles, 3 + choose(2), 4); },
      racing, at);
  add_model(
      "batches_are_linearizable", [] { Program().race(menu::kBatches, 3 + choose(2), 3); }, racing,
      at);
  add_model(
      "handles_are_linearizable", [] { Program().race(menu::kHandles, 3 + choose(2), 3); },
      {.random = schedules / 3, .reaches = {"a call rests"}}, at);
  add_model(
      "close_and_cancel_are_linearizable", [] { Program().race(menu::kEndings, 3 + choose(2), 2); },
      racing, at);
  add_model(
      "frozen_calls_keep_only_their_cells",
      [] { Program().go_on_despite(1 + choose(3), menu::kTransfers); },
      {.random = schedules / 3, .reaches = held_paths}, at);
  add_model(
      "frozen_calls_do_not_delay_the_end",
      [] { Program().go_on_despite(1 + choose(3), menu::kEndings); },
      {.random = schedules / 4, .reaches = {"a call rests"}}, at);
  if constexpr (Overwriting<Queue>) {
    add_model(
        "overwrites_are_linearizable", [] { Program().race(menu::kOverwrites, 3 + choose(2), 3); },
        {.random = schedules / 2, .reaches = {"an element is dropped", "nothing to drop"}}, at);
  }
  return true;
}

}  // namespace sluice::verify
