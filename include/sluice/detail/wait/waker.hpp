#pragma once

#include <cstdint>

#include <sluice/detail/util/intrusive_ptr.hpp>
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

/// The waker of a coroutine or a handler, which calls its executor. It is reference-counted.
class TaskWaker : public Waker {
 public:
  /// Returns whether the waiter was idle, and is now scheduled. One that was not may be suspended.
  virtual bool wake() noexcept = 0;
  virtual void add_ref() noexcept = 0;
  virtual void release() noexcept = 0;

  enum class Call { add_ref, wake, release };
  /// How a WaitEntry makes those calls. The entry hands the waker over inside the compiled library,
  /// where a program's ThreadSanitizer sees nothing. So this repeats each hand-over in the header:
  /// from the waiter to the notifier, and from the notifier to the last owner.
  bool call_from_entry(Call call) noexcept { return visible_call_(*this, call); }

 protected:
  TaskWaker() noexcept : Waker(Kind::task) {}
  ~TaskWaker() = default;

 private:
  static bool call_visibly(TaskWaker& waker, Call call) noexcept {
    bool was_idle = false;
    if (call == Call::add_ref) {
      waker.add_ref();
      waker.enlisted_.store(true, std::memory_order_release);  // [enlisted]
      return was_idle;
    }
    if (call == Call::wake) {
      static_cast<void>(waker.enlisted_.load(std::memory_order_acquire));  // [enlisted]
      waker.add_ref();
      was_idle = waker.wake();
    }
    waker.release();
    return was_idle;
  }

  // Not a virtual function, which an optimiser could guess and then inline into the library.
  bool (*visible_call_)(TaskWaker&, Call) noexcept = call_visibly;
  platform::Atomic<bool> enlisted_{false};
};

/// A TaskWaker on the heap, which the last release() frees.
class RefCountedWaker : public TaskWaker {
 public:
  void add_ref() noexcept final { refs_.increment(); }
  void release() noexcept final {
    if (refs_.decrement()) delete this;
  }

 protected:
  virtual ~RefCountedWaker() = default;

 private:
  RefCount refs_;
};

}  // namespace sluice::detail
