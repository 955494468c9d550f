#pragma once

// Child processes, messages of text, and a way to look inside a segment.

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <exception>
#include <fstream>
#include <functional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <thread>

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice/shared_queue.hpp>

namespace sluice::test::shared {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The longest tests run in full only in the build that ships.
#ifdef __OPTIMIZE__
inline constexpr bool kInFull = true;
#else
inline constexpr bool kInFull = false;
#endif

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}
inline std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
/// "text", "text #2" for a second delivery, or the status in brackets.
inline std::string told(const Result<SharedQueue::Message>& popped) {
  if (!popped) return std::string("[").append(to_string(popped.status())).append("]");
  std::string text = text_of(popped->bytes());
  if (popped->deliveries() != 1) text.append(" #").append(std::to_string(popped->deliveries()));
  return text;
}

/// The what() of the `Error` that `action` throws.
template <class Error = std::exception>
std::string complaint(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}
inline std::string cause_of(const SharedQueue& queue) {
  return complaint([&] {
    if (queue.cause()) std::rethrow_exception(queue.cause());
  });
}
inline testing::AssertionResult mentions(const std::string& text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != text.npos) << "it says: " << text;
}

/// Fills an empty queue and empties it again, and returns how many fitted.
inline std::size_t room_in(SharedQueue& queue) {
  std::size_t count = 0;
  while (queue.try_push({}) == Status::ok) ++count;
  while (queue.try_pop()) {
  }
  return count;
}

inline void await(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(100us);
}

/// A `T`, all zeros, that children forked later have in common with this process.
template <class T>
class Common {
 public:
  Common()
      : value_(static_cast<T*>(mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (value_ == MAP_FAILED) throw std::bad_alloc();
  }
  ~Common() { munmap(value_, sizeof(T)); }
  Common(const Common&) = delete;
  Common& operator=(const Common&) = delete;

  T* operator->() const { return value_; }
  T& operator*() const { return *value_; }

 private:
  T* value_;
};

/// For a child, where GoogleTest's assertions would go unheard.
inline void require(bool holds, std::source_location at = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: a child's requirement failed\n", at.file_name(), at.line());
  _exit(1);
}

/// Runs `body` in a forked process, which then ends without running destructors.
class Child {
 public:
  static constexpr int kNotPermitted = 77;

  explicit Child(const std::function<void()>& body) : pid_(fork()) {
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      body();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "a child threw: %s\n", error.what());
      _exit(1);
    }
    _exit(0);
  }
  ~Child() { kill(); }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  /// In the child: stops with SIGSTOP, until the parent goes on with it or kills it.
  static void stop_here() { ::kill(getpid(), SIGSTOP); }

  [[nodiscard]] pid_t pid() const { return pid_; }
  void signal(int number) const {
    if (pid_ != 0) ::kill(pid_, number);
  }
  [[nodiscard]] bool stops() {
    int status = 0;
    waitpid(pid_, &status, WUNTRACED);
    if (!WIFSTOPPED(status)) pid_ = 0;
    return pid_ != 0;
  }
  /// Waits for its end. Negative for a signal.
  int exit_code() {
    int status = 0;
    if (pid_ == 0 || waitpid(std::exchange(pid_, 0), &status, 0) < 0) return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  /// Returns whether it was still running.
  bool kill() {
    signal(SIGKILL);
    return exit_code() == -SIGKILL;
  }

 private:
  pid_t pid_;
};

/// Until a call on the queue has said that it will sleep, and process or thread `id` does.
inline void await_sleep(const platform::Atomic<std::uint32_t>& futex, pid_t id) {
  await([&] {
    if (futex.load() % 2 == 0) return false;
    std::string status;
    std::getline(std::ifstream("/proc/" + std::to_string(id) + "/stat"), status);
    return status.find(") S ") != status.npos;
  });
}

/// A name that no other test has, and that is removed afterwards.
class Name : public std::string {
 public:
  Name() : std::string("/sluice-test-" + std::to_string(platform::fresh_seed())) {}
  ~Name() { unlink(path().c_str()); }
  Name(const Name&) = delete;
  Name& operator=(const Name&) = delete;

  [[nodiscard]] std::string path() const { return "/dev/shm" + *this; }
};

/// A queue's segment, seen without being a peer.
class Inside {
 public:
  explicit Inside(int fd)
      : file_(platform::SharedFile::duplicate(fd)),
        segment_(bytes().data(), *reinterpret_cast<detail::shared::Header*>(bytes().data())) {}

  [[nodiscard]] std::span<std::byte> bytes() const { return file_.bytes(); }
  [[nodiscard]] const detail::shared::SegmentView& segment() const { return segment_; }
  void await_sleeping_pop(pid_t id) const { await_sleep(segment_.control->stored.futex, id); }
  void await_sleeping_push(pid_t id) const { await_sleep(segment_.control->free.futex, id); }

 private:
  platform::SharedFile file_;
  detail::shared::SegmentView segment_;
};

/// A file with these contents. To a queue in it, all the peers of the original are dead.
inline platform::SharedFile file_with(std::span<const std::byte> contents) {
  platform::SharedFile file = platform::SharedFile::anonymous(contents.size(), 0600);
  std::ranges::copy(contents, file.bytes().data());
  return file;
}

}  // namespace sluice::test::shared
