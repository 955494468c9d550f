#pragma once

// A stage's queue, with its byte budget and statistics. Each class shows as much as its users need:
//
//   StageQueueBase            closing and statistics    the runner and the report
//   StageOutput<Value>        and popping               the consumers
//   StageQueue<Queue, Value>  and pushing               the stage's threads

#include <chrono>
#include <cstddef>
#include <exception>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/detail/runners/operation_token.hpp>
#include <sluice/detail/runners/queue_ref.hpp>
#include <sluice/input/detail/byte_budget.hpp>
#include <sluice/input/detail/stage_metrics.hpp>
#include <sluice/input/detail/watermark_wait.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

inline constexpr std::chrono::seconds kNoWait{0};

/// The levels of a stage's queue at which its threads wait and wake.
struct Watermarks {
  std::size_t per_pop;  ///< A pop needs this many items, so they may exceed `most_bytes`.
  std::size_t high;     ///< With this many items, waking a consumer is worth its cost.
  std::size_t low;      ///< With this few, waking a producer is.
  std::size_t most_bytes;
};

class StageQueueBase : public QueueRef, public StatsProvider {
 public:
  StageQueueBase(std::string name, std::size_t threads, const Watermarks& watermarks)
      : name_(std::move(name)), threads_(threads), watermarks_(watermarks) {
    if (watermarks.most_bytes != kNoByteLimit) budget_.emplace(watermarks.most_bytes);
  }

  /// How many items the queue holds.
  [[nodiscard]] virtual std::size_t stored() const noexcept = 0;
  [[nodiscard]] virtual std::size_t capacity() const noexcept = 0;

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] StageMetrics& metrics() noexcept { return metrics_; }
  [[nodiscard]] StageStats stats() const final {
    StageStats stats{.name = name_, .threads = threads_, .capacity = capacity(), .size = stored()};
    metrics_.read_into(stats);
    return stats;
  }

 protected:
  [[nodiscard]] const Watermarks& watermarks() const noexcept { return watermarks_; }
  /// Null without a limit in bytes. A consumer must refund the bytes of the items that it pops.
  [[nodiscard]] ByteBudget* budget() noexcept { return budget_ ? &*budget_ : nullptr; }

  void wait_for_high_watermark(const Wait& wait) noexcept {
    // The wait delayed a lone item, and the next may not come until a consumer has had that one.
    const auto stalled = [&] {
      return watermarks_.per_pop < watermarks_.high && stored() == watermarks_.per_pop;
    };
    high_wait_.wait(wait, [&] { return stored() >= watermarks_.high; }, stalled);
  }
  void wait_for_low_watermark() noexcept {
    // The queue ran dry during the wait, as pops through InputProducer::queue() notify nobody.
    const auto stalled = [&] { return stored() == 0; };
    low_wait_.wait({}, [&] { return stored() <= watermarks_.low; }, stalled);
  }
  void notify_consumer() noexcept { high_wait_.notify(); }
  void notify_producer() noexcept { low_wait_.notify(); }
  /// A notification wakes one producer, which calls this after its push.
  void notify_next_producer() noexcept {
    if (stored() <= watermarks_.low) notify_producer();
  }
  /// Call it once the queue has ended.
  void release_waiters() noexcept {
    high_wait_.close();
    low_wait_.close();
    if (budget_) budget_->close();
  }

 private:
  std::string name_;
  std::size_t threads_;
  Watermarks watermarks_;
  StageMetrics metrics_;
  std::optional<ByteBudget> budget_;
  WatermarkWait high_wait_;
  WatermarkWait low_wait_;
};

template <class Value>
class StageOutput : public StageQueueBase {
 public:
  using value_type = Value;
  using StageQueueBase::StageQueueBase;

  Result<Value> pop(const Wait& wait = {}) {
    return pop_with(wait, [this](const Wait& limit) { return take(limit); });
  }

  /// How many values could be popped now.
  [[nodiscard]] virtual std::size_t size() const noexcept = 0;

 protected:
  /// Pops by `attempt(wait)`, which returns a Result: first without waiting, then within `wait`.
  auto pop_with(const Wait& wait, auto attempt) {
    if (auto ready = attempt(kNoWait); ready.status() != Status::timeout) return ready;
    const auto timer = metrics().time_consumer_wait();
    // Wake a producer that waits for bytes: the consumer that emptied the queue may be suspended
    // before its refund, and the items for one pop may exceed the budget.
    if (ByteBudget* const bytes = budget()) bytes->refund(0);
    const Wait overall = OperationToken::added_to(wait);
    wait_for_high_watermark(overall);
    return attempt(overall);
  }

 private:
  virtual Result<Value> take(const Wait& wait) = 0;
};

template <class Queue, class Value>
class StageQueue : public StageOutput<Value> {
 public:
  using Item = typename Queue::value_type;

  template <class QueueOptions>
  StageQueue(std::string name, std::size_t threads, const Watermarks& watermarks,
             const QueueOptions& options)
      : StageOutput<Value>(std::move(name), threads, watermarks), queue_(options) {}

  /// Moves all of `items` in, unless the queue ends first.
  Status put(std::vector<Item>& items) {
    if (items.empty()) {  // The step may have built its items in their cells.
      notify_if_high();
      return queue_.is_closed() ? Status::closed : Status::ok;
    }
    return this->budget() ? push_within_budget(*this->budget(), items)
                          : push(items.begin(), items.end());
  }

  [[nodiscard]] Queue& queue() noexcept { return queue_; }

  QueueIdentity identity() const noexcept final { return QueueIdentity::of(queue_); }
  void close() noexcept final {
    queue_.close();
    this->release_waiters();
  }
  void cancel(const std::exception_ptr& cause) noexcept final {
    queue_.cancel(cause);
    this->release_waiters();
  }
  bool is_closed() const noexcept final { return queue_.is_closed(); }
  bool is_cancelled() const noexcept final { return queue_.is_cancelled(); }
  std::exception_ptr cause() const noexcept final { return queue_.cause(); }
  std::optional<bool> has_waiting_consumers() noexcept final {
    return queue_.has_waiting_consumers();
  }
  std::size_t stored() const noexcept final { return queue_.size(); }
  std::size_t capacity() const noexcept final { return queue_.capacity(); }

 private:
  using Iterator = typename std::vector<Item>::iterator;

  void notify_if_high() noexcept {
    if (queue_.size() >= this->watermarks().high) this->notify_consumer();
  }

  Status push(Iterator next, Iterator end) {
    const auto push_until = [&](Iterator last, const Wait& wait) {
      const Transferred pushed = queue_.push_many(
          std::ranges::subrange(std::move_iterator(next), std::move_iterator(last)), wait);
      next += static_cast<std::ptrdiff_t>(pushed.count);
      notify_if_high();
      return pushed.status;
    };
    Status status = push_until(end, kNoWait);
    if (status != Status::timeout) return status;

    const auto timer = this->metrics().time_producer_wait();
    // Wait for one item at a time: a waiting batch could refill the queue and notify no consumer.
    while (status == Status::timeout) {
      this->wait_for_low_watermark();
      status = push_until(next + 1, {});
      if (status == Status::ok) status = push_until(end, kNoWait);
    }
    this->notify_next_producer();
    return status;
  }

  Status push_within_budget(ByteBudget& budget, std::vector<Item>& items) {
    std::unique_lock lock(budget.producer_lock(), std::try_to_lock);
    if (!lock) {
      const auto timer = this->metrics().time_producer_wait();
      lock.lock();
    }
    auto charged = items.begin();  // From here to `next` they are charged, but not yet pushed.
    for (auto next = charged; next != items.end(); ++next) {
      const std::size_t bytes = bytes_or_zero<Item>(*next);
      if (budget.charge(bytes)) continue;
      const Status status = push(std::exchange(charged, next), next);
      if (status != Status::ok) return status;
      while (!budget.charge(bytes, queue_.size() < this->watermarks().per_pop)) {
        this->notify_consumer();
        const auto timer = this->metrics().time_producer_wait();
        // If the queue has ended, this push is refused and says how.
        if (!budget.await_refund()) return push(next, items.end());
      }
    }
    return push(charged, items.end());
  }

  Queue queue_;
};

}  // namespace sluice::detail
