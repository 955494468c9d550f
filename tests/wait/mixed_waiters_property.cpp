// Generated programs in which threads, selectors and coroutines wait on the same queues, with
// timeouts, stops, close and cancel. No element is lost or doubled, every status has a reason, and
// nobody is left waiting for what is there.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <deque>
#include <latch>
#include <ostream>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <sluice/select.hpp>
#include <sluice/shuffle_queue.hpp>

#include "queue/generators.hpp"
#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"

namespace sluice::test::mixed {
namespace {

using namespace std::chrono_literals;

enum class Verb { pop, push, select, async_pop, async_push, stop, close, cancel };
/// A coroutine waits briefly by being destroyed.
enum class Patience { briefly, until_stopped, for_ever };

/// A select pops from `first` and `second`, and pushes to `third`. The rest use only `first`.
struct Step {
  Verb verb;
  Patience patience;
  std::size_t first, second, third;
};
using Script = std::vector<Step>;

struct Program {
  std::size_t capacity;
  std::vector<Script> actors;
};

std::ostream& operator<<(std::ostream& out, const Program& program) {
  constexpr std::array kVerbs{"pop",        "push", "select", "async_pop",
                              "async_push", "stop", "close",  "cancel"};
  constexpr std::array kHowLong{"briefly", "until stopped", "for ever"};
  out << "capacity " << program.capacity;
  for (const Script& script : program.actors) {
    out << "\nactor:";
    for (const auto& [verb, patience, first, second, third] : script) {
      out << ' ' << kVerbs.at(static_cast<std::size_t>(verb)) << ' ' << first;
      if (verb == Verb::select) out << ' ' << second << ' ' << third;
      if (verb < Verb::stop) out << ' ' << kHowLong.at(static_cast<std::size_t>(patience));
      out << ';';
    }
  }
  return out;
}

/// Queues of different kinds, by number.
class Queues {
 public:
  static constexpr std::size_t kCount = 2;

  explicit Queues(std::size_t capacity) : fifo_(capacity), shuffle_({.capacity = capacity}) {}

  auto with(std::size_t number, auto function) {
    return number == 0 ? function(fifo_) : function(shuffle_);
  }
  void for_each(auto function) {
    for (std::size_t number = 0; number < kCount; ++number) with(number, function);
  }

 private:
  ItemQueue fifo_;
  ShuffleQueue<Item> shuffle_;
};

/// One of them, as one type for select().
struct NumberedQueue {
  using value_type = Item;

  template <class Function>
  auto ask(Function function) const {
    return queues.with(number, function);
  }
  Result<Item> try_pop() const {
    return ask([](auto& queue) { return queue.try_pop(); });
  }
  Status try_push(Item&& item) const {
    return ask([&](auto& queue) { return queue.try_push(std::move(item)); });
  }
  Event& elements_event() const {
    return *ask([](auto& queue) { return &queue.elements_event(); });
  }
  Event& room_event() const {
    return *ask([](auto& queue) { return &queue.room_event(); });
  }
  std::size_t size() const {
    return ask([](auto& queue) { return queue.size(); });
  }
  std::size_t capacity() const {
    return ask([](auto& queue) { return queue.capacity(); });
  }
  bool is_closed() const {
    return ask([](auto& queue) { return queue.is_closed(); });
  }
  bool is_cancelled() const {
    return ask([](auto& queue) { return queue.is_cancelled(); });
  }

  Queues& queues;
  std::size_t number;
};

class Actor {
 public:
  Actor(Queues& queues, std::stop_source stop, int first_value)
      : queues_(queues), stop_(std::move(stop)), next_value_(first_value) {}

  void play(const Script& script) {
    for (const Step& step : script) {
      current_ = &step;
      Item item(next_value_++);
      const int value = item.value();
      const Status status = perform(step, item);
      if (item.value() == Item::kMovedFrom) pushed.push_back(value);
      EXPECT_TRUE(explains(step, status)) << "no reason to say " << status;
    }
    finished = true;
  }

  /// Whether it has finished, or is in a call that has every right to go on waiting.
  [[nodiscard]] bool may_rest() const {
    const Step* const step = current_;
    if (finished || step == nullptr) return finished;
    return step->verb < Verb::stop && !explains(*step, Status::timeout) &&
           !explains(*step, Status::stopped) && !explains(*step, Status::cancelled) &&
           !can_go_on(*step);
  }

  std::vector<int> pushed;
  std::vector<int> popped;
  std::atomic<bool> finished = false;

 private:
  [[nodiscard]] std::array<NumberedQueue, 3> queues_of(const Step& step) const {
    if (step.verb != Verb::select) return {{at(step.first), at(step.first), at(step.first)}};
    return {{at(step.first), at(step.second), at(step.third)}};
  }
  [[nodiscard]] NumberedQueue at(std::size_t number) const { return {queues_, number}; }

  [[nodiscard]] bool explains(const Step& step, Status status) const {
    const auto used = queues_of(step);
    switch (status) {
      case Status::timeout: return step.patience == Patience::briefly;
      case Status::stopped:
        return step.patience == Patience::until_stopped && stop_.stop_requested();
      case Status::closed: return std::ranges::all_of(used, &NumberedQueue::is_closed);
      case Status::cancelled: return std::ranges::any_of(used, &NumberedQueue::is_cancelled);
      default: return status == Status::ok;
    }
  }

  [[nodiscard]] bool can_go_on(const Step& step) const {
    const auto [first, second, third] = queues_of(step);
    const bool room = third.size() < third.capacity();
    if (step.verb == Verb::push || step.verb == Verb::async_push) return room;
    return first.size() != 0 || second.size() != 0 || explains(step, Status::closed) ||
           (step.verb == Verb::select && room && !third.is_closed());
  }

  Status perform(const Step& step, Item& item) {
    const Wait wait = step.patience == Patience::briefly         ? Wait(100us)
                      : step.patience == Patience::until_stopped ? Wait(stop_.get_token())
                                                                 : Wait();
    if (step.verb == Verb::select) {
      const auto [first, second, third] = queues_of(step);
      const auto keep = [this](Item taken) { popped.push_back(taken.value()); };
      return select(wait, on_pop(first, keep), on_pop(second, keep), on_push(third, item, kIgnore))
          .status();
    }
    return queues_.with(step.first, [&](auto& queue) {
      if (step.verb == Verb::pop) return note(queue.pop(wait));
      if (step.verb == Verb::push) return queue.push(std::move(item), wait);
      if (step.verb == Verb::stop) return stop_.request_stop(), Status::ok;
      if (step.verb == Verb::close) return queue.close(), Status::ok;
      if (step.verb == Verb::cancel) return queue.cancel(), Status::ok;

      Status status = Status::timeout;
      const Task task = call(queue, step.verb, item, wait.stop_token(), status);
      step.patience == Patience::briefly ? std::this_thread::sleep_for(20us) : loop_.finish(task);
      return status;
    });
  }

  Task call(auto& queue, Verb verb, Item& item, std::stop_token token, Status& status) {
    if (verb == Verb::async_pop) {
      status = note(co_await async_pop(queue, loop_, token));
    } else {
      status = co_await async_push(queue, std::move(item), loop_, token);
    }
  }

  Status note(const Result<Item>& result) {
    if (result) popped.push_back(result->value());
    return result.status();
  }

  Queues& queues_;
  std::stop_source stop_;
  int next_value_;
  Loop loop_;
  std::atomic<const Step*> current_ = nullptr;
};

/// It only looks, so it makes up for no lost wake-up. Looks are counted instead of time, so that a
/// process that is paused does not fail.
bool comes_to_rest(const std::deque<Actor>& actors) {
  for (int look = 0; look < 200'000; ++look) {
    std::this_thread::sleep_for(100us);
    if (std::ranges::all_of(actors, &Actor::may_rest)) return true;
  }
  return false;
}

void run(const Program& program) {
  Queues queues(program.capacity);
  std::stop_source stop;
  std::deque<Actor> actors;
  {
    std::latch start(std::ssize(program.actors));
    std::vector<std::jthread> threads;
    for (const Script& script : program.actors) {
      Actor& actor = actors.emplace_back(queues, stop, 100 * static_cast<int>(actors.size()));
      threads.emplace_back([&] {
        start.arrive_and_wait();
        actor.play(script);
      });
    }
    EXPECT_TRUE(comes_to_rest(actors)) << "a wake-up was lost";
    stop.request_stop();
    EXPECT_TRUE(comes_to_rest(actors)) << "a stop was missed";
    queues.for_each([](auto& queue) { queue.close(); });
    EXPECT_TRUE(comes_to_rest(actors)) << "a close was missed";
    queues.for_each([](auto& queue) { queue.cancel(); });
  }

  std::vector<int> pushed;
  std::vector<int> popped;
  for (const Actor& actor : actors) {
    pushed.insert(pushed.end(), actor.pushed.begin(), actor.pushed.end());
    popped.insert(popped.end(), actor.popped.begin(), actor.popped.end());
  }
  queues.for_each([&](auto& queue) {
    while (const auto left = queue.try_pop()) popped.push_back(left->value());
  });
  std::ranges::sort(popped);
  EXPECT_EQ(popped, pushed);
}

rc::Gen<Step> steps() {
  return rc::gen::exec([] {
    using enum Verb;
    const auto queue = between(0, Queues::kCount - 1);
    const Verb verb = *between(0, 15) == 15
                          ? *rc::gen::element(stop, close, cancel)
                          : *rc::gen::element(pop, push, select, async_pop, async_push);
    return Step{verb, static_cast<Patience>(*between(0, 2)), *queue, *queue, *queue};
  });
}

rc::Gen<Program> programs() {
  return rc::gen::exec([] {
    Program program{*between(1, 2), std::vector<Script>(*between(2, 6))};
    for (Script& script : program.actors) {
      script = *rc::gen::container<Script>(*between(1, 8), steps());
    }
    return program;
  });
}

// Not shrunk: a failure seldom repeats, and a lost wake-up takes long to be sure of.
RC_GTEST_PROP(MixedWaiters, LoseNoElementAndNoWakeUp, ()) {
  const Program program = *rc::gen::noShrink(programs());
  for (int schedule = 0; schedule < 3 && !testing::Test::HasFailure(); ++schedule) {
    run(program);
    EXPECT_EQ(Item::alive(), 0);
  }
  RC_ASSERT_FALSE(testing::Test::HasFailure());
}

}  // namespace
}  // namespace sluice::test::mixed
