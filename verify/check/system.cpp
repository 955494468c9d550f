// Futexes, clocks, sleeps and entropy.

#include <cerrno>
#include <cinttypes>
#include <cstdint>
#include <ctime>

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <sluice/detail/util/random.hpp>

#include "check/deadlines.hpp"
#include "check/descriptors.hpp"
#include "check/heap.hpp"
#include "check/hook.hpp"
#include "check/memory_model.hpp"
#include "check/report.hpp"
#include "check/scheduler.hpp"
#include "check/settings.hpp"

namespace sluice::check {
namespace {

long failure(int error) {
  errno = error;
  return -1;
}

template <class T>
T* argument_as(long argument) {
  return static_cast<T*>(pointer_to(static_cast<std::uintptr_t>(argument)));
}

/// A wake-up creates no happens-before. One with a bitset wakes every waiter, which is allowed, as
/// a futex may wake spuriously.
long futex(const std::uint32_t* word, int operation, std::uint32_t value, const timespec* timeout,
           std::uint32_t bitset) {
  step();
  const int command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    const bool is_selective = command == FUTEX_WAKE_BITSET && bitset != FUTEX_BITSET_MATCH_ANY;
    const unsigned woken = wake(word, is_selective ? kEveryone : value);
    note("wakes %" PRIu64 " from a futex", woken);
    return woken;
  }
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) {
    refuse("the checker does not model futex operation %d", command);
  }
  check_not_freed({address_of(word), sizeof *word}, "futex wait");
  if (*word != value) {
    note("finds that the futex has changed");
    observe(word, *word);
    return failure(EAGAIN);
  }
  const TimePoint deadline = command == FUTEX_WAIT ? deadline_in(timeout) : deadline_at(timeout);
  return sleep_or_wake_spuriously(word, {"on a futex"}, deadline) ? 0 : failure(ETIMEDOUT);
}

long membarrier(long command) {
  if (command == MEMBARRIER_CMD_QUERY) {
    return MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_PRIVATE_EXPEDITED |
           MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED;
  }
  if (command == MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) return 0;
  step();
  note("fences every thread");
  fence_all_threads();
  return 0;
}

timespec read_timespec() {
  const Duration time = read_clock().time_since_epoch();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {seconds.count(), (time - seconds).count()};
}

int sleep_until(TimePoint deadline) {
  step();
  sleep_on(&deadline, {"for time to pass"}, deadline);
  return 0;
}

/// The numbers repeat in a replay, and in every schedule of a bounded search.
std::uint64_t draw_entropy() {
  static constinit detail::Random drawn(0);
  return detail::Random(drawn.next() + (settings.bound ? 0 : schedule.number)).next();
}

long fill_with_entropy(void* buffer, std::size_t size) {
  for (std::size_t i = 0; i != size; ++i) {
    static_cast<std::uint8_t*>(buffer)[i] = static_cast<std::uint8_t>(draw_entropy());
  }
  return static_cast<long>(size);
}

}  // namespace

// On x86-64 the arguments of a variadic function arrive as those of any other.
SLUICE_HOOK(long, syscall, long number, long a, long b, long c, long d, long e, long f) {
  const auto original = [&] { return original_syscall(number, a, b, c, d, e, f); };
  const Call call;
  if (!call) return original();
  switch (number) {
    case SYS_futex:
      return futex(argument_as<std::uint32_t>(a), static_cast<int>(b),
                   static_cast<std::uint32_t>(c), argument_as<timespec>(d),
                   static_cast<std::uint32_t>(f));
    case SYS_membarrier: return membarrier(static_cast<int>(a));
    case SYS_sched_yield: return yield(), step(), 0;
    case SYS_clock_gettime: return *argument_as<timespec>(b) = read_timespec(), 0;
    case SYS_nanosleep: return sleep_until(deadline_in(argument_as<timespec>(a)));
    case SYS_getrandom: return fill_with_entropy(argument_as<void>(a), static_cast<std::size_t>(b));
    case SYS_mprotect:
      return mprotect(argument_as<void>(a), static_cast<std::size_t>(b), static_cast<int>(c));
    case SYS_read: before_input(static_cast<int>(a)); break;
    case SYS_write: before_output(static_cast<int>(a)); break;
    case SYS_close: before_change(); break;
    default: break;
  }
  return original();
}

// Clocks.

SLUICE_HOOK(int, clock_gettime, clockid_t clock, timespec* time) {
  const Call call;
  if (!call) return original_clock_gettime(clock, time);
  *time = read_timespec();
  return 0;
}

SLUICE_HOOK(int, timespec_get, timespec* time, int base) {
  const Call call;
  if (!call || base != TIME_UTC) return original_timespec_get(time, base);
  *time = read_timespec();
  return base;
}

SLUICE_HOOK(int, gettimeofday, timeval* time, void* zone) {
  const Call call;
  if (!call || time == nullptr) return original_gettimeofday(time, zone);
  const timespec exact = read_timespec();
  *time = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

SLUICE_HOOK(std::time_t, time, std::time_t* copy) {
  const Call call;
  if (!call) return original_time(copy);
  const std::time_t seconds = read_timespec().tv_sec;
  if (copy != nullptr) *copy = seconds;
  return seconds;
}

// Sleeps.

SLUICE_HOOK(int, nanosleep, const timespec* time, timespec* left) {
  const Call call;
  return call ? sleep_until(deadline_in(time)) : original_nanosleep(time, left);
}

SLUICE_HOOK(int, clock_nanosleep, clockid_t clock, int flags, const timespec* time,
            timespec* left) {
  const Call call;
  if (!call) return original_clock_nanosleep(clock, flags, time, left);
  return sleep_until((flags & TIMER_ABSTIME) != 0 ? deadline_at(time) : deadline_in(time));
}

SLUICE_HOOK(int, usleep, useconds_t time) {
  const Call call;
  return call ? sleep_until(now() + std::chrono::microseconds(time)) : original_usleep(time);
}

SLUICE_HOOK(unsigned, sleep, unsigned time) {
  const Call call;
  if (!call) return original_sleep(time);
  sleep_until(now() + std::chrono::seconds(time));
  return 0;
}

// Entropy.

SLUICE_HOOK(ssize_t, getrandom, void* buffer, std::size_t size, unsigned flags) {
  const Call call;
  return call ? fill_with_entropy(buffer, size) : original_getrandom(buffer, size, flags);
}

SLUICE_HOOK(int, getentropy, void* buffer, std::size_t size) {
  const Call call;
  return call ? (fill_with_entropy(buffer, size), 0) : original_getentropy(buffer, size);
}

// std::random_device::_M_getval()
SLUICE_HOOK(unsigned, _ZNSt13random_device9_M_getvalEv, void* device) {
  const Call call;
  return call ? static_cast<unsigned>(draw_entropy())
              : original__ZNSt13random_device9_M_getvalEv(device);
}

}  // namespace sluice::check
