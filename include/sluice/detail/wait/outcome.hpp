#pragma once

namespace sluice::detail {

enum class Outcome {
  ok,
  blocked,  ///< Full, or too few to take. The core's event is notified when that changes.
  ended,    ///< The closure refuses this push; or it is sealed and too few are left.
};

}  // namespace sluice::detail
