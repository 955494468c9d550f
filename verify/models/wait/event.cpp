// A lost wake-up leaves a thread asleep for ever, so these models fail as deadlocks.

#include <chrono>
#include <cstddef>
#include <stop_token>
#include <vector>

#include <sluice/detail/wait/waiter.hpp>
#include <sluice/detail/wait/waker.hpp>

#include "model.hpp"

namespace sluice::verify {
namespace {

using detail::WaitEntry;
using detail::Wake;
using Fencing = sluice::Event::Fencing;
using enum std::memory_order;
using namespace std::chrono_literals;

/// The smallest client of an event.
class Semaphore {
 public:
  explicit Semaphore(Fencing fencing = Fencing::by_each_side)
      : event(fencing), light_(fencing == Fencing::by_the_waiter) {}

  void post(int count = 1) {
    permits_.fetch_add(count, light_ ? release : seq_cst);
    const auto waiters = static_cast<std::size_t>(count);
    const auto available = [this] { return static_cast<std::size_t>(permits_.load(seq_cst)); };
    light_ ? event.notify_lightly(waiters, available) : event.notify(waiters, available);
  }

  bool take(int count = 1, const Wait& wait = {}) {
    const Wake wake = count == 1 ? Wake::in_turn : Wake::at_least(static_cast<std::size_t>(count));
    return detail::Waiter(wait, wake).await(event, [&] { return try_take(count); }) == Status::ok;
  }

  bool try_take(int count = 1) {
    const std::memory_order order = light_ ? acquire : seq_cst;
    for (int have = permits_.load(order); have >= count;) {
      if (permits_.compare_exchange_strong(have, have - count, order)) return true;
    }
    return false;
  }

  sluice::Event event;

 private:
  platform::Atomic<int> permits_{0};
  bool light_;
};

/// Waiters that only count their wake-ups, and keep their entries until they are destroyed.
class Bystanders final : detail::TaskWaker {
 public:
  static constexpr std::size_t kEntriesOfOneGroup = 9;  // The event's own, and a full list.

  Bystanders(sluice::Event& event, std::size_t count, Wake wake = Wake::in_turn)
      : event_(event), entries_(count) {
    for (WaitEntry*& entry : entries_) entry = event.enlist(*this, wake);
  }
  ~Bystanders() {
    for (WaitEntry* entry : entries_) static_cast<void>(event_.leave(entry));
  }

  int wakes = 0;

 private:
  bool wake() noexcept override { return ++wakes, true; }
  void add_ref() noexcept override {}
  void release() noexcept override {}

  sluice::Event& event_;
  std::vector<WaitEntry*> entries_;
};

/// Enlists a waker on the heap, which a late notifier may then have to free, and leaves at once.
void come_and_go(sluice::Event& event, Wake wake = Wake::in_turn) {
  struct Brief final : detail::RefCountedWaker {
    bool wake() noexcept override { return reached(label.read()), true; }
    platform::Plain<const char*> label{"woken"};
  };
  event.abandon(event.enlist(*detail::IntrusivePtr<Brief>::make(), wake));
}

/// Keeps later waiters out of the event's own entry, so that they go in a list.
struct OwnEntryTaken {
  explicit OwnEntryTaken(sluice::Event& event) : occupant(event, 1) { event.notify_all(); }
  Bystanders occupant;
};

/// Sleeps until one of two semaphores has a permit.
void take_either(Semaphore& first, Semaphore& second) {
  const auto attempt = [&](std::size_t i) {
    return (i == 0 ? first : second).try_take() ? detail::Outcome::ok : detail::Outcome::blocked;
  };
  const auto event = [&](std::size_t i) -> sluice::Event& {
    return (i == 0 ? first : second).event;
  };
  SLUICE_EXPECT(detail::Waiter(Wait()).retry({2, attempt, event}) == Status::ok);
}

}  // namespace

SLUICE_MODEL(a_waiter_sees_the_write_or_is_woken, .random = 2'000, .bound = 4,
             .reaches = {"sleep"}) {
  Semaphore semaphore;
  concurrently({[&] { semaphore.take(); }, [&] { semaphore.post(); }});
}

SLUICE_MODEL(notify_all_wakes_everyone, .random = 3'000, .bound = 2, .reaches = {"sleep"}) {
  sluice::Event event;
  platform::Atomic<bool> ended{false};
  const auto await = [&] {
    const auto has_ended = [&] { return ended.load(seq_cst); };
    SLUICE_EXPECT(detail::Waiter(Wait()).await(event, has_ended) == Status::ok);
  };
  concurrently({await, await, [&] { ended.store(true, seq_cst), event.notify_all(); }});
}

SLUICE_MODEL(each_notification_wakes_another_waiter, .random = 20'000, .bound = 2,
             .reaches = {"sleep", "wake"}) {
  Semaphore semaphore;
  const auto take = [&] { semaphore.take(); };
  const auto post = [&] { semaphore.post(); };
  concurrently({take, take, post, post});
}

SLUICE_MODEL(one_notifier_strands_no_late_arrival, .random = 20'000, .bound = 2,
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

SLUICE_MODEL(a_notification_wakes_as_many_as_it_says, .random = 1'000, .bound = 2) {
  sluice::Event event;
  const Bystanders five(event, 5);
  event.notify(2);
  SLUICE_EXPECT(five.wakes == 2);
  concurrently({[&] { event.notify(1); }, [&] { event.notify(1); }});
  SLUICE_EXPECT(
      event.has_waiters());  // One of them, however often the others' wake() was repeated.
  event.notify(1);
  SLUICE_EXPECT(!event.has_waiters());
}

SLUICE_MODEL(a_waiter_that_was_notified_sees_what_its_notifier_did, .random = 500, .bound = 2,
             .reaches = {"notified"}) {
  sluice::Event event;
  platform::Plain<const char*> label;
  WaitEntry* const entry = event.enlist(detail::Parker::of_this_thread());
  const auto leave = [&] {
    if (event.leave(entry)) reached(label.read());
  };
  concurrently({leave, [&] { label.write() = "notified", event.notify(1); }});
}

// Someone else's count gets the notifier past the event, so only the list's own orders are left.
SLUICE_MODEL(a_waiter_in_a_list_sees_the_write_or_is_woken, .random = 10'000, .bound = 2,
             .reaches = {"sleep", "[lists]", "try_add_chunk"}) {
  Semaphore semaphore;
  const Bystanders counted(semaphore.event, 1, Wake::at_least(9));
  const Bystanders woken(semaphore.event, choose(3));
  semaphore.event.notify(2, [] { return std::size_t{0}; });
  concurrently({[&] { semaphore.take(); }, [&] { semaphore.post(); }});
}

SLUICE_MODEL(waiters_are_found_while_the_list_grows, .random = 10'000, .bound = 1,
             .reaches = {"sleep", "try_add_chunk"}) {
  Semaphore semaphore;
  const Bystanders lingering(semaphore.event, 1 + choose(5));
  semaphore.event.notify_all();
  const auto take = [&] { semaphore.take(); };
  concurrently({take, take, [&] { semaphore.post(), semaphore.post(); }});
  SLUICE_EXPECT(!semaphore.event.has_waiters());
}

SLUICE_MODEL(a_waiter_frozen_in_a_list_stops_nobody, .random = 3'000, .bound = 1,
             .reaches = {"sleep", "freeze"}) {
  Semaphore semaphore;
  const OwnEntryTaken taken(semaphore.event);
  with_one_frozen(
      [&] { semaphore.take(1, 0s); },
      {[&] { semaphore.take(); }, [&] { semaphore.post(), semaphore.post(), semaphore.post(); }});
}

SLUICE_MODEL(a_notifier_frozen_in_a_list_does_not_silence_the_next, .random = 3'000, .bound = 1,
             .reaches = {"sleep", "freeze"}) {
  Semaphore semaphore;
  const OwnEntryTaken taken(semaphore.event);
  with_one_frozen([&] { semaphore.post(); },
                  {[&] { semaphore.take(); }, [&] { semaphore.post(); }});
}

// The bystanders never act on their wake-ups. With three executors there are too few lists.
SLUICE_MODEL(a_stopped_executor_keeps_no_wake_up_from_other_groups, .random = 5'000, .bound = 1,
             .reaches = {"sleep"}) {
  Semaphore semaphore;
  const Bystanders stopped(semaphore.event, 2, Wake::on_executor(1));
  const Bystanders also_stopped(semaphore.event, choose(2), Wake::on_executor(2));
  concurrently({[&] { semaphore.take(); },
                [&] { come_and_go(semaphore.event, Wake::on_executor(3)); },
                [&] { semaphore.post(); }});
  SLUICE_EXPECT(stopped.wakes != 0);
}

SLUICE_MODEL(a_waiter_for_several_is_woken_only_when_there_are_enough, .random = 2'000,
             .bound = 2) {
  Semaphore semaphore;
  const Bystanders pair(semaphore.event, 2, Wake::at_least(2));
  const Bystanders triple(semaphore.event, 1, Wake::at_least(3));
  const auto post = [&] { semaphore.post(); };
  concurrently({post, post});
  SLUICE_EXPECT(pair.wakes >= 2 && triple.wakes == 0);
}

SLUICE_MODEL(a_frozen_notifier_hides_nothing_from_a_waiter_for_several, .random = 2'000, .bound = 2,
             .reaches = {"sleep", "freeze"}) {
  Semaphore semaphore;
  with_one_frozen([&] { semaphore.post(); },
                  {[&] { semaphore.take(2); }, [&] { semaphore.post(), semaphore.post(); }});
}

SLUICE_MODEL(a_waiter_without_an_entry_sleeps_and_looks_again, .random = 500, .bound = 1,
             .reaches = {"sleep"}) {
  Semaphore semaphore;
  const Bystanders lingering(semaphore.event, Bystanders::kEntriesOfOneGroup);
  semaphore.event.notify_all();
  SLUICE_EXPECT(!semaphore.take(1, 2ms));
  concurrently({[&] { SLUICE_EXPECT(semaphore.take()); }, [&] { semaphore.post(); }});
  SLUICE_EXPECT(!semaphore.event.has_waiters());
}

// Each waker may take an entry over from the last, and is freed by whoever is slowest.
SLUICE_MODEL(a_late_notifier_touches_no_freed_waker_and_no_reused_entry, .random = 5'000,
             .bound = 2, .reaches = {"woken"}) {
  sluice::Event event;
  const auto visit = [&] { come_and_go(event); };
  concurrently({[&] { visit(), visit(); }, visit, [&] { event.notify(1); }});
}

SLUICE_MODEL(a_waiter_that_fences_for_both_is_woken, .random = 10'000, .bound = 2,
             .reaches = {"sleep", "system-wide fence", "no system-wide fence"}) {
  if (one_in(2)) platform::refuse_to_fence_all_threads(), reached("no system-wide fence");
  Semaphore semaphore(Fencing::by_the_waiter);
  const auto take = [&] { semaphore.take(); };
  concurrently({take, take, [&] { semaphore.post(), semaphore.post(); }});
}

SLUICE_MODEL(a_waiter_is_woken_while_notifiers_start_and_stop_fencing, .random = 10'000, .bound = 3,
             .reaches = {"sleep", "system-wide fence", "fence_and_find_waiters"}) {
  Semaphore semaphore(Fencing::by_the_waiter);
  concurrently({[&] { semaphore.take(), semaphore.take(), semaphore.take(); },
                [&] { semaphore.post(), semaphore.post(), semaphore.post(); }});
}

SLUICE_MODEL(a_waiter_may_rely_on_another_waiters_fence, .random = 10'000, .bound = 2,
             .reaches = {"sleep", "system-wide fence"}) {
  Semaphore semaphore(Fencing::by_the_waiter);
  concurrently({[&] { come_and_go(semaphore.event, Wake::always); }, [&] { semaphore.take(); },
                [&] { semaphore.post(); }});
}

SLUICE_MODEL(one_fence_serves_all_the_events_of_a_sleep, .random = 5'000, .bound = 2,
             .reaches = {"sleep", "system-wide fence"}) {
  Semaphore first(Fencing::by_the_waiter);
  Semaphore second(Fencing::by_the_waiter);
  concurrently({[&] { take_either(first, second), take_either(first, second); },
                [&] { first.post(); }, [&] { second.post(); }});
}

SLUICE_MODEL(a_watcher_sees_a_plain_write_or_is_woken, .random = 10'000, .bound = 2,
             .reaches = {"sleep", "system-wide fence", "fence_and_wake_watchers"}) {
  if (one_in(3)) platform::refuse_to_fence_all_threads();
  sluice::Event event(Fencing::when_watched);
  platform::Atomic<int> written{0};
  const auto await = [&](int value) {
    const auto holds = [&] { return event.watch(), written.load(acquire) >= value; };
    SLUICE_EXPECT(detail::Waiter(Wait()).await(event, holds) == Status::ok);
  };
  const auto write = [&](int value) { written.store(value, release), event.notify_watchers(); };
  concurrently({[&] { await(1); }, [&] { await(2); }, [&] { write(1), write(2); }});
}

// As in a FifoQueue, room is announced first, and its cell is then freed by a plain write.
SLUICE_MODEL(a_watcher_that_gives_up_swallows_no_wake_up, .random = 30'000, .bound = 2,
             .reaches = {"sleep", "gave up"}) {
  sluice::Event event(Fencing::when_watched);
  platform::Atomic<bool> has_room{false};
  platform::Atomic<bool> has_cell{false};
  const auto await = [&](const Wait& wait) {
    const auto holds = [&] {
      return has_room.load(seq_cst) && (event.watch(), has_cell.load(acquire));
    };
    if (detail::Waiter(wait).await(event, holds) != Status::ok) return reached("gave up");
    event.notify_all();  // It leaves both to the other.
  };
  concurrently({[&] { await(1s); }, [&] { await({}); },
                [&] {
                  has_room.store(true, seq_cst), event.notify(1);
                  has_cell.store(true, release), event.notify_watchers();
                }});
}

SLUICE_MODEL(a_frozen_notifier_does_not_end_the_watch, .random = 10'000, .bound = 1,
             .reaches = {"sleep", "freeze"}) {
  sluice::Event event(Fencing::when_watched);
  platform::Atomic<bool> written{false};
  const auto holds = [&] { return event.watch(), written.load(acquire); };
  with_one_frozen([&] { event.notify_watchers(); },
                  {[&] { SLUICE_EXPECT(detail::Waiter(Wait()).await(event, holds) == Status::ok); },
                   [&] {
                     event.notify_watchers();
                     written.store(true, release), event.notify_watchers();
                   }});
}

// Relacy cannot see inside a std::stop_token, so a relaxed flag, which promises less, stands in.
SLUICE_MODEL(all_who_share_a_parker_see_why_it_was_woken, .random = 2'000, .bound = 3,
             .reaches = {"sleep"}) {
  detail::Parker parker;
  platform::Atomic<bool> stopped{false};
  const auto sleep = [&] { parker.sleep_until([&] { return stopped.load(relaxed); }); };
  concurrently({sleep, sleep, [&] {
                  stopped.store(true, relaxed);
                  parker.wake();
                }});
}

}  // namespace sluice::verify
