#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/input/cells.hpp>
#include <sluice/input/detail/stage_queue.hpp>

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

/// Smaller items cost less to move, many at a time, than to reserve a cell for each.
template <class T>
concept WorthBuildingInPlace = std::default_initializable<T> && sizeof(T) >= 256;

/// An output iterator that passes each element to a function, which must not throw.
template <class Visit>
struct VisitingIterator {
  using difference_type = std::ptrdiff_t;

  struct Proxy {
    template <class Element>
    void operator=(Element&& element) const noexcept {
      (*visit)(element);
    }
    const Visit* visit;
  };

  Proxy operator*() const noexcept { return {visit}; }
  VisitingIterator& operator++() noexcept { return *this; }
  VisitingIterator operator++(int) noexcept { return *this; }

  const Visit* visit;
};

/// The queue of a stage that yields batches. It stores single items, and a pop gathers a batch.
template <class Queue, class T = typename Queue::value_type>
class BatchStageQueue final : public StageQueue<Queue, std::vector<T>>, CellFiller<T> {
 public:
  /// `options` go to the constructor of `Queue`, and must agree with the plan's capacity and floor.
  template <class QueueOptions>
  BatchStageQueue(const BatchPlan& plan, const QueueOptions& options)
      : StageQueue<Queue, std::vector<T>>(plan.name, plan.threads,
                                          {.per_pop = plan.floor + plan.batch_size,
                                           .high = plan.floor + plan.batch_size,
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

  /// Null if items must come through put(): their bytes are charged before they go in.
  [[nodiscard]] CellFiller<T>* filler() noexcept {
    return WorthBuildingInPlace<T> && this->budget() == nullptr ? this : nullptr;
  }

  /// Pops a batch, calls `visit(item, batch_size)` on each item in its cell, and returns how many
  /// there were. If `visit` throws, the batch is lost.
  Result<std::size_t> pop_in_place(const auto& visit, const Wait& wait) {
    std::size_t bytes = 0;
    std::exception_ptr error;
    const auto show = [&](const T& item) {
      if (this->budget() != nullptr) bytes += bytes_or_zero(item);
      if (!error) error = exception_from([&] { visit(item, batch_size_); });
    };
    Result<std::size_t> count = this->pop_with(wait, [&](const Wait& limit) {
      return take_into(VisitingIterator<decltype(show)>{&show}, limit, [&] { return bytes; });
    });
    if (error) std::rethrow_exception(error);
    return count;
  }

 private:
  void fill_cell([[maybe_unused]] FunctionRef<void(T&)> fill) override {
    if constexpr (WorthBuildingInPlace<T>) {
      auto cell = this->queue().try_reserve();
      if (cell.status() == Status::full) {
        this->notify_consumer();
        const auto timer = this->metrics().time_producer_wait();
        this->wait_for_low_watermark();
        cell = this->queue().reserve();
        this->notify_next_producer();
      }
      if (!cell) return;
      fill(cell.emplace_for_overwrite());
      static_cast<void>(cell.commit());  // After a cancel, the step's put() ends the thread.
    }
  }

  Result<std::vector<T>> take(const Wait& wait) override {
    std::vector<T> batch;
    batch.reserve(batch_size_);
    const Result<std::size_t> count =
        take_into(std::back_inserter(batch), wait, [&] { return total_bytes(batch); });
    return count ? Result<std::vector<T>>(std::in_place, std::move(batch))
                 : Result<std::vector<T>>(count.status());
  }

  /// Pops one batch into `output`, and then refunds `bytes_taken()`.
  Result<std::size_t> take_into(auto output, const Wait& wait, auto bytes_taken) {
    Queue& queue = this->queue();
    const std::size_t stored = queue.size();
    auto [count, status] = queue.pop_exactly(output, batch_size_, wait);
    if (allow_smaller_final_batch_ && (status == Status::closed || status == Status::cancelled)) {
      count = queue.try_pop_many(output, batch_size_).count;
    }
    if (count == 0) return Result<std::size_t>(status);
    if (ByteBudget* const budget = this->budget()) budget->refund(bytes_taken());
    this->notify_producer();
    this->metrics().count(count, stored);
    return Result<std::size_t>(std::in_place, count);
  }

  std::size_t batch_size_;
  std::size_t floor_;
  bool allow_smaller_final_batch_;
};

}  // namespace sluice::detail
