#pragma once

// The seam on real threads. What it asks of the system is defined by one of the back ends in
// src/platform/, which is chosen when the library is built. This header is the same for all.

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <stop_token>
#include <thread>
#include <utility>

#include <sluice/platform/vocabulary.hpp>

namespace sluice::platform {

// Memory.

template <class T>
using Atomic = std::atomic<T>;

/// The last parameter, defaulted, of a function that only wraps one atomic access. The checker
/// learns the call site from it, and weakens the access for one caller at a time.
struct Caller {};

/// Room for one `T`, whose owner knows whether it is occupied. The checker sees every access.
template <class T>
class Cell {
 public:
  Cell() = default;
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;

  template <class... Args>
  void emplace(Args&&... args) {
    ::new (static_cast<void*>(bytes_)) T(std::forward<Args>(args)...);
  }
  void emplace_for_overwrite() { ::new (static_cast<void*>(bytes_)) T; }
  [[nodiscard]] T& get() noexcept { return *std::launder(reinterpret_cast<T*>(bytes_)); }
  void destroy() noexcept { std::destroy_at(std::addressof(get())); }

  // For a trivially copyable `T`: fill, and empty, adjacent cells as one block.

  static void copy_in(Cell* cells, const T* block, std::size_t count) noexcept {
    std::memcpy(static_cast<void*>(cells), block, count * sizeof(T));
  }
  static void copy_out(Cell* cells, std::size_t /*count*/, auto take_block) noexcept {
    take_block(std::addressof(cells->get()));
  }

 private:
  alignas(T) std::byte bytes_[sizeof(T)];
};

/// What a core knows of its cells. create() and destroy() have work to do only in the checker.
struct CellType {
  template <class T>
  [[nodiscard]] static constexpr CellType of() noexcept {
    return {sizeof(Cell<T>), alignof(Cell<T>)};
  }
  static void create(void* /*cells*/, std::size_t /*count*/) noexcept {}
  static void destroy(void* /*cells*/, std::size_t /*count*/) noexcept {}

  std::size_t size;
  std::size_t alignment;
};

/// An ordinary variable that threads hand to each other. The checker sees every access.
template <class T>
class Plain {
 public:
  Plain() = default;
  explicit Plain(T value) : value_(std::move(value)) {}

  [[nodiscard]] const T& read() const noexcept { return value_; }
  [[nodiscard]] T& write() noexcept { return value_; }

 private:
  T value_{};
};

struct Free {
  void operator()(void* memory) const noexcept { std::free(memory); }
};
template <class T>
using ZeroedArray = std::unique_ptr<T[], Free>;

/// Integer atomics, all zero. The system need not supply a large array's pages until they are
/// written. Throws std::bad_alloc.
template <class T>
[[nodiscard]] ZeroedArray<T> zeroed_array(std::size_t size) {
  ZeroedArray<T> array(static_cast<T*>(std::calloc(size, sizeof(T))));
  if (!array) throw_error(std::bad_alloc());
  return array;
}

/// Zeroed pages straight from the system, or null. Unlike malloc() it waits for no suspended
/// thread, except in the portable back end.
[[nodiscard]] SLUICE_API void* map_pages(std::size_t bytes) noexcept;
SLUICE_API void unmap_pages(void* pages, std::size_t bytes) noexcept;

/// For a `T` that starts as all zeros and needs no destructor.
template <class T>
[[nodiscard]] T* map_array(std::size_t size) noexcept {
  return static_cast<T*>(map_pages(size * sizeof(T)));
}
template <class T>
void unmap_array(T* array, std::size_t size) noexcept {
  unmap_pages(array, size * sizeof(T));
}

// Store-load fences: see AsymmetricFence, which alone calls the last two. No fence hands over data,
// so ThreadSanitizer need not see them.

SLUICE_API void fence() noexcept;
inline void compiler_fence() noexcept { std::atomic_signal_fence(std::memory_order_seq_cst); }
[[nodiscard]] SLUICE_API bool can_fence_all_threads() noexcept;
/// Only if can_fence_all_threads() was ever true. A system call, which awaits no suspended thread.
SLUICE_API void fence_all_threads() noexcept;

/// An owning exception_ptr as a non-zero word, so that one CAS can publish it. Null is allowed.
[[nodiscard]] SLUICE_API std::uintptr_t pack_error(std::exception_ptr error) noexcept;
[[nodiscard]] SLUICE_API std::exception_ptr copy_packed_error(std::uintptr_t packed) noexcept;
SLUICE_API void drop_packed_error(std::uintptr_t packed) noexcept;

/// A spin count or size that no contract depends on. The checker takes the small one, which brings
/// the slow paths within reach of a short schedule.
template <std::integral N>
[[nodiscard]] constexpr N tuned(N for_speed, std::type_identity_t<N> /*for_checking*/) noexcept {
  return for_speed;
}

// Waiting.

/// Idles briefly. Every loop that waits for another thread calls this.
inline void pause(unsigned times = 1) noexcept {
  for (; times != 0; --times) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");  // `yield` takes no time on most cores.
#elif defined(__GNUC__)
    __asm__ volatile("");
#elif defined(_M_X64) || defined(_M_IX86)
    _mm_pause();
#else
    compiler_fence();
#endif
  }
}

[[nodiscard]] inline TimePoint now() noexcept { return std::chrono::steady_clock::now(); }

/// Sleeps if `word` still holds `expected`, until unpark() or `deadline`, or for no reason at all.
/// It orders no memory.
SLUICE_API void park(Atomic<std::uint32_t>& word, std::uint32_t expected,
                     TimePoint deadline = kNever) noexcept;

/// Wakes at least `count` threads parked on `word`, or all there are. Only the address is used, so
/// the word may have been destroyed.
/// Returns false if the system can tell that none was parked.
SLUICE_API bool unpark(Atomic<std::uint32_t>* word, unsigned count) noexcept;

#if SLUICE_HAS_POSIX
/// A file descriptor that is readable from a signal() until the next drain().
class SLUICE_API Descriptor {
 public:
  /// Throws std::system_error.
  Descriptor();
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int fd() const noexcept { return fd_; }
  void signal() const noexcept;
  /// Returns how many signals that was.
  [[nodiscard]] std::uint64_t drain() const noexcept;

 private:
  int fd_ = -1;
  int writing_fd_ = -1;  // May be the same.
};
#endif

/// Happens before the token's callbacks, even those that are registered later.
inline void request_stop(std::stop_source& source) noexcept { source.request_stop(); }

template <class Callback>
using StopCallback = std::stop_callback<Callback>;

// Threads.

using Thread = std::thread;

/// For set-up and shutdown only. No queue's own calls take one.
using Mutex = std::mutex;
using RecursiveMutex = std::recursive_mutex;

[[nodiscard]] SLUICE_API const void* ask_thread_identity() noexcept;

/// Differs among running threads, and is the same in every shared object. Never null.
[[nodiscard]] inline const void* thread_identity() noexcept {
#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
  return __builtin_thread_pointer();
#else
  return ask_thread_identity();
#endif
}

/// Well-mixed bits of the thread's identity.
[[nodiscard]] inline std::uint32_t thread_hash() noexcept {
  const std::uint64_t identity = reinterpret_cast<std::uintptr_t>(thread_identity());
  return static_cast<std::uint32_t>((identity >> 12 ^ identity) * kGoldenRatio >> 32);
}

/// A small number that stays the same for a thread. Threads get them in order, from zero, and may
/// inherit one from a thread that has ended. Only among many hundreds do running threads share one.
[[nodiscard]] SLUICE_API std::size_t thread_number() noexcept;

/// Differs among processors. It makes no system call, and may be out of date at once.
[[nodiscard]] SLUICE_API std::uint32_t current_processor() noexcept;

/// The calling thread's own `T`, value-initialised. A shared object may have one of its own. In one
/// that was loaded at run time a thread's first use calls malloc(), so no queue uses this.
template <class T>
  requires std::is_trivially_destructible_v<T>
[[nodiscard]] T& per_thread() noexcept {
  static constinit thread_local T instance{};
  return instance;
}

/// A `T` that is ready before the program starts and is never destroyed. A shared object may have
/// one of its own.
template <class T>
  requires std::is_trivially_destructible_v<T>
[[nodiscard]] T& immortal() noexcept {
  static constinit T instance{};
  return instance;
}

/// As immortal(), but in pages of its own, so it outlives even the unloading of the shared object
/// that made it. `T` starts as all zeros. Null while the system has no memory. Use it in src/ only.
template <class T>
  requires std::is_trivially_destructible_v<T>
[[nodiscard]] T* immortal_in_pages() noexcept {
  static constinit Atomic<T*> instance{nullptr};
  T* found = instance.load(std::memory_order_acquire);
  if (found != nullptr) return found;
  // With room to align it, as the portable back end's pages come from the heap.
  std::size_t room = sizeof(T) + alignof(T);
  void* const pages = map_pages(room);
  if (pages == nullptr) return nullptr;
  void* place = pages;
  T* const fresh = static_cast<T*>(std::align(alignof(T), sizeof(T), place, room));
  if (instance.compare_exchange_strong(found, fresh, std::memory_order_acq_rel)) return fresh;
  unmap_pages(pages, sizeof(T) + alignof(T));
  return found;
}

/// The one `T` of the process. It is never destroyed, so static objects may use it to the end.
/// Use it in src/ only: through a header, each shared object would have one of its own.
template <class T>
[[nodiscard]] T& per_process() {
  // Not on the heap, where ThreadSanitizer would see it made but not how it is handed on.
  alignas(T) static std::byte storage[sizeof(T)];
  static T& instance = *new (storage) T();
  return instance;
}

/// A seed that differs from call to call and from run to run.
[[nodiscard]] SLUICE_API std::uint64_t fresh_seed();

}  // namespace sluice::platform
