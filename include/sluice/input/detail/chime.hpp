#pragma once

#include <sluice/fifo_queue.hpp>

namespace sluice::detail {

/// Tells one waiter to look again. Rings that nobody has yet heard count as one.
class Chime {
 public:
  void ring() noexcept { static_cast<void>(rings_.try_push(Ring{})); }
  /// Likewise, and it happens before the await() that hears it or any later ring.
  void ring_afresh() noexcept { static_cast<void>(rings_.push_overwrite(Ring{})); }
  /// `ok` once it has rung; `timeout` or `stopped`; or `closed`.
  Status await(const Wait& wait = {}) noexcept { return rings_.pop(wait).status(); }
  /// Forgets a ring that nobody heard.
  void silence() noexcept { static_cast<void>(rings_.try_pop()); }
  /// Ends every wait, now and later.
  void close() noexcept { rings_.close(); }

 private:
  struct Ring {};

  FifoQueue<Ring> rings_{1};
};

}  // namespace sluice::detail
