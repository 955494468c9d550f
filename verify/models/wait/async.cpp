#include <optional>
#include <stop_token>

#include <sluice/async.hpp>

#include "coroutines.hpp"
#include "queues.hpp"

namespace sluice::verify {
namespace {

/// What a coroutine's call came to.
struct Answer {
  std::optional<Status> status;
  int value = 0;
};

Task pop_once(TrackedQueue& queue, EventLoop& loop, Answer& answer, std::stop_token token = {}) {
  const Result<Tracked> item = co_await async_pop(queue, loop, token);
  answer = {item.status(), value_or_zero(item)};
}

Task push_once(TrackedQueue& queue, EventLoop& loop, Answer& answer) {
  Tracked item(2);
  const Status status = co_await async_push(queue, std::move(item), loop);
  answer = {status, item.value()};  // NOLINT(bugprone-use-after-move): a refused value is untouched
}

void finish(EventLoop& loop, const Answer& answer) {
  loop.run_until([&] { return answer.status.has_value(); });
}

}  // namespace

SLUICE_MODEL(a_coroutine_takes_a_stream_on_any_of_its_executors_threads, .random = 4'000,
             .bound = 1, .reaches = {"[step]"}) {
  TrackedQueue queue(1);
  EventLoop loop;
  Answer answer;
  const auto consume = [&]() -> Task {
    platform::Plain<int> sum;
    for (;;) {
      const Result<Tracked> item = co_await async_pop(queue, loop);
      sum.write() += value_or_zero(item);
      if (item) continue;
      answer = {item.status(), sum.read()};
      co_return;
    }
  };
  std::optional<Task> task;
  concurrently({[&] { task.emplace(consume()), finish(loop, answer), wake(&loop); },
                [&] { finish(loop, answer); },
                [&] { put(queue, 1), put(queue, 2), queue.close(); }});
  SLUICE_EXPECT(answer.status == Status::closed && answer.value == 3);
}

SLUICE_MODEL(one_element_resumes_one_coroutine, .random = 500, .bound = 2) {
  TrackedQueue queue(1);
  EventLoop loop;
  Answer first;
  Answer second;
  const Task earlier = pop_once(queue, loop, first);
  const Task later = pop_once(queue, loop, second);
  concurrently({[&] { finish(loop, first); }, [&] { put(queue, 1); }});
  SLUICE_EXPECT(first.value == 1 && !later.done() && loop.posts == 1);
}

SLUICE_MODEL(a_stopped_coroutine_loses_no_element_and_no_wake_up, .random = 5'000, .bound = 1,
             .reaches = {"sleep", "stopped"}) {
  TrackedQueue queue(1);
  EventLoop loop;
  std::stop_source stop;
  const auto stoppable = [&] {
    Answer answer;
    const Task task = pop_once(queue, loop, answer, stop.get_token());
    finish(loop, answer);
    if (answer.status == Status::ok) return put(queue, answer.value);
    SLUICE_EXPECT(answer.status == Status::stopped), reached("stopped");
  };
  concurrently({stoppable, [&] { SLUICE_EXPECT(value_or_zero(queue.pop()) == 1); },
                [&] { put(queue, 1); }, [&] { platform::request_stop(stop); }});
}

SLUICE_MODEL(a_destroyed_coroutine_loses_no_element_and_no_wake_up, .random = 3'000, .bound = 2,
             .reaches = {"sleep"}) {
  TrackedQueue queue(1);
  EventLoop loop;
  Answer answer;
  Task task = pop_once(queue, loop, answer);
  concurrently({[&] { task.destroy(), loop.run_what_is_there(); },
                [&] { SLUICE_EXPECT(value_or_zero(queue.pop()) == 1); }, [&] { put(queue, 1); }});
  loop.run_what_is_there();
  SLUICE_EXPECT(!answer.status);
}

SLUICE_MODEL(a_coroutine_that_is_destroyed_while_it_yields_is_not_resumed, .random = 1) {
  EventLoop loop;
  int turns = 0;
  const auto spin = [&]() -> Task {
    for (; turns < 2; ++turns) co_await async_yield(loop);
  };
  spin().destroy();
  loop.run_what_is_there();
  SLUICE_EXPECT(turns == 0);
  const Task kept = spin();
  loop.run_what_is_there();
  SLUICE_EXPECT(turns == 2);
}

SLUICE_MODEL(a_suspended_push_outlasts_close_but_not_cancel_or_its_coroutine, .random = 4'000,
             .bound = 1, .reaches = {"sleep"}) {
  enum Fate : unsigned { finishes, is_cancelled, is_destroyed };
  const unsigned fate = choose(3);
  TrackedQueue queue(1);
  put(queue, 1);
  EventLoop loop;
  Answer answer;
  Task task = push_once(queue, loop, answer);
  int sum = 0;
  concurrently({[&] { fate == is_destroyed ? task.destroy() : finish(loop, answer); },
                [&] { fate == is_cancelled ? queue.cancel() : queue.close(); },
                [&] {
                  while (const int value = value_or_zero(queue.pop())) sum += value;
                }});
  if (fate == finishes) SLUICE_EXPECT(answer.status == Status::ok);
  if (answer.status == Status::cancelled) SLUICE_EXPECT(answer.value == 2);
  // A pop that came between the close and the destruction has finished the push.
  SLUICE_EXPECT(sum == (answer.status == Status::ok ? 3 : 1) || (fate == is_destroyed && sum == 3));
}

// Three elements, as the coroutine may keep one, and the wake-up for another.
SLUICE_MODEL(a_frozen_coroutine_or_push_stops_no_other_waiter, .random = 4'000,
             .reaches = {"sleep", "freeze"}) {
  TrackedQueue queue(4);
  EventLoop loop;
  Answer answer;
  std::optional<Task> task;
  const auto begin = [&] { task.emplace(pop_once(queue, loop, answer)); };
  const bool coroutine_freezes = one_in(2);
  if (!coroutine_freezes) begin();
  const auto victim = [&] { coroutine_freezes ? (begin(), finish(loop, answer)) : put(queue, 4); };
  with_one_frozen(victim, {[&] { SLUICE_EXPECT(queue.pop().has_value()); },
                           [&] { put(queue, 1), put(queue, 2), put(queue, 3); }});
  finish(loop, answer);
}

// The executor runs for a while or not at all. The push may have been woken before the close.
SLUICE_MODEL(a_stopped_executors_push_does_not_hold_up_a_close, .random = 4'000, .bound = 1,
             .reaches = {"sleep"}) {
  TrackedQueue queue(1);
  put(queue, 1);
  EventLoop loop;
  Answer answer;
  std::optional<Task> task;
  const bool runs = one_in(2);
  const auto begin = [&] {
    task.emplace(push_once(queue, loop, answer));
    if (runs) step(), loop.run_what_is_there();
  };
  int sum = 0;
  const auto consume = [&] {
    while (const int value = value_or_zero(queue.pop())) sum += value;
  };
  concurrently({begin, consume, [&] { queue.close(); }});
  finish(loop, answer);
  SLUICE_EXPECT(sum == (answer.status == Status::ok ? 3 : 1));
}

// As Asio does it: the first step is scheduled, and a cancellation is no more than stop().
SLUICE_MODEL(a_push_that_is_begun_later_is_ended_by_a_stop_or_a_close, .random = 3'000,
             .bound = 1) {
  using Push = detail::SuspendedPush<TrackedQueue, Tracked, true>;
  struct Posted final : detail::AsyncOperation<Push> {
    Posted(TrackedQueue& queue, EventLoop& executor)
        : AsyncOperation(Push(queue, Tracked(2))), loop(executor) {}

    void begin() {
      begin_later(detail::Wake::on_executor(0), [this] { schedule_step(); });
    }
    void schedule_step() noexcept override {
      loop([self = detail::IntrusivePtr(*this)] {
        if (!self->take_step()) return;
        self->answer.status = self->take_result();
        if (self->answer.status == Status::stopped) self->answer.value = self->reason.read();
      });
    }

    EventLoop& loop;
    Answer answer;
    platform::Plain<int> reason;
  };
  TrackedQueue queue(1);
  EventLoop loop;
  const bool stops = one_in(2);
  if (stops) put(queue, 1);
  const auto push = detail::IntrusivePtr<Posted>::make(queue, loop);
  const auto end = [&] {
    if (stops) return push->reason.write() = 7, push->stop();
    queue.close();
    while (queue.pop()) {
    }
  };
  concurrently({[&] { push->begin(); }, end, [&] { stops ? finish(loop, push->answer) : void(); }});
  finish(loop, push->answer);
  SLUICE_EXPECT(stops == (push->answer.value == 7));
}

}  // namespace sluice::verify
