#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include <sluice/shuffle_queue.hpp>

namespace sluice::detail {

/// A shuffle that timing cannot touch. What a draw from a shared buffer gives depends on how full
/// it happens to be; this one draws on the producers' side, always from a pool of the same size.
template <class T>
class SteadyShuffle {
 public:
  SteadyShuffle(std::size_t held, std::uint64_t seed)
      : pool_(std::make_unique<ShuffleQueue<T>>(ShuffleOptions{
            .capacity = held + 1, .min_after_dequeue = held, .seed = seed, .shards = 1})) {}

  /// What comes out as `items` go in; after the final ones, everything. Valid until the next call.
  std::vector<T>& exchange(std::vector<T>& items, bool is_final) {
    drawn_.clear();
    drawn_.reserve(items.size() + (is_final ? pool_->size() : 0));
    for (auto&& item : items) {
      static_cast<void>(pool_->try_push(static_cast<T&&>(item)));  // The last draw left room.
      if (Result<T> drawn = pool_->try_pop()) drawn_.push_back(*std::move(drawn));
    }
    if (is_final) {
      pool_->close();
      static_cast<void>(pool_->try_pop_many(std::back_inserter(drawn_), pool_->size()));
    }
    return drawn_;
  }

 private:
  std::unique_ptr<ShuffleQueue<T>> pool_;
  std::vector<T> drawn_;
};

}  // namespace sluice::detail
