#pragma once

#include <sluice/platform/compiler.hpp>

namespace sluice::detail {

/// For a broken precondition, where going on would corrupt a queue. Prints `reason` first.
[[noreturn]] SLUICE_API void abort_for(const char* reason) noexcept;

}  // namespace sluice::detail
