// A lost wake-up leaves a thread asleep for ever, so these models fail as deadlocks.

#include <chrono>

#include <sluice/detail/wait/waiter.hpp>

#include "model.hpp"

namespace sluice::verify {
namespace {

using detail::Event;
using enum std::memory_order;

/// The smallest client of an event.
class Semaphore {
 public:
  void post(int count = 1) {
    permits_.fetch_add(count, seq_cst);
    event_.notify(static_cast<std::size_t>(count));
  }

  bool take(int count = 1, platform::TimePoint deadline = platform::kNever) {
    const auto wake = count == 1 ? Event::Wake::in_turn : Event::Wake::always;
    return detail::Waiter(deadline, wake).await(event_, [&] { return try_take(count); }) ==
           Status::ok;
  }

 private:
  bool try_take(int count) {
    for (int have = permits_.load(seq_cst); have >= count;) {
      if (permits_.compare_exchange_strong(have, have - count, seq_cst)) return true;
    }
    return false;
  }

  platform::Atomic<int> permits_{0};
  Event event_;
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
        const bool took = semaphore.take(1, platform::now() + std::chrono::seconds(1));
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

// Relacy cannot see inside a std::stop_token, so a relaxed flag, which promises less, stands in.
SLUICE_MODEL(whoever_hears_a_bell_sees_the_reason, .random = 2'000, .bound = 4,
             .reaches = {"sleep"}) {
  detail::Bell bell;
  platform::Atomic<bool> stopped{false};
  concurrently({
      [&] { bell.sleep_until([&] { return stopped.load(relaxed); }, platform::kNever); },
      [&] {
        stopped.store(true, relaxed);
        bell.wake();
      },
  });
}

}  // namespace sluice::verify
