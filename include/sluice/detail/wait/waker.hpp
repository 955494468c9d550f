#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// How to wake one waiter. A notifier may be suspended just before it does so, and the waiter does
/// not wait for it. So the wake-up may come late, or more than once, and the waker must last.
///
/// It has a tag in place of virtual functions. Their table would be in the shared object that made
/// the waiter, which may have been unloaded by the time that a late notifier gets here.
class Waker {
 public:
  enum class Kind : std::uint8_t {
    thread,      ///< A Parker.
    descriptor,  ///< A DescriptorWaker.
    task,        ///< A TaskWaker.
  };

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 protected:
  Waker() noexcept = default;
  explicit Waker(Kind kind) noexcept : kind_(kind) {}
  ~Waker() = default;

 private:
  Kind kind_ = Kind::thread;
};

/// Counts the owners of something, from one.
class OwnerCount {
 public:
  OwnerCount() noexcept = default;
  explicit OwnerCount(std::size_t owners) noexcept : owners_(owners) {}

  /// For an owner: whether it is the only one, and so need not remove() itself.
  [[nodiscard]] bool is_sole() const noexcept {
    return owners_.load(std::memory_order_acquire) == 1;  // [owners]
  }
  void add() noexcept { owners_.fetch_add(1, std::memory_order_relaxed); }
  /// Returns whether that was the last.
  [[nodiscard]] bool remove() noexcept {
    // [owners] acq_rel: the last owner sees all that the others did.
    return owners_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

 private:
  platform::Atomic<std::size_t> owners_{1};
};

/// The waker of a coroutine or a handler, which calls its executor. It lasts while it is held.
class TaskWaker : public Waker {
 public:
  /// Returns whether that set an idle waiter going. One that was not idle may be suspended.
  virtual bool wake() noexcept = 0;
  virtual void hold() noexcept = 0;
  virtual void release() noexcept = 0;

  enum class Call { hold, wake, release };
  /// How a wait entry makes those calls. It hands the waker over inside the compiled library, where
  /// a program's ThreadSanitizer sees nothing. So this shows it a hand-over too: from the waiter to
  /// the notifier, and from that to the last owner.
  bool call_from_entry(Call call) noexcept { return visible_call_(*this, call); }

 protected:
  TaskWaker() noexcept : Waker(Kind::task) {}
  ~TaskWaker() = default;

 private:
  static bool call_visibly(TaskWaker& waker, Call call) noexcept {
    bool was_idle = false;
    if (call == Call::hold) {
      waker.hold();
      waker.enlisted_.store(true, std::memory_order_release);  // [enlisted]
      return was_idle;
    }
    if (call == Call::wake) {
      static_cast<void>(waker.enlisted_.load(std::memory_order_acquire));  // [enlisted]
      waker.hold();
      was_idle = waker.wake();
    }
    waker.release();
    return was_idle;
  }

  // Not a virtual function, of which an optimiser would put its own guess into the library.
  bool (*visible_call_)(TaskWaker&, Call) noexcept = call_visibly;
  platform::Atomic<bool> enlisted_{false};
};

/// One on the heap, which is freed by whoever lets go of it last.
class SharedWaker : public TaskWaker {
 public:
  void hold() noexcept final { owners_.add(); }
  void release() noexcept final {
    if (owners_.remove()) delete this;
  }

 protected:
  virtual ~SharedWaker() = default;

 private:
  OwnerCount owners_;
};

/// A hold on a SharedWaker.
template <class W>
class Held {
 public:
  Held() noexcept = default;
  explicit Held(W& waker) noexcept : waker_(&waker) { waker.hold(); }
  Held(const Held& other) noexcept : waker_(other.waker_) {
    if (waker_ != nullptr) waker_->hold();
  }
  Held(Held&& other) noexcept : waker_(std::exchange(other.waker_, nullptr)) {}
  Held& operator=(Held other) noexcept {
    std::swap(waker_, other.waker_);
    return *this;
  }
  ~Held() {
    if (waker_ != nullptr) waker_->release();
  }

  template <class... Args>
  [[nodiscard]] static Held make(Args&&... args) {
    Held first;
    first.waker_ = new W(std::forward<Args>(args)...);
    return first;
  }

  explicit operator bool() const noexcept { return waker_ != nullptr; }
  W& operator*() const noexcept { return *waker_; }
  W* operator->() const noexcept { return waker_; }

 private:
  W* waker_ = nullptr;
};

}  // namespace sluice::detail
