// The standard litmus tests. Each asserts that an outcome does not happen: the right program has
// the weakest orders with which C++ forbids it, and the twin has orders with which C++ allows it.

#include <atomic>

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "twins.hpp"

namespace litmus {

using enum std::memory_order;
using twins::concurrently;
using twins::expect;

std::atomic<int> x, y, z;
int a, b, c, d;

void fence(std::memory_order order) { std::atomic_thread_fence(order); }

void message_passing(std::memory_order store, std::memory_order load) {
  concurrently([=] { x.store(1, relaxed), y.store(1, store); },
               [=] { expect(y.load(load) == 0 || x.load(relaxed) == 1); });
}

TWINS(message_passing_needs_release, "STALE") {
  message_passing(faulty ? relaxed : release, acquire);
}
TWINS(message_passing_needs_acquire, "STALE") {
  message_passing(release, faulty ? relaxed : acquire);
}

void message_passing_by_fences(std::memory_order writer, std::memory_order reader) {
  concurrently([=] { a = 1, fence(writer), y.store(1, relaxed); },
               [=] {
                 if (y.load(relaxed) == 1) fence(reader), expect(a == 1);
               });
}

TWINS(a_fence_releases, "data race") {
  message_passing_by_fences(faulty ? acquire : release, acquire);
}
TWINS(a_fence_acquires, "data race") {
  message_passing_by_fences(release, faulty ? release : acquire);
}

TWINS(a_fence_releases_only_what_came_before, "data race") {
  concurrently(
      [=] {
        if (!faulty) a = 1;
        fence(release);
        if (faulty) a = 1;
        y.store(1, relaxed);
      },
      [=] { expect(y.load(acquire) == 0 || a == 1); });
}

/// Each side stores to its own flag and then returns the other's.
void store_buffering(auto left, auto right) {
  concurrently([=] { a = left(x, y); }, [=] { b = right(y, x); });
  expect(a == 1 || b == 1);
}

auto with_orders(std::memory_order store, std::memory_order load) {
  return [=](auto& own, auto& other) { return own.store(1, store), other.load(load); };
}

auto with_fence(std::memory_order order) {
  return [=](auto& own, auto& other) {
    return own.store(1, relaxed), fence(order), other.load(relaxed);
  };
}

TWINS(store_buffering_needs_seq_cst_stores, "STALE") {
  store_buffering(with_orders(seq_cst, seq_cst), with_orders(faulty ? release : seq_cst, seq_cst));
}
TWINS(store_buffering_needs_seq_cst_loads, "STALE") {
  store_buffering(with_orders(seq_cst, seq_cst), with_orders(seq_cst, faulty ? acquire : seq_cst));
}
TWINS(store_buffering_needs_seq_cst_fences, "STALE") {
  store_buffering(with_fence(seq_cst), with_fence(faulty ? acq_rel : seq_cst));
}
TWINS(a_seq_cst_fence_sees_seq_cst_stores, "STALE") {
  store_buffering(with_fence(seq_cst), with_orders(faulty ? release : seq_cst, seq_cst));
}
TWINS(a_seq_cst_load_sees_past_a_seq_cst_fence, "STALE") {
  store_buffering(with_fence(seq_cst), with_orders(seq_cst, faulty ? acquire : seq_cst));
}
TWINS(membarrier_fences_both_sides, "STALE") {
  store_buffering(with_fence(relaxed), [=](auto& own, auto& other) {
    own.store(1, relaxed);
    faulty ? fence(seq_cst) : void(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
    return other.load(relaxed);
  });
}

void independent_reads(std::memory_order store, std::memory_order load) {
  concurrently([=] { x.store(1, store); }, [=] { y.store(1, store); },
               [=] { a = x.load(load), b = y.load(load); },
               [=] { c = y.load(load), d = x.load(load); });
  expect(!(a == 1 && b == 0 && c == 1 && d == 0));
}

TWINS(independent_reads_agree_under_seq_cst, "STALE") {
  independent_reads(seq_cst, faulty ? acquire : seq_cst);
}
TWINS(seq_cst_loads_agree_on_relaxed_stores, "STALE") {
  independent_reads(relaxed, faulty ? acquire : seq_cst);
}

TWINS(write_to_read_causality, "STALE") {
  concurrently([] { x.store(1, relaxed); },
               [=] {
                 if (x.load(relaxed) == 1) y.store(1, faulty ? relaxed : release);
               },
               [] { expect(y.load(acquire) == 0 || x.load(relaxed) == 1); });
}

TWINS(release_and_acquire_are_transitive, "STALE") {
  concurrently([] { x.store(1, relaxed), y.store(1, release); },
               [=] {
                 if (y.load(faulty ? relaxed : acquire) == 1) z.store(1, release);
               },
               [] { expect(z.load(acquire) == 0 || x.load(relaxed) == 1); });
}

TWINS(reads_of_one_object_are_coherent, "STALE") {
  std::atomic<int>& second = faulty ? y : x;
  concurrently([&] { second.store(1, relaxed), x.store(2, relaxed); },
               [&] { expect(x.load(relaxed) != 2 || second.load(relaxed) != 0); });
}

TWINS(a_load_may_be_two_stores_stale, "STALE") {
  concurrently(
      [=] { x.store(1, relaxed), x.store(2, relaxed), y.store(1, faulty ? relaxed : release); },
      [] { expect(y.load(acquire) == 0 || x.load(relaxed) != 0); });
}

TWINS(an_update_continues_a_release_sequence, "data race") {
  concurrently([] { a = 1, x.store(1, release); },
               [=] {
                 if (x.load(relaxed) == 1)
                   faulty ? x.store(2, relaxed) : void(x.fetch_add(1, relaxed));
               },
               [] { expect(x.load(acquire) != 2 || a == 1); });
}

TWINS(an_update_is_indivisible, "abort") {
  const auto increment = [=] { faulty ? x.store(x.load() + 1) : void(x.fetch_add(1, relaxed)); };
  concurrently(increment, increment);
  expect(x.load(relaxed) == 2);
}

TWINS(a_failed_swap_has_its_own_order, "data race") {
  concurrently([] { a = 1, x.store(1, release); },
               [=] {
                 int seen = 0;
                 const bool swapped = faulty ? x.compare_exchange_strong(seen, 2, acq_rel, relaxed)
                                             : x.compare_exchange_strong(seen, 2, acq_rel, acquire);
                 expect(swapped || a == 1);
               });
}

// clang's instrumentation does not say that a compare-exchange is weak.
#ifndef __clang__
TWINS(a_weak_swap_may_fail, "SPURIOUSLY") {
  int seen = 0;
  expect(faulty ? x.compare_exchange_weak(seen, 1) : x.compare_exchange_strong(seen, 1));
}
#endif

}  // namespace litmus
