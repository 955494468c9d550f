#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <mutex>
#include <string_view>
#include <type_traits>
#include <utility>

#include <sluice/detail/lock/fair_lock.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice {

namespace detail {

/// What a Result holds for a function that returns `R`.
template <class R>
using Returned =
    std::conditional_t<std::is_lvalue_reference_v<R>,
                       std::reference_wrapper<std::remove_reference_t<R>>, std::remove_cvref_t<R>>;

}  // namespace detail

/// Runs functions one at a time. It is also a standard TimedLockable.
///
/// Entering a free section takes one CAS. A thread that finds it taken may spin, then sleeps
/// in line, and is overtaken only for a bounded time. Nothing is allocated.
///
/// Leaving happens before the next entry. The section may be destroyed as soon as nobody is inside
/// it or waiting for it, even while the unlock() that let the last thread in has yet to return.
class CriticalSection {
 public:
  CriticalSection() = default;
  CriticalSection(const CriticalSection&) = delete;
  CriticalSection& operator=(const CriticalSection&) = delete;

  /// The process's one section of this name. It is made on first use and never destroyed.
  [[nodiscard]] static CriticalSection& named(std::string_view name) {
    const std::scoped_lock inside(name_table_lock());
    return find_or_add(name);
  }

  /// Calls `function` on this thread, inside the section, and returns exactly what it returns.
  ///
  /// Progress:   blocking, starvation-free.
  /// Exceptions: whatever `function` throws, after leaving the section; std::logic_error if this
  ///             thread is already inside.
  template <std::invocable Function>
  std::invoke_result_t<Function> execute(Function&& function) {
    const std::scoped_lock inside(*this);
    return std::invoke(std::forward<Function>(function));
  }

  /// As execute(function), but gives up without calling it once `wait` ends.
  ///
  /// Returns: `ok`, `timeout` or `stopped`, as a Status if `function` returns void and otherwise as
  ///          a Result, which the value is moved into. A `T&` is held as a
  ///          `std::reference_wrapper<T>`.
  template <std::invocable Function>
  [[nodiscard]] auto execute(Function&& function, const Wait& wait) {
    using R = std::invoke_result_t<Function>;
    using Answer = std::conditional_t<std::is_void_v<R>, Status, Result<detail::Returned<R>>>;

    if (const Status status = lock(wait); status != Status::ok) return Answer(status);
    const std::scoped_lock inside(std::adopt_lock, *this);
    if constexpr (std::is_void_v<R>) {
      std::invoke(std::forward<Function>(function));
      return Status::ok;
    } else {
      return Answer(std::in_place, std::invoke(std::forward<Function>(function)));
    }
  }

  /// Enters the section. Throws std::logic_error if this thread is already inside.
  void lock() {
    if (!try_lock()) [[unlikely]] {
      lock_contended();
    }
  }

  /// As lock(), but returns `timeout` or `stopped` if `wait` ends first. Giving up changes nothing
  /// for the thread inside or for other waiters.
  [[nodiscard]] Status lock(const Wait& wait) {
    return try_lock() ? Status::ok : lock_contended(wait);
  }

  /// Enters without waiting. Returns false if any thread is inside, this one included, or if a
  /// waiter has reserved the next turn. Wait-free.
  [[nodiscard]] bool try_lock() noexcept {
    if (!lock_.try_lock()) return false;
    owner_.store(platform::thread_identity(), std::memory_order_relaxed);
    return true;
  }

  /// As lock(), but returns false if `timeout` passes first.
  template <class Rep, class Period>
  [[nodiscard]] bool try_lock_for(std::chrono::duration<Rep, Period> timeout) {
    return try_lock() || lock_contended(timeout) == Status::ok;
  }

  /// As lock(), but returns false once `deadline` has passed on its own clock, which may be any.
  template <class Clock, class Duration>
  [[nodiscard]] bool try_lock_until(std::chrono::time_point<Clock, Duration> deadline) {
    return lock(deadline) == Status::ok;
  }

  /// Leaves the section, which this thread must be inside. Never waits for another thread.
  void unlock() noexcept {
    owner_.store(nullptr, std::memory_order_relaxed);
    lock_.unlock();
  }

 private:
  // The compiled library takes no part in the locking, so a program's ThreadSanitizer sees it all.
  [[nodiscard]] SLUICE_API static CriticalSection& name_table_lock();
  [[nodiscard]] SLUICE_API static CriticalSection& find_or_add(std::string_view name);
  [[noreturn]] SLUICE_API static void refuse_reentry();

  SLUICE_SLOW_PATH void lock_contended() {
    static_cast<void>(lock_contended(Wait{}));  // A wait without end can only succeed.
  }
  [[nodiscard]] SLUICE_SLOW_PATH Status lock_contended(const Wait& wait) {
    if (owner_.load(std::memory_order_relaxed) == platform::thread_identity()) refuse_reentry();
    const Status status = lock_.lock_contended(wait);
    if (status == Status::ok) owner_.store(platform::thread_identity(), std::memory_order_relaxed);
    return status;
  }

  detail::FairLock lock_;
  // Relaxed is enough: a thread looks only for its own identity, which nobody else writes.
  platform::Atomic<const void*> owner_{nullptr};
};

}  // namespace sluice
