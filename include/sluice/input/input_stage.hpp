#pragma once

#include <chrono>
#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>

#include <sluice/detail/pop_iterator.hpp>
#include <sluice/input/detail/conduit.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/queue_runner.hpp>
#include <sluice/runner_collection.hpp>

namespace sluice {

namespace detail {
struct StageAccess;
}  // namespace detail

/// A queue and the runner that feeds it, as the producers and the batching functions return them.
/// Any number of threads may pop. Destroying it stops and joins its threads, so it must go before
/// whatever its sources use; stages declared in pipeline order do.
template <class Value>
class [[nodiscard]] InputStage {
 public:
  using value_type = Value;

  /// Not for users: see string_input_producer() and batch().
  template <class Options>
  InputStage(Collections& collections, std::shared_ptr<detail::Outlet<Value>> outlet,
             EnqueueOps ops, const Options& options)
      : outlet_(std::move(outlet)),
        runner_(*outlet_, std::move(ops),
                {.queue_name = outlet_->name(), .start_within = options.start_within}) {
    add_queue_runner(collections, runner_, options.collection);
    detail::add_to_report(collections, options.collection, outlet_);
  }

  /// The next value, waiting for it.
  ///
  /// Returns:    the value; `closed` at the end; `cancelled` after a plain stop; or `timeout` or
  ///             `stopped`, with nothing lost.
  /// Exceptions: the error that broke this stage or any other, once what is stored has been taken.
  Result<Value> pop(const Wait& wait = {}) { return outlet_->pop(wait); }

  /// `for (auto value : stage)` pops until the end. A plain stop is thrown as a StatusError.
  [[nodiscard]] auto begin() { return detail::PopIterator<detail::Outlet<Value>>(*outlet_); }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

  [[nodiscard]] StageStats stats() const { return outlet_->stats(); }
  [[nodiscard]] QueueRunnerBase& runner() noexcept { return runner_; }

 protected:
  [[nodiscard]] detail::Outlet<Value>& outlet() const noexcept { return *outlet_; }

 private:
  friend struct detail::StageAccess;

  std::shared_ptr<detail::Outlet<Value>> outlet_;
  QueueRunner<detail::Conduit> runner_;
};

struct detail::StageAccess {
  /// The source that pops `stage`.
  template <class Value>
  static auto as_source(InputStage<Value>& stage) {
    return [outlet = stage.outlet_](const std::stop_token& token) { return outlet->pop(token); };
  }
};

}  // namespace sluice
