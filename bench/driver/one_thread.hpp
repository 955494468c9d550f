#pragma once

#include <span>

#include "driver/calls.hpp"
#include "driver/crew.hpp"
#include "driver/items.hpp"
#include "driver/ledger.hpp"

namespace sluice::bench {

/// The uncontended cost: one thread pushes an item and pops it again.
template <class Queue, class Calls>
void push_then_pop(benchmark::State& state, const Workload& workload) {
  using Item = typename Queue::Item;
  using Traits = ItemTraits<Item>;

  alignas(128) Queue queue(workload);
  Ledger ledger;
  ledger.sent(fill_to_floor(queue, workload));
  Crew crew;
  crew.spawn([&](Crew::Member& self) {
    auto&& to = producer_of(queue);
    auto&& from = consumer_of(queue);
    Checksum sent;
    Checksum received;
    for (Id id = 1; self.running(); ++id) {
      Item in = Traits::make(id);
      Item out{};
      sent.add(id);
      Calls::send(to, std::span(&in, 1));
      if (Calls::receive(from, std::span(&out, 1)) != 0) received.add(Traits::id(out));
      self.report(id);
    }
    ledger.sent(sent);
    ledger.received(received);
  });
  crew.measure(state);
  crew.stop();
  ledger.received(take_the_rest(queue));
  ledger.audit(state);
}

}  // namespace sluice::bench
