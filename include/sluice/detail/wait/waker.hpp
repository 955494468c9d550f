#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <utility>

#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// How to rouse one waiter: by unparking a thread, posting to an executor or writing to a
/// descriptor. A notifier may be suspended just before it calls wake(), and the waiter does not
/// wait for it. So the call may come late, or more than once, and a waker must last as long as it
/// is held.
class Waker {
 public:
  /// Returns whether that set an idle waiter going. One that was not idle may be suspended.
  virtual bool wake() noexcept = 0;
  virtual void hold() noexcept = 0;
  virtual void release() noexcept = 0;

 protected:
  ~Waker() = default;
};

/// The waker of a thread. Bells are never destroyed, so waiting allocates nothing. Now and then two
/// threads share one, and each wakes for the other's rings too.
class Bell final : public Waker {
 public:
  [[nodiscard]] static Bell& of_this_thread() noexcept;

  bool wake() noexcept override {
    // [bell] release: pairs with sleep_until(), which then sees why it was rung.
    rings_.fetch_add(1, std::memory_order_release);
    return platform::unpark(&rings_, platform::kEveryone);
  }
  void hold() noexcept override {}
  void release() noexcept override {}

  /// Returns whether `condition` came to hold before `deadline`. Whoever makes it hold must then
  /// call wake().
  bool sleep_until(std::predicate auto condition,
                   platform::TimePoint deadline = platform::kNever) noexcept {
    for (;;) {
      const std::uint32_t rings = rings_.load(std::memory_order_acquire);  // [bell]
      if (condition()) return true;
      if (platform::has_passed(deadline)) return false;
      platform::park(rings_, rings, deadline);
    }
  }

  /// Likewise, with `ok` if it came to hold, and otherwise `timeout` or `stopped`.
  Status sleep_until(std::predicate auto condition, platform::TimePoint deadline,
                     const std::stop_token& token) noexcept {
    const auto ring = [this]() noexcept { wake(); };
    std::optional<platform::StopCallback<decltype(ring)>> on_stop;
    if (token.stop_possible()) on_stop.emplace(token, ring);
    bool holds = false;
    const auto is_over = [&] { return (holds = condition()) || token.stop_requested(); };
    if (!sleep_until(is_over, deadline)) return Status::timeout;
    return holds ? Status::ok : Status::stopped;
  }

 private:
  platform::Atomic<std::uint32_t> rings_{0};
};

inline Bell& Bell::of_this_thread() noexcept {
  struct Belfry {
    std::array<Bell, platform::tuned(1024U, 3U)> bells;
    platform::Atomic<std::uint32_t> handed_out{0};
  };
  Bell*& own = platform::per_thread<Bell*>();
  if (own == nullptr) {
    auto& [bells, handed_out] = platform::immortal<Belfry>();
    own = &bells[handed_out.fetch_add(1, std::memory_order_relaxed) % bells.size()];
  }
  return *own;
}

/// Counts the owners of something on the heap, from one.
class OwnerCount {
 public:
  void add() noexcept { owners_.fetch_add(1, std::memory_order_relaxed); }
  /// Returns whether that was the last.
  [[nodiscard]] bool remove() noexcept {
    // [owners] acq_rel: the last owner sees all that the others did.
    return owners_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

 private:
  platform::Atomic<std::size_t> owners_{1};
};

/// A waker on the heap, which is freed by whoever lets go of it last.
class SharedWaker : public Waker {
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
