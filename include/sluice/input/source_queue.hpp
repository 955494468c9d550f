#pragma once

#include <concepts>

#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice {

/// What a stage needs of a queue that is its source. If the queue also has cause(), the error that
/// it was cancelled with reaches the stage's consumer.
template <class Queue>
concept SourceQueue = requires(Queue& queue, const Wait& wait) {
  { queue.pop(wait) } -> std::same_as<Result<typename Queue::value_type>>;
};

}  // namespace sluice
