#include <stdexcept>
#include <string>

#include <sluice/detail/queue/capacity.hpp>

namespace sluice::detail {

void check_capacity(std::size_t capacity, std::size_t most) {
  if (capacity >= 1 && capacity <= most) return;
  platform::throw_error(std::invalid_argument("sluice: this queue's capacity must be from 1 to " +
                                              std::to_string(most) + ", not " +
                                              std::to_string(capacity)));
}

}  // namespace sluice::detail
