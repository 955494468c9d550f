#pragma once

#include <algorithm>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// After a lost race, lets the winner make a run of calls while it has the cache lines.
class Backoff {
 public:
  void wait() noexcept {
    platform::pause(pauses_);
    pauses_ = std::min(pauses_ * 2, kMostPauses);
  }

 private:
  static constexpr unsigned kMostPauses = 256;

  unsigned pauses_ = 32;
};

}  // namespace sluice::detail
