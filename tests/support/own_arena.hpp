#pragma once

#include <cstddef>

#include <sluice/detail/queue/arena.hpp>

namespace sluice::test {

/// Storage for a part of a queue that is checked by itself.
struct OwnArena {
  [[nodiscard]] static detail::StoragePlan plan() {
    return {1024, platform::CellType::of<int>(), QueueOptions()};
  }
  explicit OwnArena(std::size_t bytes) : arena(plan(), bytes) {}

  detail::Arena arena;
};

}  // namespace sluice::test
