#pragma once

#include <stop_token>
#include <utility>

#include <sluice/platform/compiler.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Sets this thread's default stop token for a scope. Stages and record readers use it when a call
/// gives none, so an operation or a source that waits for them returns when its runner stops.
class OperationToken {
 public:
  explicit OperationToken(const std::stop_token& token) noexcept
      : outer_(std::exchange(current(), &token)) {}
  ~OperationToken() { current() = outer_; }
  OperationToken(const OperationToken&) = delete;
  OperationToken& operator=(const OperationToken&) = delete;

  /// Null outside an operation.
  [[nodiscard]] SLUICE_API static const std::stop_token*& current() noexcept;

  /// `wait` with its time started, and with the current token unless it has one.
  [[nodiscard]] static Wait added_to(const Wait& wait) noexcept {
    const bool keeps_its_own = wait.stop_token().stop_possible() || current() == nullptr;
    return keeps_its_own ? wait.started() : wait.started().with_token(*current());
  }

 private:
  const std::stop_token* outer_;
};

}  // namespace sluice::detail
