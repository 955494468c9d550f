#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <sluice/fifo_queue.hpp>
#include <sluice/input/detail/stage_queue.hpp>

namespace sluice::detail {

/// The queue of a stage that yields its items one by one. It counts them as they are pushed.
template <class T>
class ItemStageQueue final : public StageQueue<FifoQueue<T>, T> {
 public:
  ItemStageQueue(std::string name, std::size_t threads, std::size_t capacity,
                 std::size_t bytes = kNoByteLimit)
      : StageQueue<FifoQueue<T>, T>(std::move(name), threads,
                                    {.per_pop = 1,
                                     .high = capacity - capacity / 2,
                                     .low = capacity / 4,
                                     .most_bytes = bytes},
                                    capacity) {}

  Status put(std::vector<T>& items) {
    const std::size_t stored = this->stored();
    const Status status = StageQueue<FifoQueue<T>, T>::put(items);
    if (status == Status::ok && !items.empty()) this->metrics().count(items.size(), stored);
    return status;
  }

  [[nodiscard]] std::size_t size() const noexcept override { return this->stored(); }

 private:
  Result<T> take(const Wait& wait) override {
    Result<T> item = this->queue().pop(wait);
    if (ByteBudget* const budget = this->budget(); budget && item)
      budget->refund(bytes_or_zero(*item));
    if (this->stored() <= this->watermarks().low) this->notify_producer();
    return item;
  }
};

}  // namespace sluice::detail
