#pragma once

// The enqueue operations of a stage, which take its sources' items to its queue.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/critical_section.hpp>
#include <sluice/enqueue_ops.hpp>
#include <sluice/input/detail/byte_budget.hpp>
#include <sluice/input/detail/relay.hpp>
#include <sluice/input/detail/step.hpp>
#include <sluice/input/sources.hpp>

namespace sluice::detail {

/// Every source goes at its own pace.
template <class T, class Conduit>
Feed feed_freely(Sources<T> sources, Conduit& conduit) {
  const auto list = SourcesAccess::release(std::move(sources));
  EnqueueOps ops;
  for (const auto& each : *list) {
    if (CellFiller<T>* const filler = conduit.filler()) each->build_in(*filler);
    ops.add([&conduit, &source = *each, step = Step<T>()](const std::stop_token& token) mutable {
      step.read(source, token);
      step.finish(source);
      return step.verdict(conduit.put(step.items()));
    });
  }
  return {list, std::move(ops)};
}

/// Likewise, through `deliver(items, is_final)`, which is called by one thread at a time.
template <class T, class Deliver>
Feed feed_through(Sources<T> sources, Deliver deliver) {
  struct Funnel {
    Funnel(Deliver&& function, std::size_t count) : deliver(std::move(function)), sources(count) {}

    Status pass(Step<T>& step) {
      const std::scoped_lock lock(section);
      // After an error, the thread that met it must be the one to end the queue.
      if (sources == 0) return Status::closed;
      if (step.ran_out()) --sources;
      if (step.broke()) sources = 0;
      return deliver(step.items(), sources == 0);
    }

    CriticalSection section;
    Deliver deliver;
    std::size_t sources;  // That have yet to end.
  };

  const auto list = SourcesAccess::release(std::move(sources));
  const auto funnel = std::make_shared<Funnel>(std::move(deliver), list->size());
  EnqueueOps ops;
  for (const auto& each : *list) {
    ops.add([funnel, &source = *each, step = Step<T>()](const std::stop_token& token) mutable {
      step.read(source, token);
      step.finish(source);
      return step.verdict(funnel->pass(step));
    });
  }
  return {list, std::move(ops)};
}

template <class T, class Deliver>
class SourceRelay final : public Relay {
 public:
  SourceRelay(SourceList<T>& sources, const RelayPlan& plan, Deliver deliver)
      : Relay(sources.size(), plan),
        sources_(sources),
        steps_(plan.window),
        deliver_(std::move(deliver)),
        counts_bytes_(plan.parked_bytes != kNoByteLimit) {}

 private:
  static Sequel sequel_of(const Step<T>& step) noexcept {
    if (step.broke()) return Sequel::broke;
    return step.ran_out() ? Sequel::ran_out : Sequel::goes_on;
  }

  Sequel read(std::size_t slot, std::size_t seat, const std::stop_token& token) override {
    steps_[slot].read(*sources_[seat], token);
    return sequel_of(steps_[slot]);
  }

  Finished finish(std::size_t slot, std::size_t seat) override {
    Step<T>& step = steps_[slot];
    step.finish(*sources_[seat]);
    return {sequel_of(step), step.items().size(), counts_bytes_ ? measured_sum(step.items()) : 0};
  }

  Status deliver(std::size_t slot, bool is_final) override {
    Step<T>& step = steps_[slot];
    const Status delivery = deliver_(step.items(), is_final);
    step.items().clear();  // An item that can only be copied still holds its memory.
    return is_final ? step.verdict(delivery) : delivery;
  }

  SourceList<T>& sources_;
  std::vector<Step<T>> steps_;
  Deliver deliver_;
  bool counts_bytes_;
};

/// Steps are delivered in the order of their reads, by `deliver(items, is_final)`, which is called
/// by one thread at a time.
template <class T, class Deliver>
Feed feed_in_order(Sources<T> sources, const RelayPlan& plan, Deliver deliver) {
  const auto list = SourcesAccess::release(std::move(sources));
  const auto relay = std::make_shared<SourceRelay<T, Deliver>>(*list, plan, std::move(deliver));
  EnqueueOps ops;
  while (ops.size() < list->size()) {
    ops.add([relay, thread = ops.size()](const std::stop_token& token) {
      return relay->run(thread, token);
    });
  }
  return {list, std::move(ops)};
}

/// The sources read in a fixed rotation, so timing decides nothing, even if they share an input.
template <class T, class Deliver>
Feed feed_in_turn(Sources<T> sources, Deliver deliver) {
  const bool pinned =
      std::ranges::any_of(SourcesAccess::list(sources), &AnySource<T>::needs_own_thread);
  const RelayPlan plan{pinned ? Seating::pinned : Seating::rotating, sources.size()};
  return feed_in_order(std::move(sources), plan, std::move(deliver));
}

}  // namespace sluice::detail
