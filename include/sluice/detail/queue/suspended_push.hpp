#pragma once

#include <sluice/detail/queue/operations.hpp>

namespace sluice::detail {

/// The push that an AsyncOperation drives. With `kOnAnyThread` it gives access to its queue, so
/// that the thread that closes the queue can finish the push (see HoldsUpClose).
template <class Queue, class Element, bool kOnAnyThread>
class SuspendedPush : public GracefulPushOperation<Queue, Element> {
 public:
  using GracefulPushOperation<Queue, Element>::GracefulPushOperation;

  [[nodiscard]] Queue& closing_queue() const noexcept
    requires kOnAnyThread
  {
    return this->queue();
  }
};

}  // namespace sluice::detail
