// A right program and a faulty twin for each verdict, and for each thing that the checker refuses.

#undef NDEBUG

#include <array>
#include <atomic>
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "twins.hpp"

namespace verdicts {

using twins::concurrently;
using twins::expect;
using twins::use;

/// True in some schedules.
bool loses_a_race() {
  std::atomic<bool> first;
  const std::jthread other([&] { first = true; });
  return first;
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TWINS(an_exit_status_fails, "exit status 3") { std::exit(loses_a_race() && faulty ? 3 : 0); }
// NOLINTEND(concurrency-mt-unsafe)
TWINS(a_sudden_exit_fails, "exit status 4") { std::_Exit(loses_a_race() && faulty ? 4 : 0); }
TWINS(a_quick_exit_fails, "exit status 5") { std::quick_exit(loses_a_race() && faulty ? 5 : 0); }

TWINS(an_assertion_fails, "Assertion `!(loses_a_race() && faulty)' failed") {
  assert(!(loses_a_race() && faulty));
}

TWINS(an_uncaught_exception_fails, "what():  thrown") {
  concurrently([=] {
    if (faulty) throw std::runtime_error("thrown");
  });
}

TWINS(a_null_pointer_crashes, "T2 got SIGSEGV") {
  int value = 0;
  std::atomic<int*> pointer = faulty ? nullptr : &value;
  concurrently([&] { pointer = &value; }, [&] { *pointer = 1; });
}

int recurse(int depth) {
  std::array<char, 4096> frame{};
  use(frame);
  const int below = depth == 0 ? 0 : recurse(depth - 1);
  use(frame);
  return below + 1;
}

TWINS(a_stack_overflows, "T1 got SIGSEGV") {
  concurrently([=] { use(recurse(faulty ? 1'000'000 : 10)); });
}

TWINS(a_kill_is_a_crash, "crash by signal 9") { std::raise(faulty ? SIGKILL : 0); }

TWINS(polite_threads_livelock, "livelock") {
  std::array<std::atomic<int>, 2> offers;
  const auto defer = [&](std::size_t me) {
    do {
      ++offers[me];
    } while ((faulty || me == 0) && (offers[1 - me] == 0 || faulty));
  };
  concurrently([&] { defer(0); }, [&] { defer(1); });
}

TWINS(neighbouring_bytes_do_not_race, "data race") {
  std::array<char, 2> bytes{};
  concurrently([&] { bytes[0] = 1; }, [&] { bytes[faulty ? 0 : 1] = 1; });
}

TWINS(a_race_with_an_older_read_is_found, "after this read by T1") {
  int data = 0;
  std::atomic<int> turn;
  const auto await = [&](int wanted, std::memory_order order) {
    while (turn.load(order) != wanted) std::this_thread::yield();
  };
  const auto order = faulty ? std::memory_order_relaxed : std::memory_order_acq_rel;
  concurrently([&] { expect(data == 0), turn.exchange(1, order); },
               [&] { await(1, std::memory_order_relaxed), expect(data == 0), turn.exchange(2); },
               [&] { await(2, std::memory_order_acquire), data = 1; });
}

TWINS(a_copy_races, "data race") {
  std::string text(100, 'a');
  const std::string other(100, 'b');
  concurrently(
      [&] { use(std::string(text)); },
      [&] { faulty ? use(other.copy(text.data(), other.size())) : use(std::string(text)); });
}

TWINS(an_atomic_races_with_plain_access, "data race") {
  int count = 0;
  concurrently([&] { ++std::atomic_ref(count); },
               [&] { expect((faulty ? count : std::atomic_ref(count).load()) <= 1); });
}

TWINS(freed_memory_is_not_used, "use after free") {
  auto owner = std::make_unique<std::atomic<int>>();
  std::jthread user([raw = owner.get()] { ++*raw; });
  if (!faulty) user.join();
  owner.reset();
}

TWINS(a_late_read_names_the_free, "in a block that T0 freed") {
  std::vector<int> numbers(1);
  const int* const first = numbers.data();
  if (faulty) numbers.resize(100);
  concurrently([=] { expect(*first == 0); });
}

TWINS(memory_is_freed_once, "second free") {
  std::atomic<void*> block = std::malloc(1);
  std::free(faulty ? block.load() : block.exchange(nullptr));
  std::free(block);
}

TWINS(only_a_whole_block_is_freed, "invalid free") {
  const std::atomic<char*> block = static_cast<char*>(std::malloc(64));
  use(block);
  std::free(block + (faulty ? 32 : 0));
}

/// Treiber's stack of three nodes. Without a tag, a pop that is overtaken brings a node back.
TWINS(a_tag_prevents_aba, "abort") {
  constexpr unsigned kTag = 4;
  std::array<std::atomic<unsigned>, kTag> next{0, 2, 3, 0};
  std::array<std::atomic<bool>, kTag> taken;
  std::atomic<unsigned> top = 1;
  const auto with_node = [&](unsigned old, unsigned node) {
    return faulty ? node : old / kTag * kTag + kTag + node;
  };
  const auto pop = [&] {
    unsigned old = top;
    while (old % kTag != 0 && !top.compare_exchange_strong(old, with_node(old, next[old % kTag]))) {
    }
    expect(old % kTag == 0 || !taken[old % kTag].exchange(true));
    return old % kTag;
  };
  const auto push = [&](unsigned node) {
    taken[node] = false;
    unsigned old = top;
    do {
      next[node] = old % kTag;
    } while (!top.compare_exchange_strong(old, with_node(old, node)));
  };
  concurrently(pop, [&] {
    const unsigned first = pop();
    pop();
    push(first);
  });
  while (pop() != 0) {
  }
}

TWINS(the_heap_may_give_an_address_again, "abort") {
  concurrently([=] {
    auto block = std::make_unique<int>();
    const auto before = reinterpret_cast<std::uintptr_t>(block.get());
    use(*block);
    if (faulty) block.reset();
    const auto again = std::make_unique<int>();
    use(*again);
    expect(reinterpret_cast<std::uintptr_t>(again.get()) != before);
  });
}

TWINS(output_is_kept, "spoken") {
  std::printf("spoken");
  expect(std::random_device()() % 50 != 0 || !faulty);
}

TWINS(a_forked_process_runs_by_itself, "abort") {
  const pid_t child = fork();
  if (child == 0) _exit(std::raise(faulty ? SIGABRT : 0));
  int status = 0;
  expect(waitpid(child, &status, 0) == child && status == 0);
}

TWINS(a_lone_thread_waits_for_its_child_process, "abort") {
  std::array<int, 2> ends{};
  expect(pipe(ends.data()) == 0);
  if (fork() == 0) _exit(usleep(1000) + static_cast<int>(write(ends[1], faulty ? "n" : "y", 1)));
  char answer = 0;
  expect(read(ends[0], &answer, 1) == 1 && answer == 'y');
}

// Refusals.

TWINS(too_many_threads_are_refused, "error: the limit is 63 threads") {
  std::latch go(1);
  std::vector<std::jthread> threads(faulty ? 63 : 62);
  for (std::jthread& thread : threads) thread = std::jthread([&] { go.wait(); });
  go.count_down();
}

TWINS(an_unknown_wait_is_refused, "error: T1 blocks in a call that the checker does not model") {
  concurrently([=] { faulty&& pause(); });
}

TWINS(waiting_for_the_outside_is_refused, "error: T0 blocks on a file descriptor") {
  std::array<int, 2> ends{};
  char byte = 0;
  expect(pipe(ends.data()) == 0 && (faulty || close(ends[1]) == 0) && read(ends[0], &byte, 1) == 0);
}

TWINS(cancellation_is_refused, "error: the checker does not model pthread_cancel") {
  std::jthread thread([] {});
  if (faulty) pthread_cancel(thread.native_handle());
}

}  // namespace verdicts
