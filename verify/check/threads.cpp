// Starting, ending and joining threads, and libstdc++'s uninstrumented reference counts.

#include <cerrno>
#include <cinttypes>
#include <climits>
#include <cstdlib>
#include <exception>

#include <pthread.h>
#include <sched.h>

#include "check/deadlines.hpp"
#include "check/hook.hpp"
#include "check/memory_model.hpp"
#include "check/report.hpp"
#include "check/scheduler.hpp"
#include "check/shadow.hpp"
#include "check/signals.hpp"

namespace sluice::check {
namespace {

/// What hardware_concurrency() says, so that a pool has the same size on every machine.
constexpr int kProcessors = 4;

struct Launch {
  Thread* thread;
  void* (*function)(void*);
  void* argument;
};

/// Released when a thread ends, and acquired by its join.
struct EndClock : VectorClock {};

constinit pthread_key_t ending_key;

// A thread must hold the baton while its thread-locals are destroyed. The destructors of pthread
// keys run last, in rounds, so this one asks to be called again until the final round. The thread
// then sleeps for good, as the rest of its exit would race with the others.
void end_after_other_keys(void* round) {
  if (address_of(round) < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(ending_key, pointer_to(address_of(round) + 1));
    return;
  }
  {
    const Call call(nullptr);
    if (!call) return;
    note("ends");
    state_of<EndClock>(self).release();
    end_thread();
  }
  std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe): main has called pthread_exit()
}

void end_after_destructors() {
  static constinit bool has_key = false;
  if (!std::exchange(has_key, true)) pthread_key_create(&ending_key, end_after_other_keys);
  pthread_setspecific(ending_key, pointer_to(1));
}

void* run_thread(void* start) {
  const Launch& launch = *static_cast<Launch*>(start);
  await_baton(*launch.thread);
  receive_signals();
  end_after_destructors();
  in_program = self;
  return self->result = launch.function(launch.argument);
}

Thread* thread_with(pthread_t handle) {
  for (Thread* thread : all_threads()) {
    if (pthread_equal(thread->handle, handle) != 0) return thread;
  }
  return nullptr;
}

int join(pthread_t handle, void** result, TimePoint deadline) {
  step();
  Thread* const thread = thread_with(handle);
  if (thread == nullptr) return ESRCH;
  if (thread == self) return EDEADLK;
  while (!thread->has_ended) {
    if (!sleep_on(thread, {"to join", &thread}, deadline)) return ETIMEDOUT;
  }
  state_of<EndClock>(thread).acquire();
  note("joins T%" PRIu64, thread->number);
  if (result != nullptr) *result = thread->result;
  return 0;
}

}  // namespace

SLUICE_HOOK(int, pthread_create, pthread_t* handle, const pthread_attr_t* wanted,
            void* (*function)(void*), void* argument) {
  const Call call;
  if (!call) {
    refuse(
        "a thread is started where the checker cannot run it: in a shared library's "
        "constructor, or after fork()");
  }
  if (self->frame->caller == nullptr) {
    refuse(
        "a thread is started by code that is not instrumented. Compile all of the program with "
        "the flags of sluice-check.");
  }

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t stack_size = 0;
  pthread_attr_getstacksize(wanted != nullptr ? wanted : &attributes, &stack_size);
  Thread& thread = add_thread();
  thread.stack = allocate_stack(stack_size + kMiB / 4);  // The checker runs on it too.
  pthread_attr_setstack(&attributes, pointer_to(thread.stack.begin), thread.stack.size);
  auto* const launch = make<Launch>(Launch{&thread, function, argument});
  if (const int error = original_pthread_create(handle, &attributes, run_thread, launch)) {
    refuse("the system cannot start a thread (error %d)", error);
  }
  pthread_attr_destroy(&attributes);
  thread.handle = *handle;
  note("starts T%" PRIu64, thread.number);
  step();
  return 0;
}

SLUICE_DEFINE(int, pthread_join, pthread_t handle, void** result) {
  const Call call;
  return call ? join(handle, result, kNever) : ESRCH;
}

SLUICE_DEFINE(int, pthread_tryjoin_np, pthread_t handle, void** result) {
  const Call call;
  const int error = call ? join(handle, result, now()) : ESRCH;
  return error == ETIMEDOUT ? EBUSY : error;
}

SLUICE_DEFINE(int, pthread_timedjoin_np, pthread_t handle, void** result, const timespec* until) {
  const Call call;
  return call ? join(handle, result, deadline_at(until)) : ESRCH;
}

SLUICE_DEFINE(int, pthread_clockjoin_np, pthread_t handle, void** result, clockid_t /*clock*/,
              const timespec* until) {
  const Call call;
  return call ? join(handle, result, deadline_at(until)) : ESRCH;
}

SLUICE_HOOK(void, pthread_exit, void* result) {
  if (const Call call; call) {
    self->result = result;
    end_after_destructors();
  }
  original_pthread_exit(result);
}

SLUICE_DEFINE(int, pthread_cancel, pthread_t /*handle*/) {
  const Call call;
  refuse("the checker does not model pthread_cancel()");
}

SLUICE_HOOK(int, pthread_kill, pthread_t handle, int signal) {
  if (const Call call; call && signal != 0 && pthread_equal(handle, self->handle) == 0) {
    refuse("the checker does not model signals between threads");
  }
  return original_pthread_kill(handle, signal);
}

SLUICE_DEFINE(int, thrd_create, void* /*handle*/, void* /*function*/, void* /*argument*/) {
  const Call call;
  refuse("the checker does not model C's <threads.h>");
}

SLUICE_HOOK(int, sched_yield) {
  const Call call;
  if (!call) return original_sched_yield();
  yield();
  step();
  note("yields");
  return 0;
}

SLUICE_DEFINE(int, get_nprocs) { return kProcessors; }

SLUICE_HOOK(int, sched_getcpu) {
  return in_program == nullptr ? original_sched_getcpu()
                               : static_cast<int>(self->number) % kProcessors;
}

// libstdc++ counts the references to an exception with atomics that are not instrumented, and the
// thread that drops the last one runs the destructor.

// std::exception_ptr::_M_release()
SLUICE_HOOK(void, _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv, void** exception) {
  if (const Call call; call && *exception != nullptr && schedule.is_concurrent) {
    // Just before the object, where its destructor does not write.
    VectorClock& references = state_of<VectorClock>(pointer_to(address_of(*exception) - 1));
    references.release();
    references.acquire();
  }
  original__ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(exception);
}

SLUICE_HOOK(void, __cxa_end_catch) {
  static_cast<void>(std::current_exception());  // Drops a reference, in the way above.
  original___cxa_end_catch();
}

}  // namespace sluice::check
