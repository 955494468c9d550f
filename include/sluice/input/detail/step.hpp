#pragma once

#include <exception>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/detail/runners/operation_token.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// One step of a source: its items, and how it ended. It holds an error back until result(), so
/// that the items before the error are delivered first. The two phases are not noexcept, so that a
/// thread which exits or is cancelled in a source can unwind through them.
template <class T>
class Step {
 public:
  void read(auto& source, const std::stop_token& token) {
    items_.clear();
    status_ = Status::ok;
    error_ = nullptr;
    const OperationToken for_its_waits(token);
    record(exception_from([&] { status_ = source.read(items_, token); }));
  }

  /// An error here replaces one from read(), as it concerns an earlier item.
  void finish(auto& source) {
    record(exception_from([&] { source.finish(items_); }));
  }

  [[nodiscard]] std::vector<T>& items() noexcept { return items_; }
  [[nodiscard]] bool is_exhausted() const noexcept { return !error_ && status_ == Status::closed; }
  [[nodiscard]] bool has_failed() const noexcept {
    return error_ || status_ == Status::cancelled || status_ == Status::stopped;
  }

  /// What the enqueue operation returns, or throws, given how the items' delivery ended.
  Status result(Status delivery) {
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return delivery == Status::ok ? status_ : delivery;
  }

 private:
  void record(const std::exception_ptr& thrown) noexcept {
    if (!thrown) return;
    if (!ExceptionTypes::end_of_input().match(thrown)) {
      error_ = thrown;
    } else if (!has_failed()) {
      status_ = Status::closed;
    }
  }

  std::vector<T> items_;
  Status status_ = Status::ok;
  std::exception_ptr error_;
};

}  // namespace sluice::detail
