#pragma once

#include <exception>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/detail/runners/operation_token.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// One step of a source. An error is held back, so that the items before it are delivered first.
template <class T>
class Step {
 public:
  void read(auto& source, const std::stop_token& token) noexcept {
    items_.clear();
    status_ = Status::ok;
    error_ = nullptr;
    const OperationToken for_its_waits(token);
    hold(exception_from([&] { status_ = source.read(items_, token); }));
  }

  /// Its error replaces the read's, as it concerns an earlier item.
  void finish(auto& source) noexcept {
    hold(exception_from([&] { source.finish(items_); }));
  }

  [[nodiscard]] std::vector<T>& items() noexcept { return items_; }
  [[nodiscard]] bool ran_out() const noexcept { return !error_ && status_ == Status::closed; }
  [[nodiscard]] bool broke() const noexcept {
    return error_ || status_ == Status::cancelled || status_ == Status::stopped;
  }

  /// What to tell the runner, given how the items' delivery ended.
  Status verdict(Status delivery) {
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return delivery == Status::ok ? status_ : delivery;
  }

 private:
  void hold(const std::exception_ptr& thrown) noexcept {
    if (!thrown) return;
    if (!ExceptionTypes::end_of_input().match(thrown)) {
      error_ = thrown;
    } else if (!broke()) {
      status_ = Status::closed;
    }
  }

  std::vector<T> items_;
  Status status_ = Status::ok;
  std::exception_ptr error_;
};

}  // namespace sluice::detail
