#include <sluice/input/detail/byte_budget.hpp>

#include "options.hpp"

namespace sluice::detail {

std::size_t checked_byte_limit(const std::string& stage, std::optional<std::size_t> capacity_bytes,
                               bool items_are_measurable) {
  require_of(stage, capacity_bytes != 0, "capacity_bytes must be positive");
  require_of(stage, !capacity_bytes || items_are_measurable,
             "capacity_bytes needs items that can be bytes_or_zero; define "
             "std::size_t owned_bytes(const T&) beside their type");
  return capacity_bytes.value_or(kNoByteLimit);
}

}  // namespace sluice::detail
