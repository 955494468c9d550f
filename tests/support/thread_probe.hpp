#pragma once

// What the system knows of a thread: whether it sleeps in platform::park(), and what it has used.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>

#if defined(__linux__)
#include <linux/futex.h>
#include <sys/resource.h>
#include <unistd.h>
#elif defined(_WIN32)
#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#endif

#include "../../src/platform/parking.hpp"

namespace sluice::test {

/// What the back end has told of one thread.
class ParkingNote {
 public:
  static inline thread_local ParkingNote* own = nullptr;
  static inline thread_local long times_parked = 0;

  static void observe(const platform::Atomic<std::uint32_t>* word, std::uint32_t expected) {
    if (word != nullptr) ++times_parked;
    if (own == nullptr) return;
    const std::scoped_lock lock(own->mutex_);
    own->word_ = word;
    own->expected_ = expected;
  }

  /// A thread that has been woken stays in park() until it gets a core, but its word has changed.
  [[nodiscard]] bool is_parked() const {
    const std::scoped_lock lock(mutex_);
    return word_ != nullptr && word_->load(std::memory_order_relaxed) == expected_;
  }

 private:
  mutable std::mutex mutex_;  // Keeps the word alive for is_parked().
  const platform::Atomic<std::uint32_t>* word_ = nullptr;
  std::uint32_t expected_ = 0;
};

/// A question for run time, so that one build of the tests serves both of Linux's back ends.
inline const bool kParksOnFutex = !platform::observe_parking(ParkingNote::observe);

#if defined(__linux__)

class SystemThread {
 public:
  void adopt_this_thread() { id_ = gettid(); }

  /// A thread that has been woken still lists its system call until it gets a core, so the
  /// scheduler's state is read first.
  [[nodiscard]] bool is_blocked() const {
    return listing("stat").find(") S ") != std::string::npos && (!kParksOnFutex || is_in_park());
  }

 private:
  [[nodiscard]] std::string listing(const std::string& name) const {
    std::ifstream file("/proc/self/task/" + std::to_string(id_) + "/" + name);
    std::string line;
    std::getline(file, line);
    return line;
  }

  /// The sanitizers' own locks use another futex operation.
  [[nodiscard]] bool is_in_park() const {
    std::istringstream call(listing("syscall"));
    std::string number;
    std::string address;
    int operation = 0;
    call >> number >> address >> std::hex >> operation;
    return operation == FUTEX_WAIT_BITSET_PRIVATE;
  }

  std::atomic<pid_t> id_{0};
};

#elif defined(_WIN32) && (defined(__x86_64__) || defined(_M_X64))

class SystemThread {
 public:
  void adopt_this_thread() { id_ = GetCurrentThreadId(); }

  /// Whether it is inside the system call that WaitOnAddress() sleeps in, and so is past its look
  /// at the word.
  [[nodiscard]] bool is_blocked() const {
    constexpr DWORD64 kStubBytes = 32;
    static const auto stub = reinterpret_cast<DWORD64>(
        GetProcAddress(GetModuleHandleA("ntdll.dll"), "NtWaitForAlertByThreadId"));
    const HANDLE thread = OpenThread(THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT, FALSE, id_);
    if (thread == nullptr) return false;
    CONTEXT context{};
    context.ContextFlags = CONTEXT_CONTROL;
    SuspendThread(thread);
    GetThreadContext(thread, &context);
    ResumeThread(thread);
    CloseHandle(thread);
    return context.Rip - stub < kStubBytes;
  }

 private:
  std::atomic<DWORD> id_{0};
};

#else

/// The portable back end tells of a thread only when it is past its look at the word.
struct SystemThread {
  void adopt_this_thread() {}
  [[nodiscard]] bool is_blocked() const { return true; }
};

#endif

class ThreadProbe {
 public:
  /// The probe must outlive the thread.
  void adopt_this_thread() {
    thread_.adopt_this_thread();
    ParkingNote::own = &note_;
  }

  [[nodiscard]] bool asleep() const {
    return (kParksOnFutex || note_.is_parked()) && thread_.is_blocked();
  }

 private:
  SystemThread thread_;
  ParkingNote note_;
};

[[nodiscard]] inline std::chrono::nanoseconds cpu_time_of_this_thread() {
#ifdef _WIN32
  FILETIME unused;
  FILETIME kernel;
  FILETIME user;
  GetThreadTimes(GetCurrentThread(), &unused, &unused, &kernel, &user);
  const auto ticks = [](FILETIME time) {
    return std::int64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime;
  };
  return std::chrono::nanoseconds(100) * (ticks(kernel) + ticks(user));
#else
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
#endif
}

[[nodiscard]] inline long sleeps_of_this_thread() {
#ifdef __linux__
  rusage used{};
  getrusage(RUSAGE_THREAD, &used);
  return used.ru_nvcsw;
#else
  return ParkingNote::times_parked;
#endif
}

}  // namespace sluice::test
