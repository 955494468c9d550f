#pragma once

// The promises that every queue makes, whatever its order. `make(capacity)` returns an empty queue
// of Tracked that holds no elements back.

#include <chrono>
#include <exception>
#include <stop_token>

#include "model.hpp"
#include "models/queue/queue_calls.hpp"

namespace sluice::verify {

template <auto make>
struct QueueModels {
  using enum Status;
  static constexpr std::chrono::milliseconds kSoon{1};

  // Sleeping and waking. A lost wake-up is a deadlock.

  static void a_stream_through_one_slot_loses_nothing() {
    auto queue = make(1);
    Values got;
    const auto pop = [&] { SLUICE_EXPECT(keep(queue.pop(), got) == ok); };
    concurrently({[&] { push(queue, 1); }, [&] { push(queue, 2); }, pop, pop});
    SLUICE_EXPECT(sorted(got) == Values{1, 2});
  }

  static void a_batch_wakes_a_consumer_for_each_element() {
    auto queue = make(3);
    const auto pop = [&] { SLUICE_EXPECT(queue.pop().has_value()); };
    concurrently({pop, pop, [&] { SLUICE_EXPECT(push_many(queue, {1, 2}).count == 2); }});
  }

  static void a_batch_pop_wakes_a_producer_for_each_slot() {
    auto queue = make(2);
    fill(queue, {1, 2});
    Values got;
    concurrently({[&] { push(queue, 3); }, [&] { push(queue, 4); },
                  [&] { SLUICE_EXPECT(queue.pop_exactly(Collect{&got}, 2).count == 2); }});
    SLUICE_EXPECT(queue.size() == 2);
  }

  static void a_pop_that_gives_up_swallows_no_wake_up() {
    auto queue = make(1);
    std::stop_source stop;
    const bool timed = one_in(2);
    concurrently({
        [&] {
          const auto result = queue.pop(timed ? Wait(kSoon) : Wait(stop.get_token()));
          if (result) return queue.close();
          SLUICE_EXPECT(result.status() == (timed ? timeout : stopped));
          reached(timed ? "timeout" : "stopped");
        },
        [&] { SLUICE_EXPECT(queue.pop().has_value() || queue.is_closed()); },
        [&] {
          push(queue, 1);
          stop.request_stop();
        },
    });
    SLUICE_EXPECT(queue.size() == 0);
  }

  static void a_push_that_times_out_keeps_its_value_and_no_wake_up() {
    auto queue = make(1);
    fill(queue, {1});
    Values got;
    concurrently({
        [&] { push(queue, 2, kSoon) == ok ? void(keep(queue.pop(), got)) : reached("timeout"); },
        [&] { SLUICE_EXPECT(push(queue, 3) == ok); },
        [&] { keep(queue.pop(), got); },
    });
    SLUICE_EXPECT(queue.size() == 1);
  }

  static void a_stop_token_releases_only_its_own_waiter() {
    auto queue = make(1);
    std::stop_source stop;
    concurrently({
        [&] {
          SLUICE_EXPECT(queue.pop(stop.get_token()).status() == stopped);
          push(queue, 1);
        },
        [&] { SLUICE_EXPECT(queue.pop().has_value()); },
        [&] { stop.request_stop(); },
    });
  }

  static void pop_exactly_takes_all_or_nothing_and_holds_up_nobody() {
    auto queue = make(2);
    Values batch;
    concurrently({
        [&] {
          const Transferred taken = queue.pop_exactly(Collect{&batch}, 2);
          SLUICE_EXPECT(taken == Transferred{2, ok} || taken == Transferred{0, closed});
          reached(taken.count == 2 ? "all" : "nothing");
          queue.close();
        },
        [&] {
          const bool got_one = queue.pop().has_value();
          SLUICE_EXPECT(got_one || queue.is_closed());
          queue.close();
        },
        [&] {
          push(queue, 1);
          if (one_in(2)) push(queue, 2);
        },
    });
  }

  // Closing.

  static void a_push_before_close_is_delivered_before_the_end() {
    auto queue = make(1);
    Values got;
    concurrently({
        [&] {
          push(queue, 1);
          queue.close();
        },
        [&] { SLUICE_EXPECT(drain(queue, got) == closed); },
    });
    SLUICE_EXPECT(got == Values{1});
  }

  static void a_push_racing_close_is_delivered_or_refused() {
    auto queue = make(1);
    Values got;
    Status pushed{};
    concurrently({[&] { pushed = try_push(queue, 1); }, [&] { queue.close(); },
                  [&] { SLUICE_EXPECT(drain(queue, got) == closed); }});
    SLUICE_EXPECT(pushed == ok ? got == Values{1} : pushed == closed && got.empty());
  }

  static void a_waiting_push_outlasts_close_and_a_new_one_does_not() {
    auto queue = make(1);
    fill(queue, {1});
    Values got;
    concurrently({
        [&] { SLUICE_EXPECT(push(queue, 2) == ok); },
        [&] {
          SLUICE_EXPECT(await_quiet());
          queue.close();
          SLUICE_EXPECT(push(queue, 3) == closed);
          SLUICE_EXPECT(drain(queue, got) == closed);
        },
    });
    SLUICE_EXPECT(got == Values{1, 2});
  }

  static void close_never_cuts_a_batch_short() {
    auto queue = make(1);
    Values got;
    Transferred pushed;
    concurrently({[&] { pushed = push_many(queue, {1, 2}); }, [&] { queue.close(); },
                  [&] { SLUICE_EXPECT(drain(queue, got) == closed); }});
    SLUICE_EXPECT(pushed == Transferred{2, ok} || pushed == Transferred{0, closed});
    SLUICE_EXPECT(got.size() == pushed.count);
  }

  static void close_releases_every_kind_of_waiting_pop() {
    auto queue = make(2);
    Values none;
    concurrently({
        [&] { SLUICE_EXPECT(queue.pop().status() == closed); },
        [&] { SLUICE_EXPECT(queue.pop_up_to(Collect{&none}, 2) == Transferred{0, closed}); },
        [&] { SLUICE_EXPECT(queue.pop_exactly(Collect{&none}, 2) == Transferred{0, closed}); },
        [&] { queue.close(); },
    });
  }

  static void cancel_refuses_a_waiting_push_and_shows_its_cause() {
    auto queue = make(1);
    fill(queue, {1});
    const std::exception_ptr cause = std::make_exception_ptr(7);
    concurrently({
        [&] { SLUICE_EXPECT(push(queue, 2) == cancelled && queue.cause() == cause); },
        [&] { queue.cancel(cause); },
    });
    Values got;
    SLUICE_EXPECT(drain(queue, got) == cancelled && got == Values{1});
  }

  static void racing_close_and_cancel_end_the_queue_one_way() {
    auto queue = make(1);
    const std::exception_ptr cause = std::make_exception_ptr(7);
    Status seen{};
    concurrently({
        [&] { queue.close(); },
        [&] { queue.cancel(cause); },
        [&] {
          seen = queue.pop().status();
          SLUICE_EXPECT(queue.cause() == (seen == cancelled ? cause : nullptr));
        },
    });
    SLUICE_EXPECT(queue.try_pop().status() == seen);
    reached(seen == closed ? "closed" : "cancelled");
  }

  static void a_batch_refused_after_cancel_never_says_closed() {
    auto queue = make(1);
    fill(queue, {1});
    Cue has_cancelled;
    concurrently({
        [&] { SLUICE_EXPECT(push(queue, 2) == cancelled); },
        [&] {
          SLUICE_EXPECT(await_quiet());
          queue.close();
          queue.cancel();
          has_cancelled.give();
        },
        [&] {
          has_cancelled.await();
          SLUICE_EXPECT(push_many(queue, {3}) == Transferred{0, cancelled});
        },
    });
  }

  static void a_closing_queue_shows_every_thread_how_far_it_is() {
    auto queue = make(2);
    const auto waiting = queue.begin_push();
    SLUICE_EXPECT(try_push(queue, 1) == ok && queue.try_pop());
    Cue has_closed;
    Cue was_refused;
    Cue has_cancelled;
    concurrently({
        [&] {
          queue.close();
          has_closed.give();
          was_refused.await();
          queue.cancel();
          has_cancelled.give();
        },
        [&] {
          has_closed.await();
          SLUICE_EXPECT(try_push(queue, 2) == closed);
          auto late = queue.begin_push();
          was_refused.give();
          has_cancelled.await();
          SLUICE_EXPECT(try_push(late, 3) == cancelled);
        },
    });
  }

  static void a_close_that_has_returned_is_seen_while_a_push_is_pending() {
    auto queue = make(1);
    const auto pending = queue.begin_push();
    Cue has_closed;
    concurrently({
        [&] {
          queue.close();
          has_closed.give();
        },
        [&] {
          has_closed.await();
          const unsigned call = choose(3);
          if (call == 0) SLUICE_EXPECT(queue.is_closed());
          if (call == 1) SLUICE_EXPECT(try_push(queue, 1) == closed);
          if (call == 2) SLUICE_EXPECT(try_push_many(queue, {1}).status == closed);
        },
    });
  }

  // Handles.

  static void a_reservation_racing_close_is_delivered_or_refused() {
    auto queue = make(2);
    Values pushed;
    Values got;
    concurrently({
        [&] {
          for (int value = 1; value <= 2; ++value) {
            auto cell = queue.try_reserve();
            if (!cell) return SLUICE_EXPECT(cell.status() == closed), reached("refused");
            if (one_in(3)) continue;
            SLUICE_EXPECT(commit(std::move(cell), pushed.emplace_back(value)) == ok);
            reached("delivered");
          }
        },
        [&] {
          queue.close();
          SLUICE_EXPECT(drain(queue, got) == closed);
        },
    });
    SLUICE_EXPECT(sorted(got) == pushed);
  }

  static void a_push_that_finds_every_cell_borrowed_is_woken_by_a_return() {
    auto queue = make(1);
    std::vector<decltype(queue.borrow())> held;
    while (try_push(queue, 1) == ok) held.push_back(queue.borrow());
    concurrently({[&] { SLUICE_EXPECT(push(queue, 2) == ok); }, [&] { held.pop_back(); }});
  }

  static void a_returned_cell_is_there_for_every_thread() {
    auto queue = make(1);
    std::vector<decltype(queue.borrow())> held;
    while (try_push(queue, 1) == ok) held.push_back(queue.borrow());
    Cue has_returned;
    concurrently({[&] {
                    held.pop_back();
                    has_returned.give();
                  },
                  [&] {
                    has_returned.await();
                    SLUICE_EXPECT(try_push(queue, 2) == ok);
                  }});
  }

  static void a_woken_reservation_leaves_the_room_to_a_waiting_push() {
    auto queue = make(1);
    fill(queue, {1});
    concurrently({[&] { static_cast<void>(queue.reserve()); },
                  [&] { SLUICE_EXPECT(push(queue, 2) == ok && queue.pop()); },
                  [&] { SLUICE_EXPECT(queue.pop().has_value()); }});
  }

  static void handles_that_are_kept_stop_nobody() {
    auto queue = make(3);
    fill(queue, {-2, 0});
    const auto item = queue.borrow();
    const int borrowed = item->value();
    Values got;
    const auto go_round = [&] { go_round_despite(queue, got, [&] { keep(queue.borrow(), got); }); };
    if constexpr (requires { queue.reserve(); }) {
      const auto cell = queue.reserve();
      go_round();
    } else {
      go_round();
    }
    SLUICE_EXPECT(item->value() == borrowed && got.size() == kRounds + 1);
  }

  static void clear_leaves_nothing_that_was_there_before() {
    auto queue = make(4);
    fill(queue, {1, 2});
    std::size_t dropped = 0;
    concurrently({[&] { dropped = queue.clear(); }, [&] { fill(queue, {3, 4}); }});
    Values left;
    take_the_rest(queue, left);
    SLUICE_EXPECT(dropped + left.size() == 4 && (left.empty() || sorted(left).front() > 2));
  }

  static void clear_wakes_a_producer() {
    auto queue = make(1);
    fill(queue, {1});
    concurrently({[&] { SLUICE_EXPECT(push(queue, 2) == ok); }, [&] { queue.clear(); }});
  }

  // Honest answers.

  static void size_is_one_that_the_queue_had() {
    auto queue = make(3);
    fill(queue, {1});
    Cue has_popped;
    concurrently({
        [&] {
          SLUICE_EXPECT(queue.try_pop().has_value());
          has_popped.give();
        },
        [&] {
          has_popped.await();
          fill(queue, {2});
        },
        [&] { SLUICE_EXPECT(queue.size() <= 1); },
    });
  }

  static void a_queue_that_is_never_empty_never_says_so() {
    auto queue = make(3);
    fill(queue, {1, 2});
    concurrently({
        [&] { SLUICE_EXPECT(queue.try_pop().has_value()); },
        [&] { SLUICE_EXPECT(try_push(queue, 3) == ok && queue.try_pop().has_value()); },
    });
  }

  // Progress.

  static void a_frozen_push_hides_no_later_element() {
    auto queue = make(2);
    with_one_frozen([&] { try_push(queue, 1); },
                    {[&] { SLUICE_EXPECT(try_push(queue, 7) == ok && queue.try_pop()); }});
  }

  static void a_frozen_push_leaves_no_consumer_asleep() {
    auto queue = make(2);
    with_one_frozen([&] { try_push(queue, 1); },
                    {[&] { push(queue, 7); }, [&] { SLUICE_EXPECT(queue.pop().has_value()); }});
  }

  static void a_frozen_push_or_pop_stops_nobody() {
    auto queue = make(2);
    Values got;
    const bool victim_pushes = one_in(2);
    if (!victim_pushes) fill(queue, {0});
    go_round_despite(queue, got, [&] {
      while ((victim_pushes ? try_push(queue, 0) : keep(queue.try_pop(), got)) != ok) {
        platform::yield();
      }
    });
    SLUICE_EXPECT(got.size() == kRounds + 1);
  }

  static void a_frozen_batch_stops_nobody() {
    auto queue = make(3);
    Values got;
    const bool victim_pushes = one_in(2);
    if (!victim_pushes) fill(queue, {-3, -2});
    go_round_despite(queue, got, [&] {
      const Transferred moved =
          victim_pushes ? push_many(queue, {-3, -2}) : queue.try_pop_many(Collect{&got}, 2);
      SLUICE_EXPECT(moved.status == ok);
    });
    SLUICE_EXPECT(got.size() == kRounds + 2);
  }

  static void a_frozen_thread_does_not_delay_the_end() {
    auto queue = make(2);
    fill(queue, {1});
    Values got;
    std::size_t pushed = 1;
    const unsigned victim = choose(4);
    with_one_frozen(
        [&] {
          if (victim == 0) queue.close();
          if (victim == 1) queue.cancel();
          if (victim == 2 && try_push(queue, 2) == ok) ++pushed;
          if (victim == 3) keep(queue.try_pop(), got);
        },
        {[&] {
          one_in(2) ? queue.close() : queue.cancel();
          SLUICE_EXPECT(queue.is_closed() && try_push(queue, 3) != ok);
          drain(queue, got);
        }});
    SLUICE_EXPECT(got.size() == pushed);
  }

 private:
  /// More than two laps of any queue here.
  static constexpr int kRounds = 11;

  /// Pushes and pops kRounds elements while `victim` is frozen; then gathers what is left.
  static void go_round_despite(auto& queue, Values& got, std::function<void()> victim) {
    with_one_frozen(std::move(victim), {[&] {
                      for (int value = 1; value <= kRounds; ++value) {
                        while (try_push(queue, value) != ok) platform::yield();
                        while (keep(queue.try_pop(), got) != ok) platform::yield();
                      }
                    }});
    take_the_rest(queue, got);
    std::ranges::sort(got);
    SLUICE_EXPECT(std::ranges::adjacent_find(got) == got.end());
  }
};

/// What a queue cannot be asked to show: `full`, or two threads on one side.
enum class Lacks { nothing, a_bound, sharing };

/// `slack` lowers every bound, for a queue whose calls take more steps or make choices.
template <auto make, Lacks kLacks = Lacks::nothing>
bool add_queue_models(unsigned slack = 0, std::uint64_t random = Options().random,
                      Where at = Where::current()) {
  const auto add = [&](const char* promise, void (*body)(), unsigned bound,
                       std::vector<std::string> reaches) {
    add_model(
        promise, body,
        {.random = random, .bound = bound - std::min(bound, slack), .reaches = std::move(reaches)},
        at);
  };
#define SLUICE_ADD(promise, bound, ...) \
  add(#promise, QueueModels<make>::promise, bound, __VA_ARGS__)
  SLUICE_ADD(a_push_before_close_is_delivered_before_the_end, 3, {"sleep"});
  SLUICE_ADD(a_push_racing_close_is_delivered_or_refused, 2, {});
  SLUICE_ADD(close_never_cuts_a_batch_short, 2, {"sleep"});
  SLUICE_ADD(racing_close_and_cancel_end_the_queue_one_way, 2, {"closed", "cancelled"});
  SLUICE_ADD(a_closing_queue_shows_every_thread_how_far_it_is, 2, {});
  SLUICE_ADD(a_close_that_has_returned_is_seen_while_a_push_is_pending, 2, {});
  SLUICE_ADD(clear_leaves_nothing_that_was_there_before, 2, {});
  if constexpr (kLacks != Lacks::a_bound) {
    SLUICE_ADD(clear_wakes_a_producer, 3, {"sleep"});
    SLUICE_ADD(a_reservation_racing_close_is_delivered_or_refused, 3, {"delivered", "refused"});
    SLUICE_ADD(a_push_that_finds_every_cell_borrowed_is_woken_by_a_return, 3, {"sleep"});
    SLUICE_ADD(cancel_refuses_a_waiting_push_and_shows_its_cause, 3, {"sleep"});
  }
  if constexpr (kLacks != Lacks::sharing) {
    SLUICE_ADD(a_stream_through_one_slot_loses_nothing, 1, {"sleep"});
    SLUICE_ADD(a_batch_wakes_a_consumer_for_each_element, 2, {"sleep"});
    SLUICE_ADD(a_pop_that_gives_up_swallows_no_wake_up, 2, {"timeout", "stopped"});
    SLUICE_ADD(a_stop_token_releases_only_its_own_waiter, 2, {"sleep"});
    SLUICE_ADD(pop_exactly_takes_all_or_nothing_and_holds_up_nobody, 2, {"all", "nothing"});
    SLUICE_ADD(close_releases_every_kind_of_waiting_pop, 1, {"sleep"});
    SLUICE_ADD(size_is_one_that_the_queue_had, 2, {});
    SLUICE_ADD(a_queue_that_is_never_empty_never_says_so, 4, {});
    SLUICE_ADD(a_frozen_push_hides_no_later_element, 3, {"freeze"});
    SLUICE_ADD(a_frozen_push_leaves_no_consumer_asleep, 2, {"freeze", "sleep"});
    SLUICE_ADD(a_frozen_push_or_pop_stops_nobody, 1, {"freeze"});
    SLUICE_ADD(handles_that_are_kept_stop_nobody, 1, {"freeze"});
    SLUICE_ADD(a_frozen_batch_stops_nobody, 1, {"freeze"});
    SLUICE_ADD(a_frozen_thread_does_not_delay_the_end, 2, {"freeze"});
  }
  if constexpr (kLacks == Lacks::nothing) {
    SLUICE_ADD(a_returned_cell_is_there_for_every_thread, 3, {});
    SLUICE_ADD(a_woken_reservation_leaves_the_room_to_a_waiting_push, 1, {"sleep"});
    SLUICE_ADD(a_batch_pop_wakes_a_producer_for_each_slot, 2, {"sleep"});
    SLUICE_ADD(a_push_that_times_out_keeps_its_value_and_no_wake_up, 2, {"timeout"});
    SLUICE_ADD(a_waiting_push_outlasts_close_and_a_new_one_does_not, 2, {});
    SLUICE_ADD(a_batch_refused_after_cancel_never_says_closed, 1, {});
  }
#undef SLUICE_ADD
  return true;
}

}  // namespace sluice::verify
