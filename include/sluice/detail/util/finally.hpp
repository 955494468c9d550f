#pragma once

#include <concepts>
#include <utility>

namespace sluice::detail {

/// Calls `action` at the end of the scope, however that is left.
template <std::invocable Action>
class [[nodiscard]] Finally {
 public:
  explicit Finally(Action action) noexcept : action_(std::move(action)) {}
  ~Finally() { action_(); }
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;

 private:
  Action action_;
};

/// Likewise, unless it has been dismissed.
template <std::invocable Action>
class [[nodiscard]] Rollback {
 public:
  explicit Rollback(Action action) noexcept : action_(std::move(action)) {}
  ~Rollback() {
    if (is_due_) action_();
  }
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;

  void dismiss() noexcept { is_due_ = false; }

 private:
  Action action_;
  bool is_due_ = true;
};

}  // namespace sluice::detail
