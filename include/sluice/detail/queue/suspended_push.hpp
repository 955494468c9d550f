#pragma once

#include <sluice/detail/queue/operations.hpp>

namespace sluice::detail {

/// The push that a Resumption drives. With `kOnAnyThread`, on a queue that announces its close, it
/// is one that HoldsUpClose.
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
