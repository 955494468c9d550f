#include <cstdio>
#include <cstdlib>

#include <sluice/detail/runners/named_thread.hpp>
#include <sluice/detail/runners/operation_token.hpp>

namespace sluice::detail {

NamedThread*& NamedThread::current() noexcept { return platform::per_thread<NamedThread*>(); }

const std::stop_token*& OperationToken::current() noexcept {
  return platform::per_thread<const std::stop_token*>();
}

void NamedThread::abort_if_orphaned() noexcept {
  const NamedThread& thread = *current();
  if (!thread.orphaned_) return;
  std::fprintf(stderr, "sluice: thread '%s' destroyed its own coordinator, runner or stage\n",
               thread.name_.c_str());
  std::abort();
}

}  // namespace sluice::detail
