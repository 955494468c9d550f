#pragma once

#include <memory_resource>

namespace sluice {

/// Where a queue's storage comes from, and whether its calls may take time to gain throughput.
struct QueueOptions {
  /// Supplies all the queue's storage, and must outlive it. Null means `operator new`. An
  /// UnboundedQueue calls it from whichever threads push and pop.
  std::pmr::memory_resource* memory = nullptr;
  /// The constructor touches every page, and no `try_` call backs off, allocates or makes a system
  /// call, except the one that wakes a waiter. Not for an UnboundedQueue.
  bool real_time = false;
};

}  // namespace sluice
