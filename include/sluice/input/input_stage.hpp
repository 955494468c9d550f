#pragma once

#include <iterator>
#include <memory>
#include <ranges>
#include <utility>

#include <sluice/detail/range/pop_iterator.hpp>
#include <sluice/detail/range/pop_view.hpp>
#include <sluice/input/detail/stage.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/queue_runner.hpp>
#include <sluice/runner_collection.hpp>

namespace sluice {

/// A queue and the runner that feeds it, as the producers, parallel_map() and the batching
/// functions return them. Any number of threads may pop.
///
/// Copies share one stage, and a stage keeps its sources, so the last stage of a pipeline keeps all
/// of it. Destroying the last copy stops and joins its threads, and then destroys its sources.
template <class Value>
class [[nodiscard]] InputStage {
 public:
  /// What a pop yields.
  using value_type = Value;

  /// Waits for the next value, and takes it.
  ///
  /// Returns:    the value; `closed` at the end; `cancelled` after a stop without an error; or
  ///             `timeout` or `stopped`, with nothing lost.
  /// Exceptions: the error that broke this stage or any other, once what is stored has been taken.
  Result<Value> pop(const Wait& wait = {}) const {
    return stage_->pop(wait, detail::PopKind::call);
  }

  /// `for (auto value : stage)` pops until the end. The loop throws what pop() does, and a
  /// StatusError after a stop without an error.
  [[nodiscard]] auto begin() const { return begin_loop({}); }
  /// The sentinel for begin().
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

  /// As a queue's items(): gives each pop `wait`, and throws a StatusError when that ends.
  [[nodiscard]] auto items(const Wait& wait) const { return detail::PopView(begin_loop(wait)); }

  /// The stage's statistics so far.
  [[nodiscard]] StageStats stats() const { return stage_->output().stats(); }
  /// Its runner, to describe it or to start it by hand.
  [[nodiscard]] QueueRunnerBase& runner() const noexcept { return stage_->runner(); }
  /// The identity of its queue, which all copies share.
  [[nodiscard]] QueueIdentity identity() const noexcept { return stage_->output().identity(); }

 private:
  friend struct detail::StageAccess;
  template <class T>
  friend class InputProducer;

  explicit InputStage(std::shared_ptr<detail::Stage<Value>> stage) noexcept
      : stage_(std::move(stage)) {}

  [[nodiscard]] detail::PopIterator<detail::Stage<Value>> begin_loop(const Wait& wait) const {
    return detail::PopIterator<detail::Stage<Value>>(*stage_, wait);
  }

  std::shared_ptr<detail::Stage<Value>> stage_;
};

}  // namespace sluice
