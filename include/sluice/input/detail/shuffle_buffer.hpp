#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include <sluice/input/detail/byte_budget.hpp>
#include <sluice/shuffle_queue.hpp>

namespace sluice::detail {

/// A shuffle whose order does not depend on timing. When consumers draw from a shared buffer, the
/// result depends on how full it happens to be. Here the producer draws, whenever the buffer is
/// over its limit. For one thread at a time.
template <class T>
class ShuffleBuffer {
 public:
  /// It always keeps `floor` items, and keeps up to `held` if they fit in `bytes`.
  ShuffleBuffer(std::size_t floor, std::size_t held, std::size_t bytes, std::uint64_t seed)
      : pool_(std::make_unique<ShuffleQueue<T>>(ShuffleOptions{
            .capacity = held + 1, .min_after_dequeue = floor, .seed = seed, .shards = 1})),
        most_bytes_(bytes) {}

  /// Moves `items` in, and returns those drawn to make room: all that are left, if `is_final`. The
  /// vector is valid until the next call.
  std::vector<T>& exchange(std::vector<T>& items, bool is_final) {
    drawn_.clear();
    drawn_.reserve(items.size() + (is_final ? pool_->size() : 0));
    for (auto&& item : items) {
      bytes_ += weight(item);
      static_cast<void>(pool_->try_push(static_cast<T&&>(item)));  // The last draw left room.
      while (pool_->size() == pool_->capacity() || bytes_ > most_bytes_) {
        Result<T> drawn = pool_->try_pop();
        if (!drawn) break;
        bytes_ -= std::min(bytes_, weight(*drawn));
        drawn_.push_back(*std::move(drawn));
      }
    }
    if (is_final) {
      pool_->close();
      static_cast<void>(pool_->try_pop_many(std::back_inserter(drawn_), pool_->size()));
    }
    return drawn_;
  }

 private:
  [[nodiscard]] std::size_t weight(const T& item) const {
    return most_bytes_ == kNoByteLimit ? 0 : bytes_or_zero(item);
  }

  std::unique_ptr<ShuffleQueue<T>> pool_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::vector<T> drawn_;
};

}  // namespace sluice::detail
