// A lost wake-up leaves a thread asleep for ever, so these models fail as deadlocks.

#include <chrono>
#include <cstddef>
#include <stop_token>
#include <vector>

#include <sluice/detail/wait/waiter.hpp>

#include "model.hpp"

namespace sluice::verify {
namespace {

using detail::Event;
using detail::Seat;
using enum std::memory_order;
using namespace std::chrono_literals;

/// The smallest client of an event.
class Semaphore {
 public:
  explicit Semaphore(Event::Fencing fencing = Event::Fencing::by_each_side)
      : event(fencing), light_(fencing == Event::Fencing::by_the_waiter) {}

  void post(int count = 1) {
    permits_.fetch_add(count, light_ ? release : seq_cst);
    const auto waiters = static_cast<std::size_t>(count);
    light_ ? event.notify_lightly(waiters) : event.notify(waiters);
  }

  bool take(int count = 1, const Wait& wait = {}) {
    const auto wake = count == 1 ? Event::Wake::in_turn : Event::Wake::always;
    return detail::Waiter(wait, wake).await(event, [&] { return try_take(count); }) == Status::ok;
  }

  Event event;

 private:
  bool try_take(int count) {
    const std::memory_order order = light_ ? acquire : seq_cst;
    for (int have = permits_.load(order); have >= count;) {
      if (permits_.compare_exchange_strong(have, have - count, order)) return true;
    }
    return false;
  }

  platform::Atomic<int> permits_{0};
  bool light_;
};

/// Waiters that only count their wake-ups, and keep their seats until they are destroyed.
class Bystanders final : detail::Waker {
 public:
  static constexpr std::size_t kNearSeats = 2;
  static constexpr std::size_t kAllSeats = 12;

  Bystanders(Event& event, std::size_t count) : event_(event), seats_(count) {
    for (Seat*& seat : seats_) seat = event.enlist(*this);
  }
  ~Bystanders() {
    for (Seat* seat : seats_) static_cast<void>(event_.leave(seat));
    SLUICE_EXPECT(!event_.has_waiters());
  }

  int wakes = 0;

 private:
  bool wake() noexcept override { return ++wakes, true; }
  void hold() noexcept override {}
  void release() noexcept override {}

  Event& event_;
  std::vector<Seat*> seats_;
};

}  // namespace

SLUICE_MODEL(a_waiter_sees_the_write_or_is_woken, .random = 2'000, .bound = 4,
             .reaches = {"sleep"}) {
  Semaphore semaphore;
  concurrently({[&] { semaphore.take(); }, [&] { semaphore.post(); }});
}

SLUICE_MODEL(each_notification_wakes_another_waiter, .random = 20'000, .bound = 2,
             .reaches = {"sleep", "wake"}) {
  Semaphore semaphore;
  const auto take = [&] { semaphore.take(); };
  const auto post = [&] { semaphore.post(); };
  concurrently({take, take, post, post});
}

SLUICE_MODEL(one_notifier_strands_no_late_arrival, .random = 20'000, .bound = 3,
             .reaches = {"sleep", "wake"}) {
  Semaphore semaphore;
  const auto take = [&] { semaphore.take(); };
  concurrently({take, take, [&] {
                  semaphore.post();
                  semaphore.post();
                }});
}

SLUICE_MODEL(a_waiter_that_needs_more_swallows_no_wake_up, .bound = 2, .reaches = {"sleep"}) {
  Semaphore semaphore;
  concurrently({
      [&] { semaphore.take(2); },
      [&] {
        semaphore.take(1);
        semaphore.post(2);
      },
      [&] { semaphore.post(); },
  });
}

SLUICE_MODEL(a_waiter_that_times_out_swallows_no_wake_up, .bound = 2, .reaches = {"timed out"}) {
  Semaphore semaphore;
  concurrently({
      [&] {
        const bool took = semaphore.take(1, 1s);
        took ? semaphore.post() : reached("timed out");
      },
      [&] { semaphore.take(); },
      [&] { semaphore.post(); },
  });
}

SLUICE_MODEL(a_frozen_notifier_does_not_silence_the_next, .bound = 2, .reaches = {"sleep"}) {
  Semaphore semaphore;
  with_one_frozen([&] { semaphore.post(); },
                  {[&] { semaphore.take(); }, [&] { semaphore.post(); }});
}

SLUICE_MODEL(a_waiter_frozen_while_it_registers_or_leaves_keeps_no_wake_up, .random = 3'000,
             .bound = 1, .reaches = {"sleep", "freeze"}) {
  Semaphore semaphore;
  with_one_frozen([&] { semaphore.take(1, 0s); },
                  {[&] { semaphore.take(); },
                   [&] {
                     SLUICE_EXPECT(await_quiet());
                     semaphore.post();
                     SLUICE_EXPECT(await_quiet() && !semaphore.take(1, 0s));
                     semaphore.post();
                   }});
}

// It may have taken one permit and be called for the next, whose waiter the third post then wakes.
SLUICE_MODEL(a_frozen_waiter_stops_no_notifier_and_keeps_one_wake_up_at_most, .random = 5'000,
             .bound = 1, .reaches = {"sleep", "freeze"}) {
  Semaphore semaphore;
  with_one_frozen(
      [&] { semaphore.take(); },
      {[&] { semaphore.take(); }, [&] { semaphore.post(), semaphore.post(), semaphore.post(); }});
}

SLUICE_MODEL(a_frozen_notifier_keeps_nobody_from_leaving, .random = 3'000, .bound = 1,
             .reaches = {"sleep", "freeze"}) {
  Semaphore semaphore;
  std::stop_source stop;
  const Wait wait = one_in(2) ? Wait(1s) : Wait(stop.get_token());
  with_one_frozen([&] { semaphore.post(); },
                  {[&] { semaphore.take(1, wait); }, [&] { platform::request_stop(stop); }});
  SLUICE_EXPECT(!semaphore.event.has_waiters());
}

SLUICE_MODEL(a_stop_or_a_timeout_wakes_nobody_else, .random = 1'000, .bound = 3,
             .reaches = {"sleep"}) {
  Semaphore semaphore;
  const Bystanders others(semaphore.event, 1);
  std::stop_source stop;
  concurrently({[&] { SLUICE_EXPECT(!semaphore.take(1, stop.get_token())); },
                [&] { platform::request_stop(stop); }});
  SLUICE_EXPECT(!semaphore.take(1, 1s));
  SLUICE_EXPECT(others.wakes == 0);
}

SLUICE_MODEL(a_notification_calls_as_many_as_it_says, .random = 1'000, .bound = 2) {
  detail::Event event;
  const Bystanders five(event, 5);
  event.notify(2);
  SLUICE_EXPECT(five.wakes == 2);
  concurrently({[&] { event.notify(1); }, [&] { event.notify(1); }});
  SLUICE_EXPECT(
      event.has_waiters());  // One of them, however often the others' wake() was repeated.
  event.notify(1);
  SLUICE_EXPECT(!event.has_waiters());
}

SLUICE_MODEL(a_waiter_that_was_called_sees_what_its_notifier_did, .random = 500, .bound = 2,
             .reaches = {"called"}) {
  detail::Event event;
  platform::Plain<const char*> label;
  Seat* const seat = event.enlist(detail::Bell::of_this_thread());
  const auto leave = [&] {
    if (event.leave(seat)) reached(label.read());
  };
  concurrently({leave, [&] { label.write() = "called", event.notify(1); }});
}

SLUICE_MODEL(waiters_are_found_while_the_seats_grow, .random = 10'000, .bound = 1,
             .reaches = {"sleep", "[wing]"}) {
  Semaphore semaphore;
  const Bystanders lingering(semaphore.event, Bystanders::kNearSeats + choose(2));
  semaphore.event.notify_all();
  const auto take = [&] { semaphore.take(); };
  concurrently({take, take, [&] { semaphore.post(), semaphore.post(); }});
}

SLUICE_MODEL(threads_that_share_a_bell_are_all_woken, .random = 3'000, .reaches = {"sleep"}) {
  Semaphore semaphore;
  const auto take_and_hand_on = [&] { semaphore.take(), semaphore.post(); };
  concurrently({take_and_hand_on, take_and_hand_on, take_and_hand_on, take_and_hand_on,
                [&] { semaphore.post(); }});
}

SLUICE_MODEL(a_waiter_without_a_seat_sleeps_and_looks_again, .random = 500, .bound = 1,
             .reaches = {"sleep"}) {
  Semaphore semaphore;
  const Bystanders lingering(semaphore.event, Bystanders::kAllSeats);
  semaphore.event.notify_all();
  SLUICE_EXPECT(!semaphore.take(1, 2ms));
  concurrently({[&] { SLUICE_EXPECT(semaphore.take()); }, [&] { semaphore.post(); }});
}

// One seat is left, so each waker takes it over from the last, and is freed by whoever is slowest.
SLUICE_MODEL(a_late_notifier_touches_no_freed_waker_and_no_reused_seat, .random = 5'000, .bound = 2,
             .reaches = {"woken"}) {
  struct Brief final : detail::SharedWaker {
    bool wake() noexcept override { return reached(label.read()), true; }
    platform::Plain<const char*> label{"woken"};
  };
  detail::Event event;
  const Bystanders lingering(event, Bystanders::kNearSeats - 1);
  event.notify_all();
  const auto visit = [&] { event.abandon(event.enlist(*detail::Held<Brief>::make())); };
  concurrently({[&] { visit(), visit(); }, visit, [&] { event.notify(1); }});
}

SLUICE_MODEL(a_waiter_that_fences_for_both_is_woken, .random = 5'000, .bound = 2,
             .reaches = {"sleep", "system-wide fence", "unaided"}) {
  if (one_in(2)) platform::refuse_to_fence_all_threads(), reached("unaided");
  Semaphore semaphore(detail::Event::Fencing::by_the_waiter);
  const auto take = [&] { semaphore.take(); };
  concurrently({take, take, [&] { semaphore.post(), semaphore.post(); }});
}

// Relacy cannot see inside a std::stop_token, so a relaxed flag, which promises less, stands in.
SLUICE_MODEL(whoever_hears_a_bell_sees_the_reason, .random = 2'000, .bound = 4,
             .reaches = {"sleep"}) {
  detail::Bell bell;
  platform::Atomic<bool> stopped{false};
  concurrently({
      [&] { bell.sleep_until([&] { return stopped.load(relaxed); }); },
      [&] {
        stopped.store(true, relaxed);
        bell.wake();
      },
  });
}

}  // namespace sluice::verify
