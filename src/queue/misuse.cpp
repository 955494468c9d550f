#include <cstdio>
#include <cstdlib>

#include <sluice/detail/queue/misuse.hpp>

namespace sluice::detail {

void abort_for(const char* reason) noexcept {
  std::fprintf(stderr, "sluice: %s\n", reason);
  std::abort();
}

}  // namespace sluice::detail
