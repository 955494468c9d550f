#pragma once

// A stage's queue and meter: what its threads, its consumers and its report share.

#include <chrono>
#include <cstddef>
#include <exception>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/detail/runners/queue_ref.hpp>
#include <sluice/input/detail/meter.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

inline constexpr std::chrono::seconds kNoWait{0};

/// The part that does not depend on the items' type. It is a ClosableQueue.
class Conduit : public QueueRef {
 public:
  Conduit(std::string name, std::size_t threads) : name_(std::move(name)), threads_(threads) {}

  [[nodiscard]] virtual std::size_t size() const noexcept = 0;
  [[nodiscard]] virtual std::size_t capacity() const noexcept = 0;

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] Meter& meter() noexcept { return meter_; }
  [[nodiscard]] SLUICE_API StageStats stats() const;

 private:
  std::string name_;
  std::size_t threads_;
  Meter meter_;
};

/// Makes `conduit` part of stage_report(collections, name).
SLUICE_API void add_to_report(Collections& collections, std::string_view name,
                              std::weak_ptr<Conduit> conduit);

/// The consumers' end.
template <class Value>
class Outlet : public Conduit {
 public:
  using value_type = Value;
  using Conduit::Conduit;

  Result<Value> pop(const Wait& wait = {}) {
    if (Result<Value> ready = take(kNoWait); ready.status() != Status::timeout) {
      return checked(std::move(ready));
    }
    const Meter::Waiting waiting(meter(), Meter::Side::consumer);
    return checked(take(wait));
  }

 private:
  virtual Result<Value> take(const Wait& wait) = 0;

  Result<Value> checked(Result<Value>&& result) const {
    if (result.status() == Status::cancelled) {
      if (const std::exception_ptr error = cause()) std::rethrow_exception(error);
    }
    return std::move(result);
  }
};

/// Adds the queue, and the producers' end.
template <class Queue, class Value>
class QueueConduit : public Outlet<Value> {
 public:
  using Item = typename Queue::value_type;

  template <class QueueOptions>
  QueueConduit(std::string name, std::size_t threads, const QueueOptions& options)
      : Outlet<Value>(std::move(name), threads), queue_(options) {}

  /// Moves all of `items` in, unless the queue ends first.
  Status put(std::vector<Item>& items) {
    const auto from = [&](std::size_t first) {
      return std::ranges::subrange(
          std::move_iterator(items.begin() + static_cast<std::ptrdiff_t>(first)),
          std::move_iterator(items.end()));
    };
    const Transferred fitted = queue_.push_many(from(0), kNoWait);
    if (fitted.status != Status::timeout) return fitted.status;
    const Meter::Waiting waiting(this->meter(), Meter::Side::producer);
    return queue_.push_many(from(fitted.count)).status;
  }

  [[nodiscard]] Queue& queue() noexcept { return queue_; }

  QueueIdentity identity() const noexcept final { return QueueIdentity::of(queue_); }
  void close() noexcept final { queue_.close(); }
  void cancel(const std::exception_ptr& cause) noexcept final { queue_.cancel(cause); }
  bool is_closed() const noexcept final { return queue_.is_closed(); }
  bool is_cancelled() const noexcept final { return queue_.is_cancelled(); }
  std::exception_ptr cause() const noexcept final { return queue_.cause(); }
  std::optional<bool> has_waiting_consumers() noexcept final {
    return queue_.has_waiting_consumers();
  }
  std::size_t size() const noexcept final { return queue_.size(); }
  std::size_t capacity() const noexcept final { return queue_.capacity(); }

 private:
  Queue queue_;
};

}  // namespace sluice::detail
