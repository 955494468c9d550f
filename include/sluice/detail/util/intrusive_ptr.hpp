#pragma once

#include <cstddef>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A reference count, which starts at one.
class RefCount {
 public:
  RefCount() noexcept = default;
  explicit RefCount(std::size_t count) noexcept : count_(count) {}

  /// Whether the caller has the only reference, and so may skip decrement().
  [[nodiscard]] bool is_unique() const noexcept {
    return count_.load(std::memory_order_acquire) == 1;  // [ref-count]
  }
  void increment() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
  /// Returns whether that was the last reference.
  [[nodiscard]] bool decrement() noexcept {
    // [ref-count] acq_rel: the last owner sees all that the others did.
    return count_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

 private:
  platform::Atomic<std::size_t> count_{1};
};

/// A counted reference to a `T` that has add_ref() and release().
template <class T>
class IntrusivePtr {
 public:
  IntrusivePtr() noexcept = default;
  explicit IntrusivePtr(T& object) noexcept : object_(&object) { object.add_ref(); }
  IntrusivePtr(const IntrusivePtr& other) noexcept : object_(other.object_) {
    if (object_ != nullptr) object_->add_ref();
  }
  IntrusivePtr(IntrusivePtr&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  IntrusivePtr& operator=(IntrusivePtr other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~IntrusivePtr() {
    if (object_ != nullptr) object_->release();
  }

  /// Makes a `T` on the heap, and adopts the reference that it starts with.
  template <class... Args>
  [[nodiscard]] static IntrusivePtr make(Args&&... args) {
    IntrusivePtr first;
    first.object_ = new T(std::forward<Args>(args)...);
    return first;
  }

  explicit operator bool() const noexcept { return object_ != nullptr; }
  T& operator*() const noexcept { return *object_; }
  T* operator->() const noexcept { return object_; }

 private:
  T* object_ = nullptr;
};

}  // namespace sluice::detail
