#include <sluice/exception_types.hpp>

namespace sluice {
namespace {

// The status of a StatusError; `ok` for anything else.
Status status_of(const std::exception_ptr& error) noexcept {
  if (!error) return Status::ok;
  try {
    std::rethrow_exception(error);
  } catch (const StatusError& thrown) {
    return thrown.status();
  } catch (...) {
    return Status::ok;
  }
}

}  // namespace

ExceptionTypes ExceptionTypes::end_of_input() noexcept {
  return ExceptionTypes(
      [](const std::exception_ptr& error) { return status_of(error) == Status::closed; });
}

bool detail::is_interruption(const std::exception_ptr& error) noexcept {
  const Status status = status_of(error);
  return status == Status::cancelled || status == Status::stopped;
}

}  // namespace sluice
