#pragma once

// Latency: one item goes to another thread through one queue and comes back through a second.

#include <functional>
#include <span>
#include <thread>

#include "driver/calls.hpp"
#include "driver/items.hpp"
#include "driver/suite.hpp"

namespace sluice::bench {

/// Times calls of `trip`, which must return the id it is given, for window().
/// Sets `p50_ns`, `p99_ns` and `p99.9_ns`; each includes one reading of the clock.
void time_trips(benchmark::State& state, const std::function<Id(Id)>& trip);

template <class Queue, class Calls>
void round_trip(benchmark::State& state, const Workload& workload) {
  using Item = typename Queue::Item;
  using Traits = ItemTraits<Item>;

  const auto send = [&](auto& to, Id id) {
    Item item = Traits::make(id);
    while (Calls::send(to, std::span(&item, 1)) == 0) workload.backoff();
  };
  const auto receive = [&](auto& from) {
    Item item{};
    while (Calls::receive(from, std::span(&item, 1)) == 0) workload.backoff();
    return Traits::id(item);
  };

  alignas(128) Queue there(workload);
  alignas(128) Queue back(workload);
  std::thread echo([&] {
    auto&& from = consumer_of(there);
    auto&& to = producer_of(back);
    for (Id id = receive(from); id != kEndOfStream; id = receive(from)) send(to, id);
  });

  auto&& to = producer_of(there);
  auto&& from = consumer_of(back);
  time_trips(state, [&](Id id) { return send(to, id), receive(from); });
  send(to, kEndOfStream);
  echo.join();
}

}  // namespace sluice::bench
