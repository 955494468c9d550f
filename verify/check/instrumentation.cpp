// What -fsanitize=thread makes a program call: one function for each access, atomic or not.

#include "check/instrumentation.hpp"

#include <atomic>
#include <cinttypes>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

#include "check/heap.hpp"
#include "check/hook.hpp"
#include "check/memory_model.hpp"
#include "check/report.hpp"
#include "check/scheduler.hpp"
#include "check/shadow.hpp"

// One byte for each of libsluice's own instrumented files; see own_unit.hpp.
extern "C" [[gnu::weak]] const char __start_sluice_check_units[];
extern "C" [[gnu::weak]] const char __stop_sluice_check_units[];

namespace sluice::check {
namespace {

constexpr unsigned kSpuriousFailureOdds = 16;

constinit std::ptrdiff_t instrumented_units = 0;

void plain_access(const volatile void* object, std::size_t size, AccessKind use,
                  const void* pc = __builtin_return_address(0)) {
  const Call call(pc);
  if (!call || size == 0) return;
  count_access(address_of(object), use == AccessKind::write);
  access(object, size, use);
}

/// The standard library copies memory that it guards with atomics which the checker cannot see.
void library_access(const void* object, std::size_t size, AccessKind use,
                    const void* pc = __builtin_return_address(0)) {
  if (in_program != nullptr && !is_in_standard_library(pc)) plain_access(object, size, use, pc);
}

/// g++ may add flags for lock elision in the high bits.
std::memory_order to_order(int order) { return static_cast<std::memory_order>(order & 7); }

/// One step on an atomic object. Memory holds the newest value, so the kernel and a debugger see
/// it.
template <class T>
class AtomicStep {
 public:
  explicit AtomicStep(const volatile T* object) : object_(const_cast<T*>(object)) {
    step();
    check_not_freed({address_of(object), sizeof(T)}, "atomic access");
    newest_ = *object;
    if (!schedule.is_concurrent) return;
    stores_ = &state_of<SizedStores>(object);
    stores_->match_memory(newest_);
  }

  [[nodiscard]] T newest() const { return newest_; }

  T load(std::memory_order order) {
    const T value = stores_ == nullptr ? newest_ : static_cast<T>(stores_->load(order));
    if (value == newest_) {
      note("loads %#" PRIx64, to_64_bits(value));
    } else {
      note_deviation("loads a STALE %#" PRIx64, to_64_bits(value));
    }
    finish_reading(value);
    return value;
  }

  void fail_to_swap(std::memory_order order) {
    if (stores_ != nullptr) stores_->load_newest(order);
    finish_reading(newest_);
  }

  void store(T value, std::memory_order order) {
    if (stores_ != nullptr) stores_->store(value, order);
    finish_writing("stores %#" PRIx64, value);
  }

  void update(const char* what, T value, std::memory_order order) {
    if (stores_ != nullptr) stores_->update(value, order);
    finish_writing(what, value);
  }

  /// For the history and the spin detector.
  static std::uint64_t to_64_bits(Bits value) {
    return static_cast<std::uint64_t>(value ^ value >> 64);
  }

 private:
  /// A type of its own for each T, so that atomics of different sizes share no state.
  struct SizedStores : Stores {};

  void finish_reading(T value) {
    access(object_, sizeof(T), AccessKind::atomic_read);
    observe(object_, to_64_bits(value));
  }

  void finish_writing(const char* what, T value) {
    note(what, to_64_bits(value));
    access(object_, sizeof(T), AccessKind::atomic_write);
    *object_ = value;
    observe_change(object_, to_64_bits(newest_), to_64_bits(value));
  }

  volatile T* object_;
  T newest_;
  Stores* stores_ = nullptr;
};

// Outside a schedule a process has one thread, so plain accesses will do.

template <class T>
T load(const Call& call, const volatile T* object, int order) {
  return call ? AtomicStep<T>(object).load(to_order(order)) : *object;
}

template <class T>
void store(const Call& call, volatile T* object, T value, int order) {
  if (call) return AtomicStep<T>(object).store(value, to_order(order));
  *object = value;
}

template <class T>
T update(const Call& call, volatile T* object, T operand, int order, auto function) {
  if (!call) {
    const T old = *object;
    *object = static_cast<T>(function(old, operand));
    return old;
  }
  AtomicStep<T> atomic(object);
  atomic.update("updates to %#" PRIx64, static_cast<T>(function(atomic.newest(), operand)),
                to_order(order));
  return atomic.newest();
}

enum class Strength { weak, strong };

template <class T>
bool compare_exchange(const Call& call, Strength strength, volatile T* object, T& expected,
                      T desired, int order, int failure_order) {
  if (!call) {
    const T old = *object;
    if (old == expected) *object = desired;
    return std::exchange(expected, old) == old;
  }
  AtomicStep<T> atomic(object);
  if (atomic.newest() != expected) {
    expected = atomic.newest();
    note("fails to swap; finds %#" PRIx64, atomic.to_64_bits(expected));
  } else if (strength == Strength::weak && schedule.search->deviate(kSpuriousFailureOdds)) {
    note_deviation("FAILS SPURIOUSLY to swap");
  } else {
    atomic.update("swaps in %#" PRIx64, desired, to_order(order));
    return true;
  }
  atomic.fail_to_swap(to_order(failure_order));
  return false;
}

constexpr auto kReplace = [](auto /*old*/, auto operand) { return operand; };
constexpr auto kNand = [](auto old, auto operand) { return ~(old & operand); };

}  // namespace

void require_instrumentation() {
  if (instrumented_units > __stop_sluice_check_units - __start_sluice_check_units) return;
  refuse(
      "the program is not instrumented. Compile it with the flags of sluice-check, as well as "
      "linking it with them.");
}

void store_release(std::uint8_t* object, std::uint8_t value) {
  AtomicStep<std::uint8_t>(object).store(value, std::memory_order_release);
}

SLUICE_DEFINE(void, __tsan_init) { ++instrumented_units; }

SLUICE_DEFINE(void, __tsan_func_entry, const void* return_address) {
  if (Thread* const thread = in_program) {
    thread->frame = thread->frame->callee(return_address);
  } else if (self == nullptr && schedule.search != nullptr) {
    refuse(
        "the program runs code on a thread that pthread_create() did not start, which the "
        "checker does not model");
  }
}

SLUICE_DEFINE(void, __tsan_func_exit) {
  Thread* const thread = in_program;
  if (thread != nullptr && thread->frame->caller != nullptr) thread->frame = thread->frame->caller;
}

// Ordinary accesses.

#define SLUICE_ACCESSES(kind, size)                               \
  SLUICE_DEFINE(void, __tsan_##kind##read##size, void* object) {  \
    plain_access(object, size, AccessKind::read);                 \
  }                                                               \
  SLUICE_DEFINE(void, __tsan_##kind##write##size, void* object) { \
    plain_access(object, size, AccessKind::write);                \
  }
SLUICE_ACCESSES(, 1)
SLUICE_ACCESSES(, 2)
SLUICE_ACCESSES(, 4)
SLUICE_ACCESSES(, 8)
SLUICE_ACCESSES(, 16)
SLUICE_ACCESSES(unaligned_, 2)
SLUICE_ACCESSES(unaligned_, 4)
SLUICE_ACCESSES(unaligned_, 8)
SLUICE_ACCESSES(unaligned_, 16)

SLUICE_DEFINE(void, __tsan_read_range, void* object, std::size_t size) {
  plain_access(object, size, AccessKind::read);
}
SLUICE_DEFINE(void, __tsan_write_range, void* object, std::size_t size) {
  plain_access(object, size, AccessKind::write);
}
SLUICE_DEFINE(void, __tsan_vptr_read, void** vptr) {
  plain_access(vptr, sizeof *vptr, AccessKind::read);
}
SLUICE_DEFINE(void, __tsan_vptr_update, void** vptr, void* value) {
  // A destructor stores the vptr that is there already before it joins the object's threads. That
  // changes nothing, so it counts as a read.
  plain_access(vptr, sizeof *vptr, *vptr == value ? AccessKind::read : AccessKind::write);
}

SLUICE_HOOK(void*, memmove, void* to, const void* from, std::size_t size) {
  library_access(from, size, AccessKind::read);
  library_access(to, size, AccessKind::write);
  return original_memmove(to, from, size);
}
SLUICE_HOOK(void*, memset, void* to, int byte, std::size_t size) {
  library_access(to, size, AccessKind::write);
  return original_memset(to, byte, size);
}
SLUICE_HOOK(int, memcmp, const void* a, const void* b, std::size_t size) {
  library_access(a, size, AccessKind::read);
  library_access(b, size, AccessKind::read);
  return original_memcmp(a, b, size);
}

#define SLUICE_ALIAS(name, other) __asm__(".weak " #name "\n.set " #name ", " #other)
SLUICE_ALIAS(memcpy, memmove);
SLUICE_ALIAS(__tsan_memcpy, memmove);
SLUICE_ALIAS(__tsan_memmove, memmove);
SLUICE_ALIAS(__tsan_memset, memset);

// Atomics.

#define SLUICE_UPDATE(bits, T, name, function)                                            \
  SLUICE_DEFINE(T, __tsan_atomic##bits##_##name, std::add_pointer_t<T> object, T operand, \
                int order) {                                                              \
    return update(Call(), object, operand, order, function);                              \
  }
#define SLUICE_COMPARE_EXCHANGE(bits, T, strength)                                         \
  SLUICE_DEFINE(int, __tsan_atomic##bits##_compare_exchange_##strength,                    \
                std::add_pointer_t<T> object, std::add_pointer_t<T> expected, T desired,   \
                int order, int failure_order) {                                            \
    return compare_exchange(Call(), Strength::strength, object, *expected, desired, order, \
                            failure_order);                                                \
  }
#define SLUICE_ATOMICS(bits, T)                                                                  \
  SLUICE_DEFINE(T, __tsan_atomic##bits##_load, const T* object, int order) {                     \
    return load(Call(), object, order);                                                          \
  }                                                                                              \
  SLUICE_DEFINE(void, __tsan_atomic##bits##_store, std::add_pointer_t<T> object, T value,        \
                int order) {                                                                     \
    store(Call(), object, value, order);                                                         \
  }                                                                                              \
  SLUICE_DEFINE(T, __tsan_atomic##bits##_compare_exchange_val, std::add_pointer_t<T> object,     \
                T expected, T desired, int order, int failure_order) {                           \
    compare_exchange(Call(), Strength::strong, object, expected, desired, order, failure_order); \
    return expected;                                                                             \
  }                                                                                              \
  SLUICE_COMPARE_EXCHANGE(bits, T, strong)                                                       \
  SLUICE_COMPARE_EXCHANGE(bits, T, weak)                                                         \
  SLUICE_UPDATE(bits, T, exchange, kReplace)                                                     \
  SLUICE_UPDATE(bits, T, fetch_add, std::plus())                                                 \
  SLUICE_UPDATE(bits, T, fetch_sub, std::minus())                                                \
  SLUICE_UPDATE(bits, T, fetch_and, std::bit_and())                                              \
  SLUICE_UPDATE(bits, T, fetch_or, std::bit_or())                                                \
  SLUICE_UPDATE(bits, T, fetch_xor, std::bit_xor())                                              \
  SLUICE_UPDATE(bits, T, fetch_nand, kNand)
SLUICE_ATOMICS(8, std::uint8_t)
SLUICE_ATOMICS(16, std::uint16_t)
SLUICE_ATOMICS(32, std::uint32_t)
SLUICE_ATOMICS(64, std::uint64_t)
SLUICE_ATOMICS(128, Bits)

SLUICE_DEFINE(void, __tsan_atomic_thread_fence, int order) {
  const Call call;
  if (!call) return;
  step();
  note("fences");
  fence(to_order(order));
}
SLUICE_DEFINE(void, __tsan_atomic_signal_fence, int /*order*/) {}

// Annotations, which libraries make when they find themselves under ThreadSanitizer. Those that
// describe their atomics add nothing to what the checker sees, and those that suppress reports
// are ignored.

SLUICE_DEFINE(void, __tsan_acquire, void* object) {
  if (const Call call; call) state_of<VectorClock>(object).acquire();
}
SLUICE_DEFINE(void, __tsan_release, void* object) {
  if (const Call call; call) state_of<VectorClock>(object).release();
}
SLUICE_DEFINE(void, sluice_check_ignore) {}
SLUICE_ALIAS(__tsan_ignore_thread_begin, sluice_check_ignore);
SLUICE_ALIAS(__tsan_ignore_thread_end, sluice_check_ignore);
SLUICE_ALIAS(__tsan_mutex_create, sluice_check_ignore);
SLUICE_ALIAS(__tsan_mutex_destroy, sluice_check_ignore);
SLUICE_ALIAS(__tsan_mutex_pre_lock, sluice_check_ignore);
SLUICE_ALIAS(__tsan_mutex_post_lock, sluice_check_ignore);
SLUICE_ALIAS(__tsan_mutex_pre_unlock, sluice_check_ignore);
SLUICE_ALIAS(__tsan_mutex_post_unlock, sluice_check_ignore);
SLUICE_ALIAS(__tsan_mutex_pre_signal, sluice_check_ignore);
SLUICE_ALIAS(__tsan_mutex_post_signal, sluice_check_ignore);
SLUICE_ALIAS(AnnotateHappensBefore, sluice_check_ignore);
SLUICE_ALIAS(AnnotateHappensAfter, sluice_check_ignore);
SLUICE_ALIAS(AnnotateBenignRaceSized, sluice_check_ignore);
SLUICE_ALIAS(AnnotateIgnoreReadsBegin, sluice_check_ignore);
SLUICE_ALIAS(AnnotateIgnoreReadsEnd, sluice_check_ignore);
SLUICE_ALIAS(AnnotateIgnoreWritesBegin, sluice_check_ignore);
SLUICE_ALIAS(AnnotateIgnoreWritesEnd, sluice_check_ignore);

}  // namespace sluice::check
