#pragma once

#include <cstddef>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include <sluice/input/detail/conduit.hpp>
#include <sluice/platform/compiler.hpp>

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
};

/// Tells the allocator that blocks of this size will keep coming and going.
SLUICE_API void expect_batches_of(std::size_t bytes) noexcept;

template <class Queue, class T = typename Queue::value_type>
class BatchConduit final : public QueueConduit<Queue, std::vector<T>> {
 public:
  template <class QueueOptions>
  BatchConduit(const BatchPlan& plan, const QueueOptions& options)
      : QueueConduit<Queue, std::vector<T>>(plan.name, plan.threads, options),
        batch_size_(plan.batch_size),
        allow_smaller_final_batch_(plan.allow_smaller_final_batch) {
    expect_batches_of(batch_size_ * sizeof(T));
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
    this->meter().count(batch.size(), stored);
    return Result<std::vector<T>>(std::in_place, std::move(batch));
  }

  std::size_t batch_size_;
  bool allow_smaller_final_batch_;
};

}  // namespace sluice::detail
