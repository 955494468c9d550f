// A right program and a faulty twin for each thing that the checker controls.

#include <atomic>
#include <barrier>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <ctime>
#include <future>
#include <latch>
#include <memory>
#include <mutex>
#include <random>
#include <semaphore>
#include <shared_mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "twins.hpp"

namespace primitives {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using twins::concurrently;
using twins::expect;
using twins::use;

int data;

// Threads.

TWINS(starting_orders_memory, "data race") {
  if (!faulty) data = 1;
  const std::jthread reader([] { expect(data <= 1); });
  if (faulty) data = 1;
}

TWINS(joining_orders_memory, "data race") {
  std::jthread writer([] { data = 1; });
  if (!faulty) writer.join();
  expect(data <= 1);
}

TWINS(a_detached_thread_runs_on, "use after free") {
  const auto owner = std::make_shared<std::atomic<int>>();
  std::thread([kept = faulty ? nullptr : owner, raw = owner.get()] { ++*raw; }).detach();
}

TWINS(pthreads_return_their_results, "abort") {
  pthread_t thread{};
  pthread_create(&thread, nullptr, [](void* result) -> void* { pthread_exit(result); }, &data);
  void* result = nullptr;
  faulty ? pthread_tryjoin_np(thread, &result) : pthread_join(thread, &result);
  expect(result == &data);
}

TWINS(main_may_end_first, "deadlock") {
  static std::binary_semaphore go(0);
  std::thread([] { go.acquire(); }).detach();
  if (!faulty) go.release();
  pthread_exit(nullptr);
}

TWINS(thread_locals_are_destroyed_under_the_checker, "data race") {
  static std::mutex mutex;
  struct Tally {
    ~Tally() {
      std::unique_lock lock(mutex, std::defer_lock);
      if (locks) lock.lock();
      ++data;
    }
    bool locks;
  };
  const auto count = [=] {
    thread_local const Tally tally{!faulty};
    use(tally);
  };
  concurrently(count, count);
  expect(data == 2);
}

TWINS(ended_threads_make_room, "data race") {
  for (int i = 0; i != 70; ++i) std::jthread([] { ++data; });
  concurrently([] { ++data; }, [=] { faulty && ++data; });
}

// Locks.

void count_under(bool faulty, auto lock, auto unlock) {
  concurrently([&] { lock(), ++data, unlock(); },
               [&] { faulty ? void(++data) : void((lock(), ++data, unlock())); });
  expect(data == 2);
}

TWINS(a_mutex_excludes, "data race") {
  std::mutex mutex;
  count_under(faulty, [&] { mutex.lock(); }, [&] { mutex.unlock(); });
}

TWINS(a_spin_lock_excludes, "data race") {
  pthread_spinlock_t lock{};
  pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
  count_under(faulty, [&] { pthread_spin_lock(&lock); }, [&] { pthread_spin_unlock(&lock); });
}

TWINS(try_lock_may_fail, "abort") {
  std::mutex mutex;
  const auto enter = [&] {
    while (!mutex.try_lock()) expect(!faulty);
    ++data, mutex.unlock();
  };
  concurrently(enter, enter);
}

TWINS(a_timed_lock_may_time_out, "DEADLINE") {
  std::timed_mutex mutex;
  const auto enter = [&] {
    while (!mutex.try_lock_for(1ms)) expect(!faulty);
    ++data, mutex.unlock();
  };
  concurrently(enter, enter);
}

TWINS(only_a_recursive_mutex_nests, "a mutex held by T0") {
  const auto nest = [](auto&& mutex) {
    mutex.lock(), mutex.lock(), mutex.unlock(), mutex.unlock();
  };
  faulty ? nest(std::mutex()) : nest(std::recursive_mutex());
}

TWINS(an_error_checking_mutex_says_so, "deadlock") {
  pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_t checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  pthread_mutex_t* const mutex = faulty ? &plain : &checking;
  pthread_mutex_lock(mutex);
  expect(pthread_mutex_lock(mutex) == EDEADLK);
}

TWINS(locks_need_an_order, "a mutex held by T2") {
  std::mutex first, second;
  const auto both = [&](std::mutex& one, std::mutex& other) {
    faulty ? (one.lock(), other.lock()) : std::lock(one, other);
    one.unlock(), other.unlock();
  };
  concurrently([&] { both(first, second); }, [&] { both(second, first); });
}

TWINS(readers_do_not_exclude_each_other, "data race") {
  std::shared_timed_mutex mutex;
  concurrently([&] { mutex.lock_shared(), expect(data <= 1), mutex.unlock_shared(); },
               [&] {
                 if (mutex.try_lock_shared_for(1ms)) expect(data <= 1), mutex.unlock_shared();
               },
               [&] {
                 faulty ? mutex.lock_shared() : mutex.lock();
                 ++data;
                 faulty ? mutex.unlock_shared() : mutex.unlock();
               });
}

// Waits.

struct Flag {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_set = false;

  void set() { mutex.lock(), is_set = true, mutex.unlock(), changed.notify_one(); }
};

TWINS(a_wake_up_is_lost_outside_the_lock, "waits on a condition variable") {
  Flag flag;
  std::atomic<bool> done = false;
  concurrently(
      [&] {
        std::unique_lock lock(flag.mutex);
        flag.changed.wait(lock, [&] { return done.load(); });
      },
      [&] { done = true, faulty ? flag.changed.notify_one() : flag.set(); });
}

TWINS(a_wait_may_end_spuriously, "SPURIOUSLY") {
  Flag flag;
  concurrently([&] { flag.set(); },
               [&] {
                 std::unique_lock lock(flag.mutex);
                 while (!flag.is_set) flag.changed.wait(lock), expect(flag.is_set || !faulty);
               });
}

TWINS(notify_one_wakes_one, "deadlock") {
  Flag flag;
  const auto wait = [&] {
    std::unique_lock lock(flag.mutex);
    flag.changed.wait(lock, [&] { return flag.is_set; });
  };
  concurrently(wait, wait, [&] { flag.set(), faulty ? void() : flag.changed.notify_all(); });
}

TWINS(only_a_short_timeout_comes_early, "DEADLINE") {
  Flag flag;
  concurrently(
      [&] { flag.set(); },
      [&] {
        std::unique_lock lock(flag.mutex);
        expect(flag.changed.wait_for(lock, faulty ? 1s : 10s, [&] { return flag.is_set; }));
      });
}

TWINS(a_condition_variable_must_outlive_its_notifier, "Flag::~Flag") {
  auto flag = std::make_unique<Flag>();
  const std::jthread setter([faulty, raw = flag.get()] {
    if (faulty) return raw->set();
    const std::lock_guard lock(raw->mutex);
    raw->is_set = true;
    raw->changed.notify_one();
  });
  {
    std::unique_lock lock(flag->mutex);
    flag->changed.wait(lock, [&] { return flag->is_set; });
  }
  flag.reset();
}

/// `data` is written before `signal`, or after it in the twin.
void hand_over(bool faulty, auto signal, auto wait) {
  concurrently([&] { faulty ? void((signal(), data = 1)) : void((data = 1, signal())); },
               [&] { wait(), expect(data == 1 || faulty); });
}

TWINS(an_atomic_wait_hands_over, "data race") {
  std::atomic<bool> ready;
  hand_over(faulty, [&] { ready = true, ready.notify_one(); }, [&] { ready.wait(false); });
}

TWINS(an_atomic_wait_needs_a_notification, "waits on a futex") {
  std::atomic<int> ready;
  concurrently([&] { ready.wait(0); }, [&] { ready = 1, faulty ? void() : ready.notify_one(); });
}

TWINS(a_latch_hands_over, "data race") {
  std::latch latch(1);
  hand_over(faulty, [&] { latch.count_down(); }, [&] { latch.wait(); });
}

TWINS(a_barrier_hands_over, "data race") {
  std::barrier barrier(2);
  hand_over(faulty, [&] { barrier.arrive_and_wait(); }, [&] { barrier.arrive_and_wait(); });
}

TWINS(a_pthread_barrier_hands_over, "data race") {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  const auto meet = [&] { pthread_barrier_wait(&barrier); };
  hand_over(faulty, meet, meet);
}

TWINS(a_semaphore_hands_over, "data race") {
  std::binary_semaphore semaphore(0);
  hand_over(faulty, [&] { semaphore.release(); }, [&] { semaphore.acquire(); });
}

TWINS(a_posix_semaphore_hands_over, "data race") {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  hand_over(faulty, [&] { sem_post(&semaphore); }, [&] { sem_wait(&semaphore); });
}

TWINS(a_pipe_hands_over, "data race") {
  int ends[2];
  expect(pipe(ends) == 0);
  char byte = 0;
  hand_over(
      faulty, [&] { expect(write(ends[1], "x", 1) == 1); },
      [&] { expect(read(ends[0], &byte, 1) == 1); });
}

TWINS(a_datagram_hands_over, "data race") {
  int ends[2];
  expect(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  char byte = 0;
  hand_over(
      faulty, [&] { expect(sendto(ends[1], "x", 1, 0, nullptr, 0) == 1); },
      [&] { expect(recvfrom(ends[0], &byte, 1, 0, nullptr, nullptr) == 1); });
}

TWINS(a_connection_hands_over, "data race") {
  const int server = socket(AF_UNIX, SOCK_STREAM, 0);
  sockaddr address{AF_UNIX, {}};  // The kernel picks a name.
  socklen_t size = sizeof address;
  expect(bind(server, &address, sizeof address.sa_family) == 0 && listen(server, 1) == 0);
  expect(getsockname(server, &address, &size) == 0);
  hand_over(
      faulty, [&] { expect(connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, size) == 0); },
      [&] { expect(accept(server, nullptr, nullptr) >= 0); });
}

TWINS(a_poll_sees_what_stdio_flushed, "abort") {
  int ends[2];
  expect(pipe(ends) == 0);
  std::FILE* const stream = fdopen(ends[1], "w");
  pollfd readable{ends[0], POLLIN, 0};
  concurrently(
      [&] { expect(poll(&readable, 1, 60'000) == 1); },
      [&] { expect(std::fputc('x', stream) == 'x' && (faulty || std::fflush(stream) == 0)); });
}

TWINS(the_clocks_agree, "abort") {
  std::timespec exact{};
  expect(std::timespec_get(&exact, TIME_UTC) == TIME_UTC);
  std::this_thread::sleep_for(faulty ? 1h : 0h);
  expect(std::abs(std::time(nullptr) - exact.tv_sec) < 60);
}

TWINS(a_poll_may_time_out, "DEADLINE") {
  int ends[2];
  expect(pipe(ends) == 0);
  pollfd readable{ends[0], POLLIN, 0};
  concurrently([&] { close(ends[1]); }, [&] { expect(poll(&readable, 1, faulty ? 10 : -1) == 1); });
}

TWINS(a_future_hands_over, "data race") {
  std::promise<void> promise;
  std::future<void> future = promise.get_future();
  hand_over(faulty, [&] { promise.set_value(); }, [&] { future.get(); });
}

TWINS(a_future_may_not_be_ready, "abort") {
  std::future<int> future = std::async(std::launch::async, [] { return 1; });
  expect(future.wait_for(faulty ? 1ms : 1h) == std::future_status::ready);
}

TWINS(an_exception_crosses_threads, "data race") {
  struct Error : std::runtime_error {
    using runtime_error::runtime_error;
    std::string notes = std::string(100, 'x');
  };
  std::shared_future<void> future = std::async(std::launch::async, [] { throw Error("thrown"); });
  const auto catcher = [&] {
    return [faulty, future]() mutable {
      try {
        std::exchange(future, {}).get();
      } catch (Error& error) {
        expect(error.notes[0] == 'x' && error.what()[0] == 't');
        if (faulty) error.notes[0] = 'x';
      }
    };
  };
  const std::jthread first(catcher()), second(catcher());
  future = {};
}

TWINS(a_futex_needs_its_value, "waits on a futex") {
  std::atomic<int> word;
  concurrently(
      [&] {
        while (word == 0)
          syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, faulty ? word.load() : 0, nullptr);
      },
      [&] { word = 1, syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); });
}

TWINS(a_stop_token_ends_a_wait, "deadlock") {
  std::mutex mutex;
  std::condition_variable_any changed;
  const std::jthread worker([&](const std::stop_token& token) {
    std::unique_lock lock(mutex);
    if (faulty) return changed.wait(lock, [&] { return token.stop_requested(); });
    changed.wait(lock, token, [] { return false; });
  });
}

TWINS(a_stop_callback_runs_on_the_requester, "data race") {
  std::stop_source source;
  concurrently([&] { source.request_stop(); },
               [&] {
                 {
                   const std::stop_callback callback(source.get_token(), [] { ++data; });
                   if (faulty) ++data;
                 }
                 ++data;
               });
}

// Initialisation and sharing.

TWINS(call_once_runs_once, "data race") {
  std::once_flag flags[2];
  const auto initialise = [&](int flag) {
    std::call_once(flags[flag], [] { ++data; }), expect(data == 1);
  };
  concurrently([&] { initialise(0); }, [&] { initialise(faulty ? 1 : 0); });
}

TWINS(call_once_is_tried_again_after_a_throw, "abort") {
  std::once_flag flag;
  const auto initialise = [&] {
    try {
      std::call_once(flag, [] {
        if (++data == 1) throw 1;
      });
    } catch (int) {
      expect(!faulty);
    }
  };
  concurrently(initialise, initialise, initialise);
  expect(data == 2);
}

TWINS(a_static_is_made_once, "data race") {
  const auto get = [=] {
    static int made = (std::this_thread::yield(), ++data);
    expect((faulty ? made++ : made) == 1);
  };
  concurrently(get, get);
}

TWINS(a_shared_pointer_counts_atomically, "data race") {
  auto shared = std::make_shared<int>(1);
  const auto holder = [&] {
    return
        [faulty, own = shared]() mutable { expect(*own == 1), faulty && (*own = 1), own.reset(); };
  };
  const std::jthread first(holder()), second(holder());
  shared.reset();
}

TWINS(a_wide_atomic_is_indivisible, "abort") {
  struct alignas(16) Pair {
    long first, second;
  };
  std::atomic<Pair> pair;
  concurrently([&] { pair.store({1, 1}); },
               [&] {
                 const Pair seen = pair.load();
                 expect(seen.first == (faulty ? pair.load() : seen).second);
               });
}

// Time.

TWINS(time_is_virtual, "abort") {
  const auto start = steady_clock::now();
  concurrently([] { std::this_thread::sleep_for(1h); }, [] { std::this_thread::sleep_for(2h); });
  const auto taken = steady_clock::now() - start;
  expect(taken >= (faulty ? 3h : 2h));
}

TWINS(a_sleep_orders_nothing, "abort") {
  std::atomic<bool> done;
  std::jthread worker([&] { done = true; });
  faulty ? std::this_thread::sleep_for(100ms) : worker.join();
  expect(done);
}

TWINS(entropy_differs_between_schedules, "abort") {
  expect(std::random_device()() % 50 != 0 || !faulty);
}

// Loops that wait. In each twin, nobody ends the loop.

void spin(bool faulty, auto round) {
  std::atomic<bool> done;
  const std::jthread setter([&] { std::this_thread::sleep_for(1min), done = !faulty; });
  while (!done.load(std::memory_order_relaxed)) round();
}

TWINS(a_bare_spin_ends, "only spin") {
  spin(faulty, [] {});
}
TWINS(a_yielding_spin_ends, "only spin") { spin(faulty, std::this_thread::yield); }
TWINS(a_sleeping_spin_ends, "livelock") {
  spin(faulty, [] { std::this_thread::sleep_for(1s); });
}

TWINS(a_long_sleep_outlasts_a_poller, "livelock") {
  spin(faulty, [] { std::this_thread::sleep_for(1us); });
}

TWINS(a_sleep_outlasts_a_worker_and_a_poller, "livelock") {
  std::atomic<bool> done;
  std::atomic<int> count;
  concurrently([&] { std::this_thread::sleep_for(3s), done = !faulty; },
               [&] {
                 while (!done) ++count;
               },
               [&] {
                 while (!done) std::this_thread::sleep_for(1ms);
               });
}

TWINS(polling_under_a_mutex_ends, "livelock") {
  Flag flag;
  const std::jthread setter([&] { faulty ? void() : flag.set(); });
  for (bool seen = false; !seen;) flag.mutex.lock(), seen = flag.is_set, flag.mutex.unlock();
}

TWINS(polling_under_a_spin_lock_ends, "livelock") {
  std::atomic_flag lock;
  const auto locked = [&](int add) {
    while (lock.test_and_set(std::memory_order_acquire)) {
    }
    const int now = data += add;
    lock.clear(std::memory_order_release);
    return now;
  };
  const std::jthread setter([&] { locked(faulty ? 0 : 1); });
  while (locked(0) == 0) {
  }
}

TWINS(a_spin_on_the_clock_ends, "livelock") {
  const auto end = faulty ? steady_clock::time_point::max() : steady_clock::now() + 1min;
  while (steady_clock::now() < end) {
  }
}

TWINS(a_spin_on_plain_memory_is_a_race, "data race") {
  volatile bool plain = false;
  std::atomic<bool> atomic;
  concurrently(
      [&] {
        if (faulty) plain = true;
        atomic = true;
      },
      [&] {
        while (!(faulty ? plain : atomic.load())) {
        }
      });
}

}  // namespace primitives
