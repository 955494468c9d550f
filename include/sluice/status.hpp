#pragma once

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <sluice/platform/compiler.hpp>

namespace sluice {

/// How a call ended.
enum class Status {
  ok,         ///< The call did what was asked.
  empty,      ///< A `try_` call found nothing to take.
  full,       ///< A `try_` call found no room.
  timeout,    ///< The Wait's time ran out.
  stopped,    ///< The Wait's stop token fired.
  closed,     ///< The queue was closed; for a pop, it is also drained.
  cancelled,  ///< The queue was cancelled; for a pop, it is also drained.
};

/// The enumerator's name.
[[nodiscard]] SLUICE_API std::string_view to_string(Status status) noexcept;
/// Prints the enumerator's name.
SLUICE_API std::ostream& operator<<(std::ostream& out, Status status);

/// Thrown by a call that must return a value and has none, such as Result::value().
class SLUICE_API StatusError : public std::runtime_error {
 public:
  /// The message names `status`.
  explicit StatusError(Status status);

  /// Why there was no value.
  [[nodiscard]] Status status() const noexcept { return status_; }

 private:
  Status status_;
};

/// A value, or the Status that says why there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  /// The type of the value.
  using value_type = T;

  /// Holds no value. `why` must not be `ok`.
  explicit Result(Status why) noexcept : status_(why) {}

  /// Holds a value that is built from `args`.
  template <class... Args>
  explicit Result(std::in_place_t /*tag*/, Args&&... args)
      : value_(std::in_place, std::forward<Args>(args)...) {}

  /// Builds the value in place, after which the status is `ok`.
  template <class... Args>
  T& emplace(Args&&... args) {
    T& value = value_.emplace(std::forward<Args>(args)...);
    status_ = Status::ok;
    return value;
  }

  /// `ok` if there is a value; otherwise why there is none.
  [[nodiscard]] Status status() const noexcept { return status_; }
  /// Whether there is a value.
  [[nodiscard]] bool has_value() const noexcept { return value_.has_value(); }
  /// As has_value().
  explicit operator bool() const noexcept { return has_value(); }

  /// The value. There must be one; that is not checked.
  [[nodiscard]] T& operator*() & noexcept { return *value_; }
  [[nodiscard]] const T& operator*() const& noexcept { return *value_; }
  [[nodiscard]] T&& operator*() && noexcept { return *std::move(value_); }
  /// As `operator*`, for the value's members.
  T* operator->() noexcept { return value_.operator->(); }
  const T* operator->() const noexcept { return value_.operator->(); }

  /// The value. Throws StatusError if there is none.
  T& value() & { return require_value(), *value_; }
  const T& value() const& { return require_value(), *value_; }
  T&& value() && { return require_value(), *std::move(value_); }

  /// The value, or else `fallback`.
  template <class U = T>
  [[nodiscard]] T value_or(U&& fallback) const& {
    return value_.value_or(std::forward<U>(fallback));
  }
  template <class U = T>
  [[nodiscard]] T value_or(U&& fallback) && {
    return std::move(value_).value_or(std::forward<U>(fallback));
  }

 private:
  void require_value() const {
    if (!has_value()) platform::throw_error(StatusError(status_));
  }

  std::optional<T> value_;
  Status status_ = Status::ok;
};

/// What a batch call moved, and how it ended.
struct [[nodiscard]] Transferred {
  std::size_t count = 0;       ///< How many elements went in, or came out.
  Status status = Status::ok;  ///< How the call ended.

  friend bool operator==(const Transferred&, const Transferred&) = default;
};

/// Prints the count and the status.
SLUICE_API std::ostream& operator<<(std::ostream& out, const Transferred& transferred);

}  // namespace sluice
