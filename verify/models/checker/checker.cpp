// The checker's own tests: it must reject each kind of fault, and accept what the seam promises.

#include <array>
#include <cstdlib>
#include <mutex>
#include <stop_token>
#include <system_error>

#include "model.hpp"

namespace sluice::verify {

using enum std::memory_order;
using platform::Atomic;

SLUICE_MODEL(rejects_publishing_by_a_relaxed_store, .bound = 0, .expected = Verdict::data_race) {
  platform::Plain<int> data;
  Atomic<bool> ready;
  concurrently({
      [&] {
        data.write() = 1;
        ready.store(true, relaxed);
      },
      [&] { SLUICE_EXPECT(!ready.load(acquire) || data.read() == 1); },
  });
}

SLUICE_MODEL(rejects_store_buffering_without_seq_cst, .bound = 1,
             .expected = Verdict::failed_expectation) {
  std::array<Atomic<bool>, 2> flags;
  int alone = 0;
  const auto enter = [&](std::size_t me) {
    flags[me].store(true, release);
    if (!flags[1 - me].load(acquire)) ++alone;
  };
  concurrently({[&] { enter(0); }, [&] { enter(1); }});
  SLUICE_EXPECT(alone < 2);
}

SLUICE_MODEL(rejects_relying_on_a_wake_up_to_order_memory, .bound = 0,
             .expected = Verdict::data_race) {
  platform::Plain<int> data;
  Atomic<std::uint32_t> word;
  bool woken = false;
  concurrently({
      [&] {
        platform::park(word, 0);
        SLUICE_EXPECT(!woken || data.read() == 1);
      },
      [&] {
        data.write() = 1;
        word.store(1, relaxed);
        step();
        woken = wake(&word, 1) == 1;
      },
  });
}

SLUICE_MODEL(rejects_a_lost_wake_up, .bound = 0, .expected = Verdict::deadlock) {
  Atomic<std::uint32_t> word;
  concurrently({[&] { platform::park(word, 0); }, [&] { platform::unpark(&word, 1); }});
}

SLUICE_MODEL(rejects_spinning_for_ever, .bound = 0, .expected = Verdict::livelock) {
  const Atomic<bool> ready;
  while (!ready.load(acquire)) platform::yield();
}

SLUICE_MODEL(rejects_a_model_that_ends_the_process, .expected = Verdict::crash) {
  std::_Exit(EXIT_SUCCESS);
}

SLUICE_MODEL(rejects_a_model_that_misses_its_rare_path, .random = 100, .reaches = {"taken", "rare"},
             .expected = Verdict::missed_path) {
  reached(choose(2) < 2 ? "taken" : "rare");
}

SLUICE_MODEL(rejects_an_element_that_is_never_destroyed, .expected = Verdict::leak) {
  platform::Cell<Tracked> cell;
  cell.emplace(1);
}

SLUICE_MODEL(rejects_using_a_destroyed_atomic, .expected = Verdict::bad_memory) {
  platform::Cell<Atomic<int>> cell;
  cell.emplace(1);
  const Atomic<int>& word = cell.get();
  cell.destroy();
  word.load(relaxed);
}

SLUICE_MODEL(rejects_a_mutex_as_lock_free, .bound = 0, .expected = Verdict::deadlock) {
  platform::Mutex mutex;
  const auto lock = [&] { const std::lock_guard guard(mutex); };
  with_one_frozen(lock, {lock});
}

namespace {

/// As a wrapper does, but it says on which line its access would be mutated.
unsigned line_served(unsigned inner = 0, platform::Caller /*caller*/ = {}) {
  step();
  return inner * 1000 + Caller::of(Where::current()).line();
}
unsigned line_served_within(platform::Caller /*caller*/ = {}) { return line_served(); }
unsigned line_handed_on(platform::Caller caller = {}) { return line_served(0, caller); }
unsigned line_of_no_wrapper() { return Caller::of(Where::current()).line(); }

}  // namespace

SLUICE_MODEL(each_call_of_a_wrapper_is_a_site_of_its_own, .random = 100) {
  const auto call = [] {
    SLUICE_EXPECT(line_served() == __LINE__);
    SLUICE_EXPECT(line_served_within() == __LINE__);
    SLUICE_EXPECT(line_handed_on() == __LINE__);
    SLUICE_EXPECT(line_served(line_of_no_wrapper()) == __LINE__);
    const unsigned nested = line_served(  // Whichever Caller is made first.
        line_served());
    SLUICE_EXPECT(nested == (__LINE__ - 1) * 1000 + __LINE__ - 2);
  };
  concurrently({call, call});
}

SLUICE_MODEL(threads_and_mutexes_order_memory, .random = 1'000, .bound = kFullSearch) {
  platform::Mutex mutex;
  platform::Plain<int> count;
  const auto increment = [&] {
    const std::lock_guard guard(mutex);
    count.write() += ++platform::per_thread<int>();
  };
  platform::Thread::fail_start_after(1);
  platform::Thread other(increment);
  try {
    platform::Thread(increment).join();
  } catch (const std::system_error&) {
    increment();
  }
  other.join();
  SLUICE_EXPECT(count.read() == 2);
}

SLUICE_MODEL(each_thread_rethrows_its_own_exception, .random = 200, .bound = kFullSearch) {
  const auto rethrow = [](int mine) {
    try {
      try {
        throw mine;
      } catch (int) {
        step();
        throw;
      }
    } catch (int caught) {
      SLUICE_EXPECT(caught == mine);
    }
  };
  concurrently({[&] { rethrow(1); }, [&] { rethrow(2); }});
}

SLUICE_MODEL(a_stop_callback_outlives_its_call, .random = 1'000, .bound = kFullSearch,
             .reaches = {"called"}) {
  std::stop_source source;
  concurrently({
      [&] {
        Atomic<int> local;
        const platform::StopCallback callback(source.get_token(), [&] {
          local.store(1, relaxed);
          reached("called");
        });
      },
      [&] { source.request_stop(); },
  });
}

}  // namespace sluice::verify
