#pragma once

#include <concepts>
#include <exception>

namespace sluice::detail {

/// Calls `use` with the what() of `error`, or with `otherwise` if `error` is no std::exception.
/// The text is not returned, because rethrowing may make a copy that ends with the handler.
void with_what(const std::exception_ptr& error, const char* otherwise,
               std::invocable<const char*> auto use) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    use(thrown.what());
  } catch (...) {
    use(otherwise);
  }
}

}  // namespace sluice::detail
