#pragma once

#include <atomic>
#include <functional>
#include <utility>
#include <vector>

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

/// An element that cannot be copied or default-constructed.
class Item {
 public:
  static constexpr int kMovedFrom = -1;
  static constexpr int kDestroyed = -2;

  explicit Item(int value) noexcept : value_(value) { count(1); }
  Item(Item&& other) noexcept : Item(other.value_) {
    OnMove::notify();
    other.value_ = kMovedFrom;
  }
  Item& operator=(Item&& other) noexcept {
    value_ = std::exchange(other.value_, kMovedFrom);
    return *this;
  }
  ~Item() {
    if (destroyed != nullptr) destroyed->push_back(value_);
    count(-1);
    *static_cast<volatile int*>(&value_) = kDestroyed;  // A plain store would be optimised away.
  }

  [[nodiscard]] int value() const noexcept { return value_; }

  /// If set, it gets the value of each Item that this thread destroys.
  static inline thread_local std::vector<int>* destroyed = nullptr;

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

/// A push cannot give this one back, once it has moved it.
struct Unassignable : Item {
  using Item::Item;
  Unassignable(Unassignable&&) noexcept = default;
};

}  // namespace sluice::test
