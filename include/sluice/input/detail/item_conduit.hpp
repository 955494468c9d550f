#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <sluice/fifo_queue.hpp>
#include <sluice/input/detail/conduit.hpp>

namespace sluice::detail {

/// Of a stage that yields its items one by one. They are counted as they go in.
template <class T>
class ItemConduit final : public QueueConduit<FifoQueue<T>, T> {
 public:
  ItemConduit(std::string name, std::size_t threads, std::size_t capacity,
              std::size_t bytes = kNoByteLimit)
      : QueueConduit<FifoQueue<T>, T>(std::move(name), threads,
                                      {.least = 1,
                                       .plenty = capacity - capacity / 2,
                                       .low = capacity / 4,
                                       .most_bytes = bytes},
                                      capacity) {}

  Status put(std::vector<T>& items) {
    const std::size_t stored = this->stored();
    const Status status = QueueConduit<FifoQueue<T>, T>::put(items);
    if (status == Status::ok && !items.empty()) this->meter().count(items.size(), stored);
    return status;
  }

  [[nodiscard]] std::size_t size() const noexcept override { return this->stored(); }

 private:
  Result<T> take(const Wait& wait) override {
    Result<T> item = this->queue().pop(wait);
    if (ByteBudget* const budget = this->budget(); budget && item) budget->refund(measured(*item));
    if (this->stored() <= this->levels().low) this->announce_room();
    return item;
  }
};

}  // namespace sluice::detail
