#pragma once

#include <atomic>
#include <functional>
#include <utility>

#ifdef __MINGW32__
#include <cxxabi.h>
#endif

namespace sluice::test {

/// While it lives, this thread runs `action` halfway through each move of an Item. That is how a
/// test suspends a thread in the middle of a queue's call.
class OnMove {
 public:
  explicit OnMove(std::function<void()> action) : action_(std::move(action)) { current = this; }
  ~OnMove() { current = nullptr; }
  OnMove(const OnMove&) = delete;
  OnMove& operator=(const OnMove&) = delete;

  static void notify() {
    if (current != nullptr) current->action_();
  }

 private:
  static inline thread_local const OnMove* current = nullptr;
  std::function<void()> action_;
};

/// The least that a queue asks of an element: it cannot be copied, assigned or default-constructed.
class Item {
 public:
  static constexpr int kMovedFrom = -1;
  static constexpr int kDestroyed = -2;

  explicit Item(int value) noexcept : value_(value) { count(1); }
  Item(Item&& other) noexcept : Item(other.value_) {
    OnMove::notify();
    other.value_ = kMovedFrom;
  }
  ~Item() {
    count(-1);
    *static_cast<volatile int*>(&value_) = kDestroyed;  // A plain store would be optimised away.
  }

  [[nodiscard]] int value() const noexcept { return value_; }

  /// Constructions less destructions, by this thread and those that have exited.
  [[nodiscard]] static long alive() noexcept { return exited.load() + own().count; }

 private:
  // Counted by thread, so that threads meet nowhere but in the queue.
  struct Tally {
    long count = 0;
    ~Tally() { exited += count; }
  };
  static Tally& own() noexcept {
#ifdef __MINGW32__  // It frees a thread_local's storage before it calls the destructor.
    static thread_local Tally* const tally = [] {
      auto* const made = new Tally;
      abi::__cxa_thread_atexit([](void* it) { delete static_cast<Tally*>(it); }, made, nullptr);
      return made;
    }();
    return *tally;
#else
    static thread_local Tally tally;
    return tally;
#endif
  }
  static void count(long change) noexcept { own().count += change; }
  static inline std::atomic<long> exited{0};

  int value_;
};

}  // namespace sluice::test
