#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include <sluice/input/detail/conduit.hpp>

namespace sluice::detail {

/// A batching stage's options, checked and with the defaults filled in.
struct BatchPlan {
  std::string name;
  std::size_t threads;
  std::size_t batch_size;
  bool allow_smaller_final_batch;
  /// At least `floor + batch_size`, so a batch is taken in one step and a timeout loses nothing.
  std::size_t capacity;
  std::size_t floor;
  std::size_t bytes;
};

template <class Queue, class T = typename Queue::value_type>
class BatchConduit final : public QueueConduit<Queue, std::vector<T>> {
 public:
  /// The plan's capacity, floor and bytes are those of this queue.
  template <class QueueOptions>
  BatchConduit(const BatchPlan& plan, const QueueOptions& options)
      : QueueConduit<Queue, std::vector<T>>(plan.name, plan.threads,
                                            {.least = plan.floor + plan.batch_size,
                                             .plenty = plan.floor + plan.batch_size,
                                             .low = plan.capacity - plan.batch_size,
                                             .most_bytes = plan.bytes},
                                            options),
        batch_size_(plan.batch_size),
        floor_(plan.floor),
        allow_smaller_final_batch_(plan.allow_smaller_final_batch) {}

  [[nodiscard]] std::size_t size() const noexcept override {
    const bool ended = this->is_closed();
    const std::size_t stored = this->stored();
    if (!ended) return (stored - std::min(stored, floor_)) / batch_size_;
    return (stored + (allow_smaller_final_batch_ ? batch_size_ - 1 : 0)) / batch_size_;
  }

 private:
  Result<std::vector<T>> take(const Wait& wait) override {
    Queue& queue = this->queue();
    std::vector<T> batch;
    batch.reserve(batch_size_);
    const std::size_t stored = queue.size();
    const Status status = queue.pop_exactly(std::back_inserter(batch), batch_size_, wait).status;
    if (allow_smaller_final_batch_ && (status == Status::closed || status == Status::cancelled)) {
      static_cast<void>(queue.try_pop_many(std::back_inserter(batch), batch_size_));
    }
    if (batch.empty()) return Result<std::vector<T>>(status);
    if (ByteBudget* const budget = this->budget()) budget->refund(measured_sum(batch));
    this->announce_room();
    this->meter().count(batch.size(), stored);
    return Result<std::vector<T>>(std::in_place, std::move(batch));
  }

  std::size_t batch_size_;
  std::size_t floor_;
  bool allow_smaller_final_batch_;
};

}  // namespace sluice::detail
