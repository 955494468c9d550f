#pragma once

// A stage's queue and meter: what its threads, its consumers and its report share.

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
#include <sluice/input/detail/lingering.hpp>
#include <sluice/input/detail/meter.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

inline constexpr std::chrono::seconds kNoWait{0};

/// How full a stage's queue may be.
struct Levels {
  std::size_t least;   ///< A pop needs so many items, so they fit whatever their bytes.
  std::size_t plenty;  ///< So many are worth waking a consumer for.
  std::size_t low;     ///< So few are worth waking a producer for.
  std::size_t most_bytes;
};

/// The part that does not depend on the items' type. It is a ClosableQueue.
class Conduit : public QueueRef, public Reporting {
 public:
  Conduit(std::string name, std::size_t threads, const Levels& levels)
      : name_(std::move(name)), threads_(threads), levels_(levels) {
    if (levels.most_bytes != kNoByteLimit) budget_.emplace(levels.most_bytes);
  }

  /// In items.
  [[nodiscard]] virtual std::size_t stored() const noexcept = 0;
  [[nodiscard]] virtual std::size_t capacity() const noexcept = 0;

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] Meter& meter() noexcept { return meter_; }
  [[nodiscard]] StageStats stats() const final {
    StageStats stats{.name = name_, .threads = threads_, .capacity = capacity(), .size = stored()};
    meter_.read_into(stats);
    return stats;
  }

 protected:
  [[nodiscard]] const Levels& levels() const noexcept { return levels_; }
  /// Null without a limit. Whoever takes items out owes it a refund.
  [[nodiscard]] ByteBudget* budget() noexcept { return budget_ ? &*budget_ : nullptr; }

  void linger_for_items(const Wait& wait) noexcept {
    // A lone item was kept waiting, and the next may not come until its consumer has had it.
    const auto held_up = [&] {
      return levels_.least < levels_.plenty && stored() == levels_.least;
    };
    for_items_.await(wait, [&] { return stored() >= levels_.plenty; }, held_up);
  }
  void linger_for_room() noexcept {
    // Pops straight from the queue announce no room.
    const auto held_up = [&] { return stored() == 0; };
    for_room_.await({}, [&] { return stored() <= levels_.low; }, held_up);
  }
  void announce_items() noexcept { for_items_.end(); }
  void announce_room() noexcept { for_room_.end(); }
  /// For a producer that has waited: to the next.
  void pass_on_room() noexcept {
    if (stored() <= levels_.low) announce_room();
  }
  /// For when the queue has ended.
  void release_waiters() noexcept {
    for_items_.close();
    for_room_.close();
    if (budget_) budget_->close();
  }

 private:
  std::string name_;
  std::size_t threads_;
  Levels levels_;
  Meter meter_;
  std::optional<ByteBudget> budget_;
  Lingering for_items_;
  Lingering for_room_;
};

/// The consumers' end.
template <class Value>
class Outlet : public Conduit {
 public:
  using value_type = Value;
  using Conduit::Conduit;

  Result<Value> pop(const Wait& wait = {}) {
    return persist(wait, [this](const Wait& limit) { return take(limit); });
  }

  /// How many values could be popped now.
  [[nodiscard]] virtual std::size_t size() const noexcept = 0;

 protected:
  /// `attempt(wait)` pops, and returns a Result.
  auto persist(const Wait& wait, auto attempt) {
    if (auto ready = attempt(kNoWait); ready.status() != Status::timeout) return ready;
    const Meter::Waiting waiting(meter(), Meter::Side::consumer);
    // Whoever emptied the queue may be suspended short of its refund, and the next pop fits anyway.
    if (ByteBudget* const bytes = budget()) bytes->refund(0);
    const Wait overall = OperationToken::added_to(wait);
    linger_for_items(overall);
    return attempt(overall);
  }

 private:
  virtual Result<Value> take(const Wait& wait) = 0;
};

/// Adds the queue, and the producers' end.
template <class Queue, class Value>
class QueueConduit : public Outlet<Value> {
 public:
  using Item = typename Queue::value_type;

  template <class QueueOptions>
  QueueConduit(std::string name, std::size_t threads, const Levels& levels,
               const QueueOptions& options)
      : Outlet<Value>(std::move(name), threads, levels), queue_(options) {}

  /// Moves all of `items` in, unless the queue ends first.
  Status put(std::vector<Item>& items) {
    if (items.empty()) {  // The step may have built its items in their cells.
      if (queue_.size() >= this->levels().plenty) this->announce_items();
      return queue_.is_closed() ? Status::closed : Status::ok;
    }
    return this->budget() ? push_within(*this->budget(), items) : push(items.begin(), items.end());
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

  Status push(Iterator next, Iterator end) {
    const auto push_until = [&](Iterator last, const Wait& wait) {
      const Transferred pushed = queue_.push_many(
          std::ranges::subrange(std::move_iterator(next), std::move_iterator(last)), wait);
      next += static_cast<std::ptrdiff_t>(pushed.count);
      if (queue_.size() >= this->levels().plenty) this->announce_items();
      return pushed.status;
    };
    Status status = push_until(end, kNoWait);
    if (status != Status::timeout) return status;

    const Meter::Waiting waiting(this->meter(), Meter::Side::producer);
    while (status == Status::timeout) {  // One long wait could refill the queue unannounced.
      this->linger_for_room();
      status = push_until(next + 1, {});
      if (status == Status::ok) status = push_until(end, kNoWait);
    }
    this->pass_on_room();
    return status;
  }

  Status push_within(ByteBudget& budget, std::vector<Item>& items) {
    std::unique_lock door(budget.door(), std::try_to_lock);
    if (!door) {
      const Meter::Waiting waiting(this->meter(), Meter::Side::producer);
      door.lock();
    }
    auto charged = items.begin();  // From here to `next` they are charged, but not yet pushed.
    for (auto next = charged; next != items.end(); ++next) {
      const std::size_t bytes = measured<Item>(*next);
      if (budget.charge(bytes)) continue;
      const Status status = push(std::exchange(charged, next), next);
      if (status != Status::ok) return status;
      while (!budget.charge(bytes, queue_.size() < this->levels().least)) {
        this->announce_items();
        const Meter::Waiting waiting(this->meter(), Meter::Side::producer);
        if (!budget.await_refund()) return push(next, items.end());  // Refused, with the reason.
      }
    }
    return push(charged, items.end());
  }

  Queue queue_;
};

}  // namespace sluice::detail
