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

}  // namespace sluice::detail
