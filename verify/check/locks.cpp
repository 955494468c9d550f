// The locks and waits of pthreads, and one-time initialisation.
//
// A lock's state stays in the real object, and changes by the real calls that do not block. So
// recursion, error checks and static initialisers are the C library's. Only the waiting is ours.

#include <cerrno>
#include <cinttypes>
#include <cstdint>
#include <optional>

#include <pthread.h>
#include <semaphore.h>

#include "check/deadlines.hpp"
#include "check/heap.hpp"
#include "check/hook.hpp"
#include "check/instrumentation.hpp"
#include "check/memory_model.hpp"
#include "check/scheduler.hpp"
#include "check/shadow.hpp"

namespace sluice::check {
namespace {

struct Lock {
  const Thread* holder = nullptr;  // Null if only readers hold it.
  unsigned depth = 0;
  VectorClock unlocked;
};

/// Released by a reader's unlock, and acquired only by writers.
struct ReadersClock : VectorClock {};

enum class Hold { exclusive, shared, none };

struct LockKind {
  const char* waiting;  // These two are for the report.
  const char* taken;
  Hold hold;
};

constexpr LockKind kMutex{"for a mutex", "locks", Hold::exclusive};
constexpr LockKind kSpinLock{"for a spin lock", "locks", Hold::exclusive};
constexpr LockKind kWriteLock{"for a write lock", "locks for writing", Hold::exclusive};
constexpr LockKind kReadLock{"for a read lock", "locks for reading", Hold::shared};
constexpr LockKind kSemaphore{"on a semaphore", "takes a permit", Hold::none};

void step_on(const volatile void* object) {
  step();
  check_not_freed({address_of(object), 1}, "use");
}

/// Using a lock counts as a read, so it races only with construction and destruction.
void record_use(const volatile void* object) { access(object, 1, AccessKind::read); }

/// `attempt` returns 0, EBUSY or another error. Without a deadline there is only one attempt.
int acquire_lock(const volatile void* object, const LockKind& kind,
                 std::optional<TimePoint> deadline, auto attempt) {
  for (;;) {
    step_on(object);
    Lock& lock = state_of<Lock>(object);
    const int error = attempt();
    if (error == 0) {
      lock.unlocked.acquire();
      if (&kind == &kWriteLock) state_of<ReadersClock>(object).acquire();
      if (kind.hold == Hold::exclusive) lock.holder = self, ++lock.depth;
      note(kind.taken);
      record_use(object);
    }
    if (error != EBUSY) return error;
    if (!deadline) {
      note("finds it taken");
      observe(object, 0);
      return EBUSY;
    }
    const Reason reason{kind.waiting, &lock.holder};
    if (!sleep_on(const_cast<const void*>(object), reason, *deadline)) return ETIMEDOUT;
  }
}

/// Records an unlock or a post. Call it after the real one, with no step between.
void record_release(const volatile void* object, Hold hold) {
  Lock& lock = state_of<Lock>(object);
  note(hold == Hold::none ? "posts" : "unlocks");
  record_use(object);
  (hold == Hold::shared ? state_of<ReadersClock>(object) : lock.unlocked).release();
  if (hold == Hold::exclusive && lock.depth != 0 && --lock.depth == 0) lock.holder = nullptr;
  wake(const_cast<const void*>(object));
  // Here and not on locking, so that a thread which polls under the lock yields only once it has
  // released it.
  if (hold != Hold::none) observe(object, 1);
}

int destroy(const volatile void* object, const Call& call) {
  if (call) access(object, 1, AccessKind::write);
  return 0;
}

}  // namespace

// Mutexes.

SLUICE_HOOK(int, pthread_mutex_trylock, pthread_mutex_t* mutex) {
  const auto attempt = [&] { return original_pthread_mutex_trylock(mutex); };
  const Call call;
  return call ? acquire_lock(mutex, kMutex, std::nullopt, attempt) : attempt();
}

static int lock_mutex(pthread_mutex_t* mutex, TimePoint deadline) {
  return acquire_lock(mutex, kMutex, deadline, [&] {
    if (state_of<Lock>(mutex).holder != self) return original_pthread_mutex_trylock(mutex);
    const timespec past{};  // Unlike trylock, this can say EDEADLK.
    const int error = pthread_mutex_timedlock(mutex, &past);
    return error == ETIMEDOUT ? EBUSY : error;
  });
}

SLUICE_HOOK(int, pthread_mutex_lock, pthread_mutex_t* mutex) {
  const Call call;
  return call ? lock_mutex(mutex, kNever) : original_pthread_mutex_lock(mutex);
}

SLUICE_HOOK(int, pthread_mutex_timedlock, pthread_mutex_t* mutex, const timespec* until) {
  const Call call;
  return call ? lock_mutex(mutex, deadline_at(until))
              : original_pthread_mutex_timedlock(mutex, until);
}

SLUICE_HOOK(int, pthread_mutex_clocklock, pthread_mutex_t* mutex, clockid_t clock,
            const timespec* until) {
  const Call call;
  return call ? lock_mutex(mutex, deadline_at(until))
              : original_pthread_mutex_clocklock(mutex, clock, until);
}

SLUICE_HOOK(int, pthread_mutex_unlock, pthread_mutex_t* mutex) {
  const Call call;
  if (call) step_on(mutex);
  const int error = original_pthread_mutex_unlock(mutex);
  if (call && error == 0) record_release(mutex, Hold::exclusive);
  return error;
}

SLUICE_HOOK(int, pthread_mutex_destroy, pthread_mutex_t* mutex) {
  const int error = original_pthread_mutex_destroy(mutex);
  return error != 0 ? error : destroy(mutex, Call());
}

// Spin locks.

SLUICE_HOOK(int, pthread_spin_trylock, pthread_spinlock_t* lock) {
  const auto attempt = [&] { return original_pthread_spin_trylock(lock); };
  const Call call;
  return call ? acquire_lock(lock, kSpinLock, std::nullopt, attempt) : attempt();
}

SLUICE_HOOK(int, pthread_spin_lock, pthread_spinlock_t* lock) {
  const Call call;
  if (!call) return original_pthread_spin_lock(lock);
  return acquire_lock(lock, kSpinLock, kNever, [&] { return original_pthread_spin_trylock(lock); });
}

SLUICE_HOOK(int, pthread_spin_unlock, pthread_spinlock_t* lock) {
  const Call call;
  if (call) step_on(lock);
  const int error = original_pthread_spin_unlock(lock);
  if (call) record_release(lock, Hold::exclusive);
  return error;
}

// Read-write locks.

#define SLUICE_RWLOCK_HOOKS(mode, kind)                                                           \
  SLUICE_HOOK(int, pthread_rwlock_try##mode, pthread_rwlock_t* lock) {                            \
    const auto attempt = [&] { return original_pthread_rwlock_try##mode(lock); };                 \
    const Call call;                                                                              \
    return call ? acquire_lock(lock, kind, std::nullopt, attempt) : attempt();                    \
  }                                                                                               \
  static int take_##mode(const Call& call, pthread_rwlock_t* lock, const timespec* until) {       \
    const auto attempt = [&] { return original_pthread_rwlock_try##mode(lock); };                 \
    return call ? acquire_lock(lock, kind, deadline_at(until), attempt) : attempt();              \
  }                                                                                               \
  SLUICE_DEFINE(int, pthread_rwlock_##mode, pthread_rwlock_t* lock) {                             \
    return take_##mode(Call(), lock, nullptr);                                                    \
  }                                                                                               \
  SLUICE_DEFINE(int, pthread_rwlock_timed##mode, pthread_rwlock_t* lock, const timespec* until) { \
    return take_##mode(Call(), lock, until);                                                      \
  }                                                                                               \
  SLUICE_DEFINE(int, pthread_rwlock_clock##mode, pthread_rwlock_t* lock, clockid_t,               \
                const timespec* until) {                                                          \
    return take_##mode(Call(), lock, until);                                                      \
  }
SLUICE_RWLOCK_HOOKS(rdlock, kReadLock)
SLUICE_RWLOCK_HOOKS(wrlock, kWriteLock)

SLUICE_HOOK(int, pthread_rwlock_unlock, pthread_rwlock_t* lock) {
  const Call call;
  if (call) step_on(lock);
  const int error = original_pthread_rwlock_unlock(lock);
  if (call)
    record_release(lock, state_of<Lock>(lock).holder == self ? Hold::exclusive : Hold::shared);
  return error;
}

// Semaphores.

static int take_permit(const Call& call, sem_t* semaphore, std::optional<TimePoint> deadline) {
  if (!call) return sem_trywait(semaphore);
  const int error = acquire_lock(semaphore, kSemaphore, deadline, [&] {
    const int program_errno = errno;
    const bool taken = sem_trywait(semaphore) == 0;
    errno = program_errno;
    return taken ? 0 : EBUSY;
  });
  if (error == 0) return 0;
  errno = error == EBUSY ? EAGAIN : error;
  return -1;
}

SLUICE_HOOK(int, sem_trywait, sem_t* semaphore) {
  const Call call;
  return call ? take_permit(call, semaphore, std::nullopt) : original_sem_trywait(semaphore);
}

SLUICE_HOOK(int, sem_wait, sem_t* semaphore) {
  const Call call;
  return call ? take_permit(call, semaphore, kNever) : original_sem_wait(semaphore);
}

SLUICE_DEFINE(int, sem_timedwait, sem_t* semaphore, const timespec* until) {
  return take_permit(Call(), semaphore, deadline_at(until));
}

SLUICE_DEFINE(int, sem_clockwait, sem_t* semaphore, clockid_t /*clock*/, const timespec* until) {
  return take_permit(Call(), semaphore, deadline_at(until));
}

SLUICE_HOOK(int, sem_post, sem_t* semaphore) {
  const Call call;
  if (call) step_on(semaphore);
  const int result = original_sem_post(semaphore);
  if (call && result == 0) record_release(semaphore, Hold::none);
  return result;
}

SLUICE_HOOK(int, sem_getvalue, sem_t* semaphore, int* value) {
  const Call call;
  if (call) step_on(semaphore);
  const int result = original_sem_getvalue(semaphore, value);
  if (call) observe(semaphore, static_cast<std::uint64_t>(*value));
  return result;
}

// Condition variables. A notification orders no memory; the mutex does.

static int wait_on(const Call& call, pthread_cond_t* condition, pthread_mutex_t* mutex,
                   const timespec* until) {
  if (!call) return until == nullptr ? 0 : ETIMEDOUT;  // There is no other thread.
  step_on(condition);
  record_use(condition);
  if (const int error = original_pthread_mutex_unlock(mutex)) return error;
  record_release(mutex, Hold::exclusive);
  const bool woken =
      sleep_or_wake_spuriously(condition, {"on a condition variable"}, deadline_at(until));
  lock_mutex(mutex, kNever);
  return woken ? 0 : ETIMEDOUT;
}

static int notify(const Call& call, pthread_cond_t* condition, unsigned count) {
  if (!call) return 0;
  step_on(condition);
  record_use(condition);
  note("notifies, and wakes %" PRIu64, wake(condition, count));
  return 0;
}

SLUICE_DEFINE(int, pthread_cond_wait, pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return wait_on(Call(), condition, mutex, nullptr);
}

SLUICE_DEFINE(int, pthread_cond_timedwait, pthread_cond_t* condition, pthread_mutex_t* mutex,
              const timespec* until) {
  return wait_on(Call(), condition, mutex, until);
}

SLUICE_DEFINE(int, pthread_cond_clockwait, pthread_cond_t* condition, pthread_mutex_t* mutex,
              clockid_t /*clock*/, const timespec* until) {
  return wait_on(Call(), condition, mutex, until);
}

SLUICE_DEFINE(int, pthread_cond_signal, pthread_cond_t* condition) {
  return notify(Call(), condition, 1);
}

SLUICE_DEFINE(int, pthread_cond_broadcast, pthread_cond_t* condition) {
  return notify(Call(), condition, kEveryone);
}

SLUICE_DEFINE(int, pthread_cond_destroy, pthread_cond_t* condition) {
  return destroy(condition, Call());
}

// Barriers.

namespace {

struct Barrier {
  unsigned count = 1;
  unsigned arrived = 0;
  VectorClock* round = nullptr;
};

}  // namespace

SLUICE_DEFINE(int, pthread_barrier_init, pthread_barrier_t* barrier,
              const pthread_barrierattr_t* /*attributes*/, unsigned count) {
  if (count == 0) return EINVAL;
  if (const Call call; call) state_of<Barrier>(barrier) = {.count = count};
  return 0;
}

SLUICE_DEFINE(int, pthread_barrier_destroy, pthread_barrier_t* /*barrier*/) { return 0; }

SLUICE_DEFINE(int, pthread_barrier_wait, pthread_barrier_t* object) {
  const Call call;
  if (!call) return PTHREAD_BARRIER_SERIAL_THREAD;
  step_on(object);
  note("arrives at a barrier");
  Barrier& barrier = state_of<Barrier>(object);
  if (barrier.arrived == 0) barrier.round = make<VectorClock>();
  VectorClock& round = *barrier.round;
  round.release();
  const bool is_last = ++barrier.arrived == barrier.count;
  if (is_last) {
    barrier.arrived = 0;
    wake(&round);
  } else {
    sleep_on(&round, {"at a barrier"});
  }
  round.acquire();
  return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

// One-time initialisation. The initialiser runs under a lock, which is released if it throws.

namespace {

constexpr LockKind kInitialisation{"for an initialisation", "may initialise", Hold::exclusive};

void begin_initialising(const void* flag) {
  acquire_lock(flag, kInitialisation, kNever,
               [&] { return state_of<Lock>(flag).depth == 0 ? 0 : EBUSY; });
}

void end_initialising(const void* flag, const Call& call) {
  if (call) record_release(flag, Hold::exclusive);
}

}  // namespace

SLUICE_HOOK(int, pthread_once, pthread_once_t* flag, void (*function)()) {
  constexpr pthread_once_t kDone = 2;  // As glibc has it.
  {
    const Call call;
    if (!call) return original_pthread_once(flag, function);
    if (*flag == kDone) {
      if (schedule.is_concurrent) state_of<Lock>(flag).unlocked.acquire();
      return 0;
    }
    begin_initialising(flag);
    if (*flag == kDone) return end_initialising(flag, call), 0;
  }
  struct End {
    ~End() { end_initialising(flag, Call(pc)); }
    const void* flag;
    const void* pc;
  } const end{flag, __builtin_return_address(0)};
  return original_pthread_once(flag, function);
}

// The guard of a static. The program itself loads its first byte, which says "done".

SLUICE_DEFINE(int, __cxa_guard_acquire, std::uint8_t* guard) {
  const Call call;
  if (call) begin_initialising(guard);
  if (*guard == 0) return 1;
  end_initialising(guard, call);
  return 0;
}

SLUICE_DEFINE(void, __cxa_guard_release, std::uint8_t* guard) {
  const Call call;
  if (call) store_release(guard, 1);
  *guard = 1;
  end_initialising(guard, call);
}

SLUICE_DEFINE(void, __cxa_guard_abort, std::uint8_t* guard) { end_initialising(guard, Call()); }

}  // namespace sluice::check
