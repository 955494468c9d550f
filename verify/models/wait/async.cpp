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
  SLUICE_EXPECT(sum == (answer.status == Status::ok ? 3 : 1));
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

// As Asio's cancellation does it, and with less than a stop token promises: a relaxed flag.
SLUICE_MODEL(a_step_sees_why_it_was_woken, .random = 3'000, .bound = 2) {
  using Pop = detail::PopOperation<TrackedQueue>;
  struct Cancellable final : detail::Resumption<Pop> {
    Cancellable(TrackedQueue& queue, EventLoop& executor)
        : Resumption(Pop(queue)), loop(executor) {}

    void advance() {
      if (step([&] { return cancelled.load(std::memory_order_relaxed); })) {
        answer.status = conclude().status();
      }
    }
    void schedule_step() noexcept override {
      loop([self = detail::Held(*this)] { self->advance(); });
    }

    EventLoop& loop;
    Answer answer;
    platform::Atomic<bool> cancelled{false};
  };
  TrackedQueue queue(1);
  EventLoop loop;
  const auto pop = detail::Held<Cancellable>::make(queue, loop);
  concurrently({[&] { pop->advance(), wake(&loop); }, [&] { finish(loop, pop->answer); },
                [&] { pop->cancelled.store(true, std::memory_order_relaxed), pop->wake(); }});
  SLUICE_EXPECT(pop->answer.status == Status::stopped);
}

}  // namespace sluice::verify
