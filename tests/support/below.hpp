#pragma once

#include <cstddef>

#include <sluice/detail/util/random.hpp>

namespace sluice::test {

/// Random::below() as a size, which may have 32 bits.
inline std::size_t below(detail::Random& random, std::size_t bound) {
  return static_cast<std::size_t>(random.below(bound));
}

}  // namespace sluice::test
