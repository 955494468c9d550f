#pragma once

// The enqueue operations of a stage, which take its sources' items to its queue. Each source has a
// thread.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/critical_section.hpp>
#include <sluice/enqueue_ops.hpp>
#include <sluice/input/detail/any_source.hpp>
#include <sluice/input/detail/byte_budget.hpp>
#include <sluice/input/detail/in_order_scheduler.hpp>
#include <sluice/input/detail/stage.hpp>
#include <sluice/input/detail/step.hpp>

namespace sluice::detail {

/// Each thread runs the steps of its own source, and calls `deliver(step)` after each.
template <class T, class Deliver>
Feed feed_each_source(SourceList<T> sources, const Deliver& deliver) {
  const auto list = std::make_shared<SourceList<T>>(std::move(sources));
  EnqueueOps ops;
  for (const auto& each : *list) {
    ops.add([deliver, &source = *each, step = Step<T>()](const std::stop_token& token) mutable {
      step.read(source, token);
      step.finish(source);
      return step.result(deliver(step));
    });
  }
  return {list, std::move(ops)};
}

/// The threads push straight into `queue`, without waiting for each other.
template <class T, class Queue>
Feed feed_directly(SourceList<T> sources, Queue& queue) {
  if (CellFiller<T>* const filler = queue.filler()) {
    for (const auto& source : sources) source->build_in(*filler);
  }
  return feed_each_source(std::move(sources),
                          [&queue](Step<T>& step) { return queue.put(step.items()); });
}

/// The threads call `deliver(items, is_final)` one at a time, in any order.
template <class T, class Deliver>
Feed feed_serially(SourceList<T> sources, Deliver deliver) {
  struct Shared {
    Shared(Deliver&& function, std::size_t count) : deliver(std::move(function)), active(count) {}

    CriticalSection section;
    Deliver deliver;
    std::size_t active;  // How many sources have yet to end.
  };

  const auto shared = std::make_shared<Shared>(std::move(deliver), sources.size());
  return feed_each_source(std::move(sources), [shared](Step<T>& step) -> Status {
    const std::scoped_lock lock(shared->section);
    // Another source has failed. Its thread cancels the queue, with the error.
    if (shared->active == 0) return Status::closed;
    if (step.is_exhausted()) --shared->active;
    if (step.has_failed()) shared->active = 0;
    return shared->deliver(step.items(), shared->active == 0);
  });
}

/// Gives an InOrderScheduler the phases of steps whose items are of type `T`.
template <class T, class Deliver>
class InOrderSteps final : public InOrderScheduler {
 public:
  InOrderSteps(SourceList<T>& sources, const InOrderPlan& plan, Deliver deliver)
      : InOrderScheduler(sources.size(), plan),
        sources_(sources),
        steps_(plan.window),
        deliver_(std::move(deliver)),
        counts_bytes_(plan.buffered_bytes != kNoByteLimit) {}

 private:
  static SourceState state_after(const Step<T>& step) noexcept {
    if (step.has_failed()) return SourceState::failed;
    return step.is_exhausted() ? SourceState::exhausted : SourceState::active;
  }

  SourceState read(std::size_t slot, std::size_t source, const std::stop_token& token) override {
    steps_[slot].read(*sources_[source], token);
    return state_after(steps_[slot]);
  }

  Finished finish(std::size_t slot, std::size_t source) override {
    Step<T>& step = steps_[slot];
    step.finish(*sources_[source]);
    return {state_after(step), step.items().size(), counts_bytes_ ? total_bytes(step.items()) : 0};
  }

  Status deliver(std::size_t slot, bool is_final) override {
    Step<T>& step = steps_[slot];
    const Status delivery = deliver_(step.items(), is_final);
    step.items().clear();  // An item that can only be copied still holds its memory.
    return is_final ? step.result(delivery) : delivery;
  }

  SourceList<T>& sources_;
  std::vector<Step<T>> steps_;
  Deliver deliver_;
  bool counts_bytes_;
};

/// The threads call `deliver(items, is_final)` one at a time, in the order of the steps' reads.
template <class T, class Deliver>
Feed feed_in_order(SourceList<T> sources, const InOrderPlan& plan, Deliver deliver) {
  const auto list = std::make_shared<SourceList<T>>(std::move(sources));
  const auto steps = std::make_shared<InOrderSteps<T, Deliver>>(*list, plan, std::move(deliver));
  EnqueueOps ops;
  while (ops.size() < list->size()) {
    ops.add([steps, thread = ops.size()](const std::stop_token& token) {
      return steps->run(thread, token);
    });
  }
  return {list, std::move(ops)};
}

/// As feed_in_order(), and the sources are read in turn. So the order does not depend on timing,
/// even if they share an input.
template <class T, class Deliver>
Feed feed_round_robin(SourceList<T> sources, Deliver deliver) {
  const bool pinned = std::ranges::any_of(sources, &AnySource<T>::needs_own_thread);
  const InOrderPlan plan{pinned ? SourceChoice::pinned : SourceChoice::round_robin, sources.size()};
  return feed_in_order(std::move(sources), plan, std::move(deliver));
}

}  // namespace sluice::detail
