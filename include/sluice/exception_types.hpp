#pragma once

#include <exception>
#include <utility>

#include <sluice/status.hpp>

#if !SLUICE_HAS_EXCEPTIONS
#error "sluice's coordinator, runners and input stages need exceptions"
#endif

namespace sluice {

/// Thrown to say that there is no more input. `pop().value()` on a closed queue counts as one too.
class SLUICE_API EndOfInput : public StatusError {
 public:
  /// Its status is `closed`.
  EndOfInput() : StatusError(Status::closed) {}
};

/// A set of exception types, subclasses included.
class ExceptionTypes {
 public:
  /// EndOfInput, and any other StatusError whose status is `closed`.
  [[nodiscard]] SLUICE_API static ExceptionTypes end_of_input() noexcept;

  /// Exactly the listed types; `of<>()` is the empty set.
  template <class... Types>
  [[nodiscard]] static ExceptionTypes of() noexcept {
    return ExceptionTypes(
        []([[maybe_unused]] const std::exception_ptr& error) { return (is<Types>(error) || ...); });
  }

  /// Whether `error` is of one of the types. A null one is not.
  [[nodiscard]] bool match(const std::exception_ptr& error) const noexcept {
    return error && test_(error);
  }

 private:
  using Test = bool (*)(const std::exception_ptr&);

  explicit ExceptionTypes(Test test) noexcept : test_(test) {}

  template <class Type>
  static bool is(const std::exception_ptr& error) noexcept {
    try {
      std::rethrow_exception(error);
    } catch (const Type&) {
      return true;
    } catch (...) {
      return false;
    }
  }

  Test test_;
};

namespace detail {

/// Calls `body` and returns what it threw, if anything. The unwinding of a thread that exits or is
/// cancelled is no C++ exception, and passes through.
template <class Body>
[[nodiscard]] std::exception_ptr exception_from(Body&& body) {
  try {
    static_cast<void>(std::forward<Body>(body)());
  } catch (...) {
    if (std::exception_ptr error = std::current_exception()) return error;
    throw;
  }
  return nullptr;
}

/// Whether `error` only says that a call was cancelled or stopped: an effect, not a cause.
[[nodiscard]] SLUICE_API bool is_interruption(const std::exception_ptr& error) noexcept;

}  // namespace detail
}  // namespace sluice
