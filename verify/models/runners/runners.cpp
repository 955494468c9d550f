// Coordinator and QueueRunner, with the threads that they really start and join.

#include <exception>
#include <optional>
#include <stdexcept>
#include <system_error>

#include <sluice/fifo_queue.hpp>
#include <sluice/runner_collection.hpp>

#include "model.hpp"

namespace sluice::verify {
namespace {

using detail::exception_from;
using Queue = FifoQueue<Tracked>;

std::exception_ptr an_error() { return std::make_exception_ptr(7); }

std::exception_ptr outcome_of_join(Coordinator& coordinator, const Wait& grace = {}) {
  return exception_from([&] { coordinator.join(grace); });
}

/// Without the thread that watches for a forgotten start.
RunnerOptions unwatched() { return {.start_within = std::nullopt}; }

auto push_once(Queue& queue, int value) {
  return [&queue, value] {
    static_cast<void>(queue.push(Tracked(value)));
    return false;
  };
}

auto push_forever(Queue& queue) {
  return [&queue] { return queue.push(Tracked(0)); };
}

/// A runner that is told of its readers, as an input stage's is.
struct Stage : QueueRunner<Queue> {
  using QueueRunner::QueueRunner;

  Result<Tracked> pop() {
    runner().note_consumer(detail::PopKind::call);
    return queue().pop();
  }
};

/// The sum of what is popped, and the status that ended it.
std::pair<int, Status> drain(Queue& queue) {
  for (int sum = 0;;) {
    const Result<Tracked> item = queue.pop();
    if (!item) return {sum, item.status()};
    sum += item->value();
  }
}

}  // namespace

// Coordinator.

SLUICE_MODEL(should_stop_is_one_step, .random = 200, .bound = 2, .reaches = {"yes", "no"}) {
  Coordinator coordinator;
  concurrently({
      [&] { coordinator.request_stop(an_error()); },
      [&] {
        const auto before = steps_taken();
        const bool stop = coordinator.should_stop();
        SLUICE_EXPECT(steps_taken() - before == 1);
        reached(stop ? "yes" : "no");
      },
  });
  SLUICE_EXPECT(coordinator.requested_exception() != nullptr);
}

SLUICE_MODEL(whoever_sees_a_stop_sees_its_error, .random = 2'000, .bound = 2, .reaches = {"seen"}) {
  const std::exception_ptr error = an_error();
  Coordinator coordinator;
  concurrently({
      [&] { coordinator.request_stop(error); },
      [&] {
        if (coordinator.should_stop()) coordinator.request_stop();  // Must not hide the error.
      },
      [&] {
        if (!coordinator.should_stop()) return;
        SLUICE_EXPECT(coordinator.requested_exception() == error);
        reached("seen");
      },
  });
  SLUICE_EXPECT(coordinator.requested_exception() == error);
}

SLUICE_MODEL(a_stop_wakes_every_waiter_and_join_has_the_error, .random = 2'000, .bound = 2,
             .reaches = {"sleep"}) {
  const std::exception_ptr error = an_error();
  Coordinator coordinator;
  coordinator.spawn("waits", [&] { SLUICE_EXPECT(coordinator.wait_for_stop()); });
  coordinator.spawn("throws", [&] { std::rethrow_exception(error); });
  if (one_in(2)) coordinator.request_stop();
  SLUICE_EXPECT(outcome_of_join(coordinator) == error);
}

SLUICE_MODEL(an_outsiders_error_is_thrown_exactly_once, .random = 2'000, .bound = 2,
             .reaches = {"by join", "thrown back"}) {
  const std::exception_ptr error = an_error();
  Coordinator coordinator;
  std::exception_ptr thrown_back;
  platform::Thread outsider(
      [&] { thrown_back = exception_from([&] { coordinator.request_stop(error); }); });
  const std::exception_ptr by_join = outcome_of_join(coordinator);
  outsider.join();
  SLUICE_EXPECT(by_join != thrown_back);
  reached(by_join ? "by join" : "thrown back");
}

SLUICE_MODEL(join_covers_registered_and_late_threads, .random = 2'000, .bound = 2) {
  platform::Plain<int> written;
  Coordinator coordinator;
  coordinator.register_thread(
      platform::Thread([&] { coordinator.spawn("late", [&] { written.write() = 1; }); }));
  SLUICE_EXPECT(!outcome_of_join(coordinator, std::chrono::seconds(0)));
  SLUICE_EXPECT(written.read() == 1);
}

SLUICE_MODEL(a_straggler_is_reported_and_still_joined, .random = 1'000, .bound = 2,
             .reaches = {"late", "in time"}) {
  platform::Plain<int> written;
  {
    Coordinator coordinator;
    coordinator.spawn("slow", [&] { written.write() = 1; });
    coordinator.request_stop();
    const bool late = outcome_of_join(coordinator, std::chrono::seconds(1)) != nullptr;
    if (!late) SLUICE_EXPECT(written.read() == 1);
    SLUICE_EXPECT(idle_timeouts() == 0);
    reached(late ? "late" : "in time");
  }
  SLUICE_EXPECT(written.read() == 1);
}

// QueueRunner.

SLUICE_MODEL(the_last_producer_of_all_runners_closes, .random = 10'000, .bound = 1) {
  Queue queue(1);
  Coordinator coordinator;
  QueueRunner first(queue, push_once(queue, 1), unwatched());
  QueueRunner second(queue, {push_once(queue, 2), push_once(queue, 4)}, unwatched());
  first.start(coordinator);
  if (one_in(2)) first.join();
  second.start(coordinator);
  SLUICE_EXPECT(drain(queue) == std::pair(7, Status::closed));
  SLUICE_EXPECT(!outcome_of_join(coordinator) && !coordinator.should_stop());
}

SLUICE_MODEL(an_error_reaches_every_stage_as_its_cause, .random = 10'000, .bound = 1) {
  const std::exception_ptr error = an_error();
  Queue in(1);
  Queue out(1);
  Coordinator coordinator;
  QueueRunner source(in, [&] { std::rethrow_exception(error); }, unwatched());
  // It takes a cancelled input for a finished one, as a careless operation would.
  QueueRunner relay(out, [&] { return in.pop().has_value(); }, unwatched());
  if (one_in(2)) relay.start(coordinator);  // The order decides which queue is cancelled first.
  source.start(coordinator);
  relay.start(coordinator);
  SLUICE_EXPECT(out.pop().status() == Status::cancelled && out.cause() == error);
  SLUICE_EXPECT(outcome_of_join(coordinator) == error && in.cause() == error);
}

SLUICE_MODEL(a_stop_racing_the_end_never_passes_off_a_part_as_the_whole, .random = 10'000,
             .reaches = {"finished", "cut short"}) {
  Queue queue(1);
  Coordinator coordinator;
  QueueRunner runner(queue, {push_once(queue, 1), push_once(queue, 2)}, unwatched());
  coordinator.spawn("stops", [&] {
    for (unsigned delay = choose(40); delay != 0; --delay) platform::yield();
    coordinator.request_stop();
  });
  runner.start(coordinator);
  const auto [sum, status] = drain(queue);
  SLUICE_EXPECT(status == Status::cancelled || sum == 3);
  SLUICE_EXPECT(!outcome_of_join(coordinator));
  reached(status == Status::closed ? "finished" : "cut short");
}

SLUICE_MODEL(a_runner_and_its_coordinator_may_go_in_either_order, .random = 10'000, .bound = 1) {
  Queue queue(1);
  auto coordinator = std::make_unique<Coordinator>();
  auto runner = std::make_unique<QueueRunner<Queue>>(queue, push_forever(queue), unwatched());
  runner->start(*coordinator);
  concurrently({[&] { coordinator.reset(); }, [&] { runner.reset(); }});
  SLUICE_EXPECT(queue.is_cancelled());
}

SLUICE_MODEL(destroying_a_queues_runners_leaves_the_coordinator_running, .random = 10'000,
             .bound = 1) {
  Coordinator coordinator;
  {
    Queue queue(1);
    QueueRunner first(queue, push_forever(queue), unwatched());
    QueueRunner second(queue, push_forever(queue), unwatched());
    first.start(coordinator);
    second.start(coordinator);
  }
  SLUICE_EXPECT(!coordinator.should_stop());
}

SLUICE_MODEL(a_join_stops_the_stages_that_nobody_is_left_to_read, .random = 3'000) {
  Queue in(1);
  Queue out(1);
  Coordinator coordinator;
  Stage source(in, push_forever(in), unwatched());
  // It pushes first, so the source may learn of its reader after the last other thread has ended.
  const auto relay_one = [&] {
    const Status pushed = out.push(Tracked(0));
    return pushed == Status::ok ? source.pop().status() : pushed;
  };
  Stage relay(out, relay_one, unwatched());
  source.start(coordinator);
  relay.start(coordinator);
  coordinator.spawn("reads one", [&] { SLUICE_EXPECT(relay.pop().has_value()); });
  SLUICE_EXPECT(!outcome_of_join(coordinator) && !coordinator.should_stop());
  SLUICE_EXPECT(in.is_cancelled() && out.is_cancelled());
}

SLUICE_MODEL(a_join_leaves_a_finished_stage_its_clean_end, .random = 3'000) {
  Queue queue(1);
  Coordinator coordinator;
  Stage stage(queue, push_once(queue, 1), unwatched());
  stage.start(coordinator);
  coordinator.spawn("drains", [&] {
    while (stage.pop()) continue;
  });
  SLUICE_EXPECT(!outcome_of_join(coordinator) && !queue.is_cancelled());
}

SLUICE_MODEL(two_starts_run_it_once, .random = 10'000, .bound = 1) {
  Queue queue(2);
  Coordinator coordinator;
  QueueRunner runner(queue, push_once(queue, 1), unwatched());
  const auto start = [&] { runner.start(coordinator); };
  concurrently({start, start});
  SLUICE_EXPECT(drain(queue) == std::pair(1, Status::closed));
}

SLUICE_MODEL(a_thread_that_cannot_start_stops_and_joins_the_rest, .random = 10'000, .bound = 1) {
  Queue in(1);
  Queue out(1);
  Collections collections;
  Coordinator coordinator;
  platform::Plain<int> calls;
  QueueRunner relay(out, [&] { return ++calls.write(), in.pop().status(); }, unwatched());
  QueueRunner source(in, {push_once(in, 1), push_once(in, 2)}, unwatched());
  add_queue_runner(collections, relay);
  add_queue_runner(collections, source);

  platform::Thread::fail_start_after(choose(3));
  const std::exception_ptr error =
      exception_from([&] { start_queue_runners(collections, coordinator); });
  SLUICE_EXPECT(ExceptionTypes::of<std::system_error>().match(error));
  SLUICE_EXPECT(calls.read() <= 2);  // A race, unless the relay has been joined.
  SLUICE_EXPECT(in.cause() == error && out.cause() == error);
  SLUICE_EXPECT(outcome_of_join(coordinator) == error);
}

SLUICE_MODEL(a_late_start_either_runs_or_reports_that_it_was_missed, .random = 10'000,
             .reaches = {"ran", "missed"}) {
  Queue queue(1);
  QueueRunner runner(queue, push_once(queue, 1), {.start_within = std::chrono::milliseconds(1)});
  std::pair<int, Status> got;
  std::exception_ptr refusal;
  concurrently({[&] { got = drain(queue); },
                [&] {
                  for (unsigned delay = choose(60); delay != 0; --delay) platform::yield();
                  refusal = exception_from([&] { runner.start(); });
                }});
  SLUICE_EXPECT(got == (refusal ? std::pair(0, Status::cancelled) : std::pair(1, Status::closed)));
  SLUICE_EXPECT(queue.cause() == refusal);
  reached(refusal ? "missed" : "ran");
}

SLUICE_MODEL(a_forgotten_start_is_reported_while_other_watches_come_and_go, .random = 3'000) {
  using std::chrono::milliseconds;
  Queue forgotten(1);
  Queue unused(1);
  const milliseconds other_period(one_in(2) ? 1 : 3);
  platform::Thread other([&] {
    const QueueRunner passing(unused, push_once(unused, 1), {.start_within = other_period});
  });
  const QueueRunner runner(forgotten, push_once(forgotten, 1), {.start_within = milliseconds(2)});
  SLUICE_EXPECT(forgotten.pop().status() == Status::cancelled && forgotten.cause());
  other.join();
}

}  // namespace sluice::verify
